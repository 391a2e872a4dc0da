package github_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
	"github.com/ralphbot/ralphbot/internal/standin/hubtest"
)

func manifest(webhook string) github.Manifest {
	const home = "https://ralph.example.com"
	return github.NewManifest("ralphbot", github.Addresses{Home: home, Created: home + "/a", Installed: home + "/b", SignedIn: home + "/c", Webhook: webhook}, github.Permissions(false))
}

// receiver returns the URL of a server that answers every webhook with the status.
func (w *world) receiver(status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(status) }))
	w.t.Cleanup(server.Close)
	return server.URL
}

// recreate replaces the App by one that has only what the manifest asks for, and returns its spent code.
func (w *world) recreate(m github.Manifest) string {
	w.server.RemoveApp()
	site := must(github.SiteOfAPI(w.server.URL))
	code := must(url.Parse(hubtest.CreateApp(w.t, site.CreateURL("shop", "state"), string(must(json.Marshal(m)))))).Query().Get("code")
	made := must(site.Register(w.t.Context(), code))
	w.app = must(github.New(github.Options{URL: site.APIURL(), AppID: made.ID, PrivateKey: []byte(made.PrivateKey)}))
	hubtest.InstallApp(w.t, made.InstallURL, "shop")
	return code
}

// usePermissions pushes, shows a loop, and reads a failure of each kind of CI.
func (w *world) usePermissions() error {
	w.planned().commit(green)
	_, pushing := w.app.Origin(w.issue()).Remote(w.t.Context())
	showing := w.trySync()
	do(w.repo.FinishWorkflow(w.loop.Head, hub.Job{Name: "lint", Log: "no"}))
	do(w.repo.SetStatus(w.loop.Head, "old-ci", "failure", "no"))
	failures := []error{pushing, showing}
	for _, d := range w.deliveries() {
		_, err := w.app.Interpret(w.t.Context(), d, w.find)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

var refusal = regexp.MustCompile(`not accessible by integration|are not granted`)

func TestTheManifestHasEnoughPermissionsAndNoMore(t *testing.T) {
	t.Run("all", func(t *testing.T) {
		w := newWorld(t)
		same(t, "what the App of all other tests lacks", must(w.app.Profile(t.Context())).Lacks, nil)
		usual := w.permissions()
		w.recreate(manifest(w.receiver(http.StatusBadGateway)))
		same(t, "the permissions, against those that all other tests run under", w.permissions(), usual)
		if err := w.usePermissions(); err != nil {
			t.Error(err)
		}
	})
	for _, p := range github.Permissions(false) {
		if p.Name == "metadata" {
			continue // GitHub gives it with any other
		}
		t.Run("less "+p.Name, func(t *testing.T) {
			w := newWorld(t)
			m := manifest(w.receiver(http.StatusBadGateway))
			m.Permissions[p.Name] = "read"
			if p.Level == "read" {
				delete(m.Permissions, p.Name)
				m.Events = nil // they would need it
			}
			w.recreate(m)
			w.server.FilterDeliveries(nil)
			same(t, "what the App lacks", must(w.app.Profile(t.Context())).Lacks, []github.Permission{p})
			if err := w.usePermissions(); !refusal.MatchString(fmt.Sprint(err)) {
				t.Errorf("nothing needs %s: %s; the error is %v", p.Name, p.Level, err)
			}
		})
	}
}

func (w *world) permissions() map[string]string {
	must(w.app.Origin(w.issue()).Author(w.t.Context()))
	tokens := w.server.Tokens()
	return tokens[len(tokens)-1].Permissions
}

func TestTheManifestHasTheEventsThatCanConcernALoop(t *testing.T) {
	t.Parallel()
	const rest = `"installation": {"id": 1}, "repository": {"id": 1}}`
	samples := map[string]string{
		"issues":                      `{"action": "closed", "issue": {"number": 1, "labels": [{"name": "ralph"}]},`,
		"issue_comment":               `{"action": "created", "issue": {"number": 1, "labels": [{"name": "ralph"}]}, "comment": {"id": 1, "body": "1", "user": {"login": "a", "type": "User"}}, "sender": {"login": "a", "type": "User"},`,
		"pull_request":                `{"action": "closed", "pull_request": {"number": 1, "user": {"type": "Bot"}},`,
		"pull_request_review":         `{"action": "submitted", "pull_request": {"number": 1, "user": {"type": "Bot"}}, "review": {"id": 1, "state": "changes_requested", "user": {"login": "a", "type": "User"}}, "sender": {"login": "a", "type": "User"},`,
		"pull_request_review_comment": `{"action": "deleted", "pull_request": {"number": 1}, "comment": {"id": 1, "user": {"login": "a", "type": "User"}},`,
		"check_run":                   `{"action": "completed", "check_run": {"head_sha": "a", "conclusion": "failure"},`,
		"workflow_run":                `{"action": "completed", "workflow_run": {"head_sha": "a", "conclusion": "failure"},`,
		"status":                      `{"sha": "a", "state": "failure",`,
		"push":                        `{"ref": "refs/heads/main",`,
		"repository":                  `{"action": "renamed",`,
		"installation_target":         `{"action": "renamed",`,
	}
	same(t, "the events", manifest("https://ralph.example.com/webhook").Events, slices.Sorted(maps.Keys(samples)))
	for event, start := range samples {
		if (github.Delivery{Event: event, Payload: []byte(start + rest)}).Topic() == "" {
			t.Errorf("the sample of %s concerns no loop", event)
		}
	}
	polling := manifest("")
	same(t, "the events of an App that polls", polling.Events, nil)
	var keys map[string]json.RawMessage
	do(json.Unmarshal(must(json.Marshal(polling)), &keys))
	same(t, "its hook", keys["hook_attributes"], nil)
}

func TestACodeWorksOnceAndStaysOutOfErrors(t *testing.T) {
	w := newWorld(t)
	code := w.recreate(manifest(""))
	site := must(github.SiteOfAPI(w.server.URL))
	if _, err := site.Register(t.Context(), code); !errors.Is(err, github.ErrCodeSpent) {
		t.Errorf("the second time: %v", err)
	}
	w.server.Close()
	_, err := site.Register(t.Context(), code)
	if err == nil || strings.Contains(err.Error(), code) {
		t.Errorf("without GitHub: %v", err)
	}
}

func TestSites(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string][2]string{
		"github.com":                      {"https://api.github.com", "https://github.com"},
		"https://www.GitHub.com/acme/web": {"https://api.github.com", "https://github.com"},
		"acme.ghe.com":                    {"https://api.acme.ghe.com", "https://acme.ghe.com"},
		"git.example.com:8443/":           {"https://git.example.com:8443/api/v3", "https://git.example.com:8443"},
		"api.example.com":                 {"https://api.example.com/api/v3", "https://api.example.com"},
		"notgithub.com":                   {"https://notgithub.com/api/v3", "https://notgithub.com"},
	} {
		site := must(github.SiteOfHost(typed))
		same(t, typed, [2]string{site.APIURL(), site.WebURL()}, want)
	}
	for _, typed := range []string{"a b", "ftp://example.com", "me:secret@example.com", "example.com;script-src", "https://", "*.example.com"} {
		if _, err := github.SiteOfHost(typed); err == nil {
			t.Errorf("%q is taken for a host", typed)
		}
	}
	cloud := must(github.SiteOfAPI(""))
	server := must(github.SiteOfHost("git.example.com"))
	for address, want := range map[string][2]bool{
		"":                          {false, false},
		"http://localhost:8080":     {false, false},
		"http://[::1]:8080":         {false, false},
		"http://10.1.2.3":           {false, true},
		"http://100.100.1.1":        {false, true},
		"http://ralph":              {false, true},
		"https://ralph.internal":    {false, true},
		"https://ralph.example.com": {true, true},
	} {
		same(t, "whether github.com and an Enterprise Server reach "+address, [2]bool{cloud.CanReach(address), server.CanReach(address)}, want)
	}
}

func TestTryWebhookHasAFailedOneSentAgain(t *testing.T) {
	w := newWorld(t)
	w.recreate(manifest(w.receiver(http.StatusBadGateway)))
	do(w.server.Flush(t.Context()))
	same(t, "the failure", must(w.app.TryWebhook(t.Context(), 0)).Outcome, "Invalid HTTP Response: 502")
	do(w.server.Flush(t.Context()))

	w.server.SetWebhookURL(w.receiver(http.StatusAccepted))
	same(t, "the second try arrived", must(w.app.TryWebhook(t.Context(), 3*time.Second)).Arrived(), true)
}
