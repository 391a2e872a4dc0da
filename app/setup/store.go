package setup

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/ralphbot/ralphbot/github"
)

// The files in the data folder, in the order that they are written. Each has mode 0600.
const (
	// attemptsFile lets a new process finish what a browser began with an earlier one, and lists the Apps that are not in use.
	attemptsFile = "setup.json"
	// draftFile is filled with blanks before the exchange, so that a full disk shows while nothing is at stake.
	draftFile       = "github-app.json.draft"
	credentialsFile = "github-app.json"

	draftSize = 16 << 10
	version   = 1
)

// Credentials are the App that set-up created, and the choices that went with it.
type Credentials struct {
	Version    int    `json:"version"`
	GitHubURL  string `json:"github_url"`
	PublicURL  string `json:"public_url,omitempty"`
	AppID      int64  `json:"app_id"`
	PrivateKey string `json:"private_key"`
	// WebhookSecret is empty for an App that polls.
	WebhookSecret string `json:"webhook_secret,omitempty"`
	ClientID      string `json:"client_id"`
	ClientSecret  string `json:"client_secret"`
	InstallURL    string `json:"install_url"`
	// Polling means that the App has a webhook, and that serve was last started with --poll and no address all the same.
	Polling bool `json:"polling,omitempty"`
}

// TakesWebhooks reports whether the App has a webhook, and an address at which GitHub could reach it.
func (c Credentials) TakesWebhooks() bool {
	site, err := github.SiteOfAPI(c.GitHubURL)
	return err == nil && c.WebhookSecret != "" && site.CanReach(c.PublicURL)
}

// Load returns the App in a data folder. Without one, the error is fs.ErrNotExist.
func Load(dir string) (Credentials, error) {
	c, err := readCredentials(filepath.Join(dir, credentialsFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	// A crash may have come between the writing of the draft and its taking its place.
	if draft, unfinished := readCredentials(filepath.Join(dir, draftFile)); unfinished == nil {
		return draft, promote(dir)
	}
	return c, err
}

func readCredentials(path string) (c Credentials, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return c, fmt.Errorf("reading the GitHub App: %w", err)
	}
	switch err := json.Unmarshal(data, &c); {
	case err == nil && c.Version > version:
		return c, fmt.Errorf("a newer ralphbot wrote %s: upgrade this one", path)
	case err != nil || c.AppID <= 0 || c.PrivateKey == "":
		return c, fmt.Errorf("%s is damaged: restore it, pass --app-id and --private-key-file, or delete it to create a new App", path)
	}
	return c, nil
}

// writeDraft never truncates first, which would give back the space that was reserved.
func writeDraft(dir string, content []byte) error {
	file, err := os.OpenFile(filepath.Join(dir, draftFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil {
		err = file.Truncate(int64(len(content)))
	}
	return errors.Join(err, file.Chmod(0o600), file.Sync(), file.Close(), syncDir(dir))
}

func reserve(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, credentialsFile)); err == nil {
		return fmt.Errorf("another process has put an App in %s: restart this one to use it", dir)
	}
	return writeDraft(dir, bytes.Repeat([]byte(" "), draftSize))
}

// Save stores the App in a data folder, in place of any other.
func Save(dir string, c Credentials) error {
	content, err := json.MarshalIndent(c, "", "  ") //nolint:gosec // storing the secrets is the point
	if err != nil {
		return err
	}
	if err := writeDraft(dir, append(content, '\n')); err != nil {
		return err
	}
	return promote(dir)
}

func promote(dir string) error {
	if err := os.Rename(filepath.Join(dir, draftFile), filepath.Join(dir, credentialsFile)); err != nil {
		return err
	}
	return syncDir(dir)
}

// setAside keeps the file of an App that is given up under another name, since its secrets cannot be had again.
func setAside(dir string, appID int64) error {
	if err := os.Rename(filepath.Join(dir, credentialsFile), filepath.Join(dir, fmt.Sprintf("github-app-%d.unused.json", appID))); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// attempt is one manifest that went to GitHub.
type attempt struct {
	// State comes back from GitHub, and Session is the cookie of the browser that went there.
	State   string `json:"state"`
	Session string `json:"session"`

	GitHubURL    string `json:"github_url"`
	Organisation string `json:"organisation,omitempty"`
	PublicURL    string `json:"public_url,omitempty"`
	Webhook      bool   `json:"webhook,omitempty"`
	// Created is set once GitHub has created the App, and Code for as long as it may still be traded for the secrets.
	Created bool   `json:"created,omitempty"`
	Code    string `json:"code,omitempty"`
}

func newAttempt(session string) attempt { return attempt{State: rand.Text(), Session: session} }

// id names the attempt on a page, without giving away its state.
func (a attempt) id() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(a.State))) }

func readAttempts(dir string) (attempts []attempt, err error) {
	path := filepath.Join(dir, attemptsFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &attempts)
	}
	if err != nil {
		return nil, fmt.Errorf("reading an unfinished set-up (delete %s to start afresh): %w", path, err)
	}
	return attempts, nil
}

func writeAttempts(dir string, attempts []attempt) error {
	if len(attempts) == 0 {
		return os.RemoveAll(filepath.Join(dir, attemptsFile))
	}
	content, err := json.Marshal(attempts)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, attemptsFile), content, 0o600, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
}
