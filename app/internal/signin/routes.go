package signin

import (
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/oauth2"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/github"
)

// CallbackPath is where GitHub leads back to.
const CallbackPath = "/auth/callback"

const (
	startPath   = "/auth/github"
	attemptLife = 10 * time.Minute
	maxForm     = 16 << 10
)

//go:embed login.html
var files embed.FS

type login struct {
	// GitHub is the link that starts a sign-in there, if any.
	GitHub        string
	Next, Problem string
	TokenOpen     bool
}

var loginPage = page.Must[login](files, nil, "login.html")

// Route adds the routes that sign a browser in and out.
func (g Gate) Route(r chi.Router) {
	r.Get("/login", g.showLogin)
	r.Get(linkPath, g.byLink)
	if g.GitHub != nil {
		r.Get(startPath, g.toGitHub)
		r.Get(CallbackPath, g.fromGitHub)
	}
	sameSite := r.With(http.NewCrossOriginProtection().Handler)
	sameSite.Post("/login", g.byToken)
	sameSite.Post("/logout", g.logout)
}

func (g Gate) render(w http.ResponseWriter, r *http.Request, status int, l login) {
	l.Next = safeNext(l.Next)
	if g.GitHub != nil {
		// The attempt's cookie must be set on the host that GitHub leads back to.
		l.GitHub = withNext(g.PublicURL+startPath, l.Next)
	}
	loginPage.Render(w, r, status, page.Frame{Title: "Sign in", Narrow: true}, l)
}

func (g Gate) showLogin(w http.ResponseWriter, r *http.Request) {
	g.render(w, r, http.StatusOK, login{Next: r.URL.Query().Get("next")})
}

func (g Gate) byToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	next := r.PostFormValue("next")
	right, err := g.isToken(r, strings.TrimSpace(r.PostFormValue("token")))
	if err != nil {
		g.render(w, r, http.StatusTooManyRequests, login{Next: next, Problem: page.Sentence(err.Error()) + ".", TokenOpen: true})
		return
	}
	if !right {
		g.render(w, r, http.StatusUnauthorized, login{Next: next, Problem: "That is not this server's API token.", TokenOpen: true})
		return
	}
	if g.losesCookie(r) {
		g.render(w, r, http.StatusBadRequest, login{Next: next, TokenOpen: true,
			Problem: "This server's address is https, so a browser would not keep its cookie over plain http. Sign in at " + g.PublicURL + "."})
		return
	}
	g.beginOperator(w, r, next)
}

func (g Gate) byLink(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	unused := false
	if linkIsGood(g.APIToken, query, time.Now()) {
		var err error
		unused, err = g.Sessions.UseLink(r.Context(), []byte(query.Get("nonce")), linkLife)
		if err != nil {
			g.unavailable(w, r, err)
			return
		}
	}
	if unused {
		g.beginOperator(w, r, query.Get("next"))
	} else if _, err := g.Identify(r); err == nil {
		goTo(w, query.Get("next"))
	} else {
		g.render(w, r, http.StatusUnauthorized, login{Next: query.Get("next"), Problem: "This link has been used, has expired, or is for another server.", TokenOpen: true})
	}
}

func (g Gate) beginOperator(w http.ResponseWriter, r *http.Request, next string) {
	g.begin(w, r, operator.Name, proof{Operator: sign(g.APIToken, "session")}, nil, next)
}

// callback finishes a sign-in with GitHub. It may believe the request's host, since GitHub redirects only to the
// App's registered addresses.
func (g Gate) callback(r *http.Request) string {
	switch {
	case g.PublicURL != "":
		return g.PublicURL + CallbackPath
	case g.isSecure(r):
		return "https://" + r.Host + CallbackPath
	}
	return "http://" + r.Host + CallbackPath
}

func (g Gate) toGitHub(w http.ResponseWriter, r *http.Request) {
	a := github.Attempt{Callback: g.callback(r), State: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	kept := url.Values{"state": {a.State}, "verifier": {a.Verifier}, "next": {safeNext(r.URL.Query().Get("next"))}}
	g.setCookie(w, r, attemptCookie(a.State), kept.Encode(), attemptLife)
	http.Redirect(w, r, g.GitHub.URL(a), http.StatusSeeOther)
}

func (g Gate) fromGitHub(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	kept, _ := url.ParseQuery(g.cookie(r, attemptCookie(query.Get("state")))) // a broken one has no state
	next := kept.Get("next")
	a := github.Attempt{Callback: g.callback(r), State: kept.Get("state"), Verifier: kept.Get("verifier")}
	if a.State == "" || subtle.ConstantTimeCompare([]byte(a.State), []byte(query.Get("state"))) != 1 {
		g.render(w, r, http.StatusBadRequest, login{Next: next, Problem: "This sign-in took too long, or was not started in this browser. Try again."})
		return
	}
	g.clearCookie(w, r, attemptCookie(a.State))
	if query.Get("error") == "access_denied" {
		g.render(w, r, http.StatusUnauthorized, login{Next: next, Problem: "The sign-in was cancelled on GitHub."})
		return
	}
	name, token, err := g.GitHub.Finish(r.Context(), a, query.Get("code"))
	var repoIDs []int64
	if err == nil {
		repoIDs, err = g.GitHub.Repositories(r.Context(), token)
	}
	if err != nil {
		g.Log.Warn("signing in with GitHub; check the App's client id, client secret and callback URL", "callback", a.Callback, "error", err)
		g.render(w, r, http.StatusBadGateway, login{Next: next, Problem: "GitHub did not confirm the sign-in. Try again; the server's log has the cause."})
		return
	}
	g.begin(w, r, name, proof{GitHub: token}, repoIDs, next)
}

func (g Gate) logout(w http.ResponseWriter, r *http.Request) {
	if err := g.end(r); err != nil {
		g.unavailable(w, r, err)
		return
	}
	g.clearCookie(w, r, sessionCookie)
	goTo(w, "/login")
}
