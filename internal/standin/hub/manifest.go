package hub

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Manifest is what a browser posts to create the App.
type Manifest struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	URL         string            `json:"url"`
	Public      bool              `json:"public"`
	RedirectURL string            `json:"redirect_url"`
	SetupURL    string            `json:"setup_url"`
	Callbacks   []string          `json:"callback_urls"`
	Permissions map[string]string `json:"default_permissions"`
	Events      []string          `json:"default_events"`
	Hook        *struct {
		URL    string `json:"url"`
		Active *bool  `json:"active"`
	} `json:"hook_attributes"`
}

// A registration tracks the creation of the App after RemoveApp. The zero value means that the App
// has existed from the start.
type registration struct {
	absent   bool
	manifest *Manifest
	// code is exchanged for the App's secrets. It is empty once it has been used.
	code string
	// candidates are the accounts that had the App before it was removed.
	candidates []*Installation
	// requests wait for an owner's approval.
	requests []installationRequest
}

// eventPermissions has each event that may be subscribed to, with the permission that it takes.
var eventPermissions = map[string]string{
	"issues": "issues", "issue_comment": "issues", "pull_request": "pull_requests", "pull_request_review": "pull_requests",
	"pull_request_review_comment": "pull_requests", "check_run": "checks", "check_suite": "checks", "workflow_run": "actions",
	"status": "statuses", "push": "contents", "repository": "metadata", "installation_target": "metadata",
}

// RemoveApp leaves a GitHub with repositories and no App. The manifest flow creates
// one, which has the Server's id, slug and secrets, and only what its manifest asks for.
func (s *Server) RemoveApp() {
	s.change(func() {
		s.registration = registration{absent: true, candidates: append(s.registration.candidates, s.installations...)}
		s.installations = nil
		s.tokens = nil
		s.outbox.url = ""
		for _, r := range s.repos {
			r.notInstalled = true
		}
	})
}

// Manifest returns what the App was created from, or nil.
func (s *Server) Manifest() *Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.registration.manifest
}

func parseManifest(text string) (*Manifest, error) {
	m := new(Manifest)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(m); err != nil {
		return nil, err
	}
	var problems []error
	addresses := append([]string{m.URL, m.RedirectURL}, m.Callbacks...)
	if m.Hook != nil {
		addresses = append(addresses, m.Hook.URL)
	} else if len(m.Events) > 0 {
		problems = append(problems, errors.New("events need a hook URL"))
	}
	for _, address := range addresses {
		if u, err := url.Parse(address); err != nil || u.Host == "" {
			problems = append(problems, fmt.Errorf("%q is not a valid URL", address))
		}
	}
	if utf8.RuneCountInString(m.Name) > 34 {
		problems = append(problems, errors.New("the name is longer than 34 characters"))
	}
	for name, level := range m.Permissions {
		if level != read && level != write {
			problems = append(problems, fmt.Errorf("%q is no level of %s", level, name))
		}
	}
	for _, event := range m.Events {
		if m.Permissions[eventPermissions[event]] == "" {
			problems = append(problems, fmt.Errorf("the event %s is unsupported, or not supported by the permissions", event))
		}
	}
	return m, errors.Join(problems...)
}

// A manifestFlow serves the pages and the request with which an App is created from a manifest and
// then installed.
type manifestFlow struct{ server *Server }

// register creates the App, and returns the code for its secrets.
func (f manifestFlow) register(m *Manifest, owner *account) string {
	f.server.registration.absent = false
	f.server.registration.manifest = m
	f.server.registration.code = rand.Text()
	app := f.server.bot.app
	app.Name = m.Name
	app.Description = m.Description
	app.ExternalURL = m.URL
	app.Owner = owner
	app.Permissions = m.Permissions
	app.Events = append([]string{}, m.Events...)
	if m.Hook != nil && (m.Hook.Active == nil || *m.Hook.Active) {
		f.server.outbox.url = m.Hook.URL
	}
	f.server.outbox.filter = func(d Delivery) Fate {
		if _, optional := eventPermissions[d.Event]; m.Hook == nil || optional && !slices.Contains(m.Events, d.Event) {
			return Hold // never sent, and never listed as failed
		}
		return Send
	}
	return f.server.registration.code
}

// install gives the App all of an account's repositories.
func (f manifestFlow) install(i *Installation) {
	if slices.Contains(f.server.installations, i) {
		return
	}
	f.server.installations = append(f.server.installations, i)
	for _, r := range f.server.repos {
		r.notInstalled = r.notInstalled && (r.installation != i || r.deleted)
	}
	f.server.announceInstallation(i, "created")
}

type installationRequest struct {
	ID        int64     `json:"id"`
	Account   *account  `json:"account"`
	Requester *account  `json:"requester"`
	CreatedAt time.Time `json:"created_at"`

	installation *Installation
}

func listInstallationRequests(c *call) ([]installationRequest, error) {
	return append([]installationRequest{}, page(c, c.server.registration.requests)...), nil
}

// ApproveInstallations does what an owner does when a member has asked for the App.
func (a Actor) ApproveInstallations() {
	s := a.repo.server
	s.change(func() {
		for _, request := range s.registration.requests {
			manifestFlow{s}.install(request.installation)
		}
		s.registration.requests = nil
	})
}

type hookConfig struct {
	URL         string `json:"url"`
	Secret      string `json:"secret"`
	ContentType string `json:"content_type"`
}

func updateHook(c *call, in hookConfig) (hookConfig, error) {
	c.server.outbox.url = in.URL
	c.server.outbox.secret = in.Secret
	in.Secret = "********"
	return in, nil
}

type appSecrets struct {
	ClientSecret  string  `json:"client_secret"`
	WebhookSecret *string `json:"webhook_secret"`
	PEM           string  `json:"pem"`
}

// convertManifest exchanges the code for the App's secrets. It needs no other credential.
func (f manifestFlow) convertManifest(w http.ResponseWriter, r *http.Request) {
	f.server.mu.Lock()
	defer f.server.mu.Unlock()
	c := &call{server: f.server, request: r, header: w.Header(), status: statusCreated}
	if code := f.server.registration.code; code == "" || code != c.param("code") {
		writeError(w, errNotFound)
		return
	}
	f.server.registration.code = ""
	secrets := appSecrets{ClientSecret: f.server.ClientSecret, PEM: string(f.server.PrivateKeyPEM)}
	if f.server.registration.manifest.Hook != nil {
		secrets.WebhookSecret = &f.server.WebhookSecret
	}
	body, err := mergeObjects(f.server.bot.app, secrets)
	if err != nil {
		writeError(w, err)
		return
	}
	c.send(w, body)
}

// registered is middleware that refuses requests from an App that does not exist yet, and requests
// about the webhook of an App that has none.
func (f manifestFlow) registered(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.server.mu.Lock()
		state := f.server.registration
		f.server.mu.Unlock()
		switch token := credential(r); {
		case state.absent && strings.Count(token, ".") == 2:
			writeError(w, refuse(http.StatusUnauthorized, "Integration not found"))
		case state.manifest != nil && state.manifest.Hook == nil && strings.HasPrefix(r.URL.Path, "/app/hook/"):
			writeError(w, errNotFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
