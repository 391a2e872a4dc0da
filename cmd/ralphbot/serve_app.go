package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/ralphbot/ralphbot/app/setup"
	"github.com/ralphbot/ralphbot/github"
)

// findApp returns the key of the App that the flags name. It returns nil if the App is set-up's to hold, or to create.
func (c *serveCommand) findApp() ([]byte, error) {
	c.ClientID = strings.TrimSpace(c.ClientID)
	c.ClientSecret = strings.TrimSpace(c.ClientSecret)
	switch {
	case (c.ClientID == "") != (c.ClientSecret == ""):
		return nil, usageError("--client-id and --client-secret go together: pass both, or neither")
	case c.AppID < 0:
		return nil, usageError("--app-id must be the number on the App's settings page")
	case (c.AppID == 0) != (c.PrivateKeyFile == ""):
		return nil, usageError("--app-id and --private-key-file go together: pass both, or neither to get a link that creates the App")
	case c.AppID == 0:
		return c.storedApp()
	case c.Role != "runner" && !c.Poll && strings.TrimSpace(c.WebhookSecret) == "":
		return nil, usageError("the webhook secret is empty, so anyone could pose as GitHub: pass --webhook-secret or set RALPHBOT_WEBHOOK_SECRET, or pass --poll to do without webhooks")
	}
	key, err := os.ReadFile(c.PrivateKeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the App's private key: %w", err)
	}
	return key, nil
}

func (c *serveCommand) storedApp() ([]byte, error) {
	site, err := github.SiteOfAPI(c.GithubURL)
	if err != nil {
		return nil, usageError(err.Error())
	}
	dir, err := c.dir()
	if err != nil {
		return nil, err
	}
	switch stored, err := setup.Load(dir); {
	case err == nil && c.GithubURL != "" && site.APIURL() != stored.GitHubURL:
		return nil, usageError(fmt.Sprintf("the App in %s belongs to %s: leave out --github-url, or pass another --data-dir", dir, stored.GitHubURL))
	case err == nil && c.Role == "runner":
		return c.adopt(stored), nil
	case err == nil:
		return nil, c.notePolling(dir, stored)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case c.Role == "runner":
		return nil, usageError("--role runner has no set-up: pass the App's --app-id and --private-key-file, which `ralphbot credentials` prints where it was set up")
	case strings.TrimSpace(c.WebhookSecret) != "" || c.ClientID != "":
		return nil, usageError("--webhook-secret and --client-id belong to an App: pass its --app-id and --private-key-file too, or none of them to get a link that creates one")
	}
	return nil, nil
}

// givesUpAddress reports whether the flags say that the stored address does not work: it was given for a webhook, and now ralphbot is to poll.
func (f appFlags) givesUpAddress(stored setup.Credentials) bool {
	return f.Poll && f.PublicURL == "" && stored.WebhookSecret != ""
}

// notePolling lets doctor and credentials go by how the App really runs.
func (f appFlags) notePolling(dir string, stored setup.Credentials) error {
	if stored.Polling == f.givesUpAddress(stored) {
		return nil
	}
	stored.Polling = !stored.Polling
	return setup.Save(dir, stored)
}

// adopt takes from a stored App what the flags leave open, and returns its key.
func (f *appFlags) adopt(stored setup.Credentials) []byte {
	if f.givesUpAddress(stored) {
		stored.PublicURL = ""
	}
	f.GithubURL = stored.GitHubURL
	f.AppID = stored.AppID
	if strings.TrimSpace(f.WebhookSecret) == "" {
		f.WebhookSecret = stored.WebhookSecret
		stored.PublicURL = cmp.Or(f.PublicURL, stored.PublicURL)
		f.Poll = f.Poll || !stored.TakesWebhooks()
	}
	f.PublicURL = cmp.Or(f.PublicURL, stored.PublicURL)
	return []byte(stored.PrivateKey)
}
