package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ralphbot/ralphbot/github"
)

// connect takes up an App whose secrets never got here. Its owner can always make a new key on GitHub, and that key can set the rest.
func (f *Flow) connect(w http.ResponseWriter, r *http.Request) {
	if !f.readForm(w, r) {
		return
	}
	f.mu.Lock()
	err := f.connectApp(r.Context(), r.PostForm.Get("attempt"), r.PostForm.Get("app_id"), r.PostForm.Get("private_key"), r.PostForm.Get("client_secret"))
	f.mu.Unlock()
	if err != nil {
		f.options.Log.Warn("connecting an App", "error", err)
		f.showForm(w, r, http.StatusUnprocessableEntity, form{NotConnected: explain(err)})
		return
	}
	f.signIn(w, r)
}

// connectApp needs f.mu to be held.
func (f *Flow) connectApp(ctx context.Context, attemptID, appID, key, clientSecret string) error {
	i := slices.IndexFunc(f.attempts, func(a attempt) bool { return a.id() == attemptID })
	if i < 0 || f.app.Load() != nil {
		return setback{"This page was out of date", errors.New("the attempt is over")}
	}
	a := f.attempts[i]
	id, err := strconv.ParseInt(strings.TrimSpace(appID), 10, 64)
	if err != nil || id <= 0 {
		return setback{"The App ID is the number at the top of the App's settings", errors.New("the id is no number")}
	}
	app := github.Registration{ID: id, PrivateKey: strings.TrimSpace(strings.ReplaceAll(key, "\r", "")) + "\n", WebhookSecret: rand.Text()}
	gh, err := github.New(github.Options{URL: a.GitHubURL, AppID: id, PrivateKey: []byte(app.PrivateKey)})
	if err != nil {
		return setback{"That is not a private key: paste all of the .pem file that GitHub gave you", err}
	}
	profile, err := gh.Profile(ctx)
	if err == nil && a.Webhook {
		err = gh.SetWebhook(ctx, a.PublicURL+webhookPath, app.WebhookSecret)
	}
	if err != nil {
		return setback{github.Explain(err), err}
	}
	app.InstallURL = profile.InstallURL
	app.ClientSecret = strings.TrimSpace(clientSecret)
	if app.ClientSecret != "" {
		app.ClientID = profile.ClientID
	}
	f.unsaved = new(a.credentials(app))
	return f.keep(i)
}
