// Package setup takes an operator from no GitHub App to one that runs, and lets them change it afterwards.
//
// The link that serve prints opens a form. Its answers become a manifest, which
// the browser posts to GitHub. GitHub sends the browser back with a code, which is
// traded for the App's Credentials. Those are stored, the App goes live in the same
// process, and the browser is signed in and goes on to install it. From there on the
// dashboard's health page says what is left to do.
//
// The link works only while there is no App. GitHub tells the secrets only once, so
// each step is on disk before the next begins: see store.go.
package setup

import (
	"crypto/rand"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-chi/chi/v5"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/github"
)

// Options are what a Flow is made of. All funcs are required.
type Options struct {
	// Dir is the data folder.
	Dir string
	// GitHubURL and PublicURL, if set, are the operator's flags, and are not asked for.
	GitHubURL, PublicURL string
	// Poll asks for an App with no webhook, even with a public address.
	Poll bool
	// Copilot asks for an App that may bill Copilot to an organisation.
	Copilot bool
	Log     *slog.Logger
	// SignIn returns a path that signs the operator in, and leads on to next.
	SignIn func(next string) string
	// Probes answers /healthz, /readyz and /metrics while there is no App.
	Probes http.Handler
	// GoLive starts the App. With an error, it has started nothing.
	GoLive func(Credentials) (Live, error)
}

// Live is a running App.
type Live struct {
	Handler http.Handler
	// Stop returns once all of the App's work has ended.
	Stop func()
}

// Flow serves set-up, and passes all other requests to the App while there is one.
type Flow struct {
	options Options
	site    github.Site
	// link opens set-up, and session is the cookie that it gives. Both are replaced when set-up opens again.
	link, session atomic.Pointer[string]
	// routes are set-up's own, and waiting answers the rest while there is no App.
	routes, waiting http.Handler

	app atomic.Pointer[running]

	// mu is held through an exchange, so that a reload waits for it, and through each change of the App.
	mu       sync.Mutex
	attempts []attempt
	// unsaved holds secrets that GitHub has sent and that could not be written to disk yet.
	unsaved *Credentials
	// done is the attempt that has created the App in this process. Its page may still be reloaded.
	done attempt
}

type running struct {
	Live
	Credentials
}

const cookieName = "ralphbot_setup"

// New reads what an earlier process left unfinished, and makes no request.
func New(o Options) (*Flow, error) {
	site, err := github.SiteOfAPI(o.GitHubURL)
	if err != nil {
		return nil, err
	}
	f := &Flow{options: o, site: site}
	f.renewSecrets()
	f.attempts, err = readAttempts(o.Dir)
	if err != nil {
		return nil, err
	}
	routes := chi.NewRouter()
	routes.Use(page.Secure, http.NewCrossOriginProtection().Handler)
	routes.Get("/setup", f.begin)
	routes.Get("/setup/static/*", http.StripPrefix("/setup", http.FileServerFS(static)).ServeHTTP)
	routes.Post("/setup", f.handOver)
	routes.Post("/setup/connect", f.connect)
	routes.Get(createdPath, f.comeBack)
	routes.Get(installPath, f.install)
	routes.NotFound(Closed)

	waiting := chi.NewRouter()
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		waiting.Handle(path, o.Probes)
	}
	waiting.Handle("/static/*", page.Static())
	waiting.Handle("/favicon.ico", page.Static())
	waiting.NotFound(notSetUp)
	f.routes = routes
	f.waiting = waiting
	return f, nil
}

func (f *Flow) renewSecrets() {
	f.link.Store(new(rand.Text()))
	f.session.Store(new(rand.Text()))
}

// Link returns the address that opens set-up, on a server with that root.
func (f *Flow) Link(root string) string { return root + "/setup?token=" + *f.link.Load() }

func (f *Flow) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch app := f.app.Load(); {
	case r.URL.Path == "/setup" || strings.HasPrefix(r.URL.Path, "/setup/"):
		f.routes.ServeHTTP(w, r)
	case app == nil:
		f.waiting.ServeHTTP(w, r)
	default:
		app.Handler.ServeHTTP(w, r)
	}
}

// Closed is what a server with an App answers at /setup and below. GitHub sends people there
// after every installation, and an operator comes back to an old link, so all go on to the health page.
func Closed(w http.ResponseWriter, r *http.Request) {
	http.Redirect(w, r, healthPath, http.StatusSeeOther)
}

// install leads to GitHub. A sign-in can only lead on to a path of this server.
func (f *Flow) install(w http.ResponseWriter, r *http.Request) {
	if app := f.app.Load(); app != nil && f.hasSession(r) {
		http.Redirect(w, r, app.InstallURL, http.StatusSeeOther)
		return
	}
	Closed(w, r)
}

func notSetUp(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, "ralphbot has no GitHub App yet: open the link that `ralphbot serve` printed", http.StatusServiceUnavailable)
		return
	}
	page.Error(w, r, http.StatusServiceUnavailable, "Not set up yet", "To create the GitHub App, open the link that ralphbot serve printed when it started.")
}

func refuse(w http.ResponseWriter, r *http.Request) {
	page.Error(w, r, http.StatusForbidden, "This needs the set-up link",
		"Open the whole link that ralphbot serve printed, in a browser that takes cookies. Each start prints a new one.")
}

func same(given, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func hasCookie(r *http.Request, session string) bool {
	cookie, err := r.Cookie(cookieName)
	return err == nil && same(cookie.Value, session)
}

func (f *Flow) hasSession(r *http.Request) bool { return hasCookie(r, *f.session.Load()) }

// giveSession sets a Lax cookie, since it must come along when GitHub sends the browser back.
func (f *Flow) giveSession(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // a laptop has no TLS
		Name: cookieName, Value: *f.session.Load(), Path: "/setup", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: page.IsTLS(r),
	})
}
