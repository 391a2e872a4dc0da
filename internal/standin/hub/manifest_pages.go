package hub

import (
	"crypto/rand"
	_ "embed"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
)

//go:embed manifest_pages.html
var manifestPagesHTML string

var manifestPages = template.Must(template.New("").Parse(manifestPagesHTML))

// pageRoutes adds the pages on which Maintainer creates and installs the App.
func (f manifestFlow) pageRoutes(r chi.Router) {
	r.Post("/settings/apps/new", f.locked(f.createAppPage))
	r.Post("/organizations/{organisation}/settings/apps/new", f.locked(f.createAppPage))
	r.Get("/settings/apps", func(w http.ResponseWriter, _ *http.Request) { showManifestPage(w, "head", "") })
	r.Get("/apps/{slug}/installations/new", f.locked(f.installPage))
	r.Post("/apps/{slug}/installations/new", f.locked(f.installPage))
}

func (f manifestFlow) locked(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f.server.mu.Lock()
		defer f.server.mu.Unlock()
		handle(w, r)
	}
}

func showManifestPage[T any](w http.ResponseWriter, name string, data T) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if err := manifestPages.ExecuteTemplate(w, name, data); err != nil {
		writeError(w, err)
	}
}

// TakenAppName is that of somebody else's App.
const TakenAppName = "taken"

// createAppPage shows a manifest, and creates the App when it comes back with a name.
func (f manifestFlow) createAppPage(w http.ResponseWriter, r *http.Request) {
	owner := f.server.user(Maintainer)
	if organisation := chi.URLParam(r, "organisation"); organisation != "" {
		owner = f.server.accounts[strings.ToLower(organisation)]
	}
	m, err := parseManifest(r.PostFormValue("manifest"))
	switch name := r.PostFormValue("name"); {
	case owner == nil:
		http.NotFound(w, r)
	case err != nil:
		http.Error(w, "Invalid GitHub App configuration: "+err.Error(), http.StatusUnprocessableEntity)
	case name == "" || name == TakenAppName:
		showManifestPage(w, "create", struct {
			Name, Owner, JSON string
			Taken             bool
		}{m.Name, owner.Login, r.PostFormValue("manifest"), name != ""})
	default:
		m.Name = name
		code := rand.Text() // there is room for one App, so the secrets of a second cannot be had
		if f.server.registration.absent {
			code = f.register(m, owner)
		}
		query := url.Values{"code": {code}, "state": {r.URL.Query().Get("state")}}
		http.Redirect(w, r, m.RedirectURL+"?"+query.Encode(), http.StatusFound) //nolint:gosec // as GitHub does
	}
}

// installPage offers the accounts, and installs the App on the one that is posted.
func (f manifestFlow) installPage(w http.ResponseWriter, r *http.Request) {
	m := f.server.registration.manifest
	if m == nil || chi.URLParam(r, "slug") != f.server.AppSlug {
		http.NotFound(w, r)
		return
	}
	// A private App can be installed only where it belongs.
	accounts := filter(f.server.registration.candidates, func(i *Installation) bool { return m.Public || i.owner == f.server.bot.app.Owner })
	chosen, err := find(accounts, func(i *Installation) bool { return i.Account == r.PostFormValue("account") })
	if err != nil {
		showManifestPage(w, "install", struct {
			Name     string
			Accounts []*Installation
		}{m.Name, accounts})
		return
	}
	query := "?setup_action=request"
	if r.URL.Query().Has("request") {
		state := &f.server.registration
		state.requests = append(state.requests, installationRequest{f.server.newID(), chosen.owner, f.server.user(Maintainer), now(), chosen})
	} else {
		f.install(chosen)
		query = "?setup_action=install&installation_id=" + itoa(chosen.ID)
	}
	if m.SetupURL == "" {
		http.Error(w, "Installed.", http.StatusOK)
		return
	}
	http.Redirect(w, r, m.SetupURL+query, http.StatusFound)
}
