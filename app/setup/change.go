package setup

import (
	"context"
	"errors"
	"slices"

	"github.com/ralphbot/ralphbot/github"
)

// A SpareApp is one that set-up began to create, and that this server does not use.
type SpareApp struct {
	ID string
	// Owner is empty for a personal account.
	Owner string
	// AppsURL is the page on which it can be deleted.
	AppsURL string
	// Created is false if the browser never came back from GitHub, so that the App may not exist.
	Created bool
}

// SpareApps lists them, oldest first.
func (f *Flow) SpareApps() []SpareApp {
	f.mu.Lock()
	defer f.mu.Unlock()
	var spare []SpareApp
	for _, a := range f.attempts {
		if site, err := github.SiteOfAPI(a.GitHubURL); err == nil {
			spare = append(spare, SpareApp{ID: a.id(), Owner: a.Organisation, AppsURL: site.AppsURL(a.Organisation), Created: a.Created})
		}
	}
	return spare
}

// Forget stops listing a spare App.
func (f *Flow) Forget(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.attempts = slices.DeleteFunc(f.attempts, func(a attempt) bool { return a.id() == id })
	f.storeAttempts()
}

var errNoApp = errors.New("there is no App any more")

// StartOver stops the App, sets its file aside, and returns the path that opens set-up again. organisation owns the App, if any does.
func (f *Flow) StartOver(organisation string) (path string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	app := f.app.Load()
	if app == nil {
		return "", errNoApp
	}
	if err := setAside(f.options.Dir, app.AppID); err != nil {
		return "", errors.New(explain(diskSetback(err)))
	}
	f.renewSecrets()
	f.done = attempt{}
	f.app.Store(nil)
	app.Stop()
	old := newAttempt("")
	old.GitHubURL = app.GitHubURL
	old.Organisation = organisation
	old.Created = true
	f.attempts = append(f.attempts, old)
	f.storeAttempts()
	return f.Link(""), nil
}

// FixedAddress reports whether a flag sets the public address, so that SetAddress cannot.
func (f *Flow) FixedAddress() bool { return f.options.PublicURL != "" }

// SetAddress stores another public address, or none, moves the App's webhook there if it has one, and starts the App again.
// Its error can be shown to the operator.
func (f *Flow) SetAddress(ctx context.Context, gh *github.App, address string) error {
	address, err := CleanPublicURL(address)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	app := f.app.Load()
	if app == nil {
		return errNoApp
	}
	changed := app.Credentials
	changed.PublicURL = address
	if changed.TakesWebhooks() {
		if err := gh.SetWebhook(ctx, address+webhookPath, changed.WebhookSecret); err != nil {
			return errors.New(github.Explain(err))
		}
	}
	if err := Save(f.options.Dir, changed); err != nil {
		return errors.New(explain(diskSetback(err)))
	}
	app.Stop()
	return f.goLive(changed)
}
