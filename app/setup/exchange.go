package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"slices"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/github"
)

var plainCode = regexp.MustCompile(`^[\w-]{1,200}$`)

// comeBack is where GitHub sends the browser with the code. It is safe to reload.
func (f *Flow) comeBack(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	code := r.URL.Query().Get("code")
	began := func(a attempt) bool {
		return same(r.URL.Query().Get("state"), a.State) && (hasCookie(r, a.Session) || f.hasSession(r))
	}
	i := slices.IndexFunc(f.attempts, began)
	switch live := f.app.Load() != nil; {
	case live && began(f.done) && same(code, f.done.Code):
		f.signIn(w, r)
	case live && i >= 0: // another tab was first
		f.attempts[i].Created = true
		f.storeAttempts()
		Closed(w, r)
	case live:
		Closed(w, r)
	case i < 0:
		page.Error(w, r, http.StatusForbidden, "This is not the set-up that began here",
			"Come back from GitHub in the browser that opened the set-up link, or open that link in this one and then reload this page.")
	case !plainCode.MatchString(code):
		page.Error(w, r, http.StatusBadRequest, "GitHub sent no code", "Open the set-up link again, and create the App.")
	default:
		f.answer(w, r, f.complete(r.Context(), i, code))
	}
}

// answer sends the browser on after an exchange.
func (f *Flow) answer(w http.ResponseWriter, r *http.Request, err error) {
	if err == nil {
		f.signIn(w, r)
		return
	}
	f.giveSession(w, r)
	if errors.Is(err, github.ErrCodeSpent) {
		http.Redirect(w, r, "/setup", http.StatusSeeOther) // the form says what to do
		return
	}
	f.options.Log.Error("finishing set-up", "error", err)
	page.Error(w, r, http.StatusServiceUnavailable, "The App is not connected yet",
		fmt.Sprintf("GitHub has created it. %s. Put that right, leave ralphbot running, and reload this page within the hour.", explain(err)))
}

// signIn makes the browser the operator's at once, so that it can leave at any later step and come back.
func (f *Flow) signIn(w http.ResponseWriter, r *http.Request) {
	f.giveSession(w, r)
	http.Redirect(w, r, f.options.SignIn(installPath), http.StatusSeeOther)
}

// A setback is an error with words for the page. The error itself goes to the log.
type setback struct {
	words string
	error
}

func (s setback) Unwrap() error { return s.error }

func diskSetback(err error) error {
	words := "The data folder cannot be written"
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		words += " (" + failed.Err.Error() + ")"
	}
	return setback{words, err}
}

func explain(err error) string {
	if known, ok := errors.AsType[setback](err); ok {
		return known.words
	}
	return "Something went wrong, and the server's log has the cause"
}

// Resume starts the stored App, or finishes an exchange that the end of an earlier process cut short. It reports whether an App is live.
func (f *Flow) Resume(ctx context.Context) (live bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	stored, err := Load(f.options.Dir)
	if err == nil {
		// The process may have ended before it noted that the attempt was over.
		f.attempts = slices.DeleteFunc(f.attempts, func(a attempt) bool { return a.Code != "" })
		return true, f.goLive(stored)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if i := slices.IndexFunc(f.attempts, func(a attempt) bool { return a.Code != "" }); i >= 0 {
		if err := f.complete(ctx, i, f.attempts[i].Code); err != nil && !errors.Is(err, github.ErrCodeSpent) {
			f.options.Log.Warn("finishing an earlier set-up; reload its page to try again", "error", err)
		}
	}
	return f.app.Load() != nil, nil
}

// complete trades the code for the credentials, stores them and starts the App, going on from wherever its last
// call failed. The caller holds f.mu.
func (f *Flow) complete(ctx context.Context, i int, code string) error {
	if f.unsaved == nil {
		if err := f.exchange(ctx, &f.attempts[i], code); err != nil {
			return err
		}
	}
	return f.keep(i)
}

// keep stores the unsaved App of an attempt, and starts it. The caller holds f.mu.
func (f *Flow) keep(i int) error {
	if err := Save(f.options.Dir, *f.unsaved); err != nil {
		return setback{explain(diskSetback(err)) + ", so its secrets are only in memory", err}
	}
	if err := f.goLive(*f.unsaved); err != nil {
		return err
	}
	f.unsaved = nil
	f.done = f.attempts[i]
	f.attempts = slices.Delete(f.attempts, i, i+1)
	f.storeAttempts()
	return nil
}

func (f *Flow) goLive(c Credentials) error {
	live, err := f.options.GoLive(c)
	if err == nil {
		f.app.Store(&running{live, c})
	}
	return err
}

// storeAttempts only logs a failure, which costs no more than a hint on a page.
func (f *Flow) storeAttempts() {
	if err := writeAttempts(f.options.Dir, f.attempts); err != nil {
		f.options.Log.Warn("noting the Apps that are not in use", "error", err)
	}
}

func (f *Flow) exchange(ctx context.Context, a *attempt, code string) error {
	site, err := github.SiteOfAPI(a.GitHubURL)
	if err != nil {
		return err
	}
	a.Code = code
	a.Created = true
	if err := f.prepare(); err != nil {
		return err
	}
	// The answer comes once, so it is awaited even if the browser has gone.
	app, err := site.Register(context.WithoutCancel(ctx), code)
	if errors.Is(err, github.ErrCodeSpent) {
		a.Code = ""
		f.options.Log.Warn("GitHub no longer gives out the new App's secrets: open the set-up link, which shows how to connect it with a new key")
		f.storeAttempts()
		return err
	}
	if err != nil {
		return setback{err.Error(), err}
	}
	f.unsaved = new(a.credentials(app))
	return nil
}

func (a attempt) credentials(app github.Registration) Credentials {
	c := Credentials{
		Version: version, GitHubURL: a.GitHubURL, PublicURL: a.PublicURL, AppID: app.ID, PrivateKey: app.PrivateKey,
		ClientID: app.ClientID, ClientSecret: app.ClientSecret, InstallURL: app.InstallURL,
	}
	if a.Webhook {
		c.WebhookSecret = app.WebhookSecret
	}
	return c
}
