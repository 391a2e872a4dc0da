// Package signin decides who a request is from, and what they may read.
//
// A person signs in with GitHub and reads the repositories that GitHub lists for
// them; the list is asked for again when it is a few minutes old. The operator
// shows the API token, or a link that was signed with it, and reads everything.
//
// A session is a random cookie and a row in Postgres. The row has only the cookie's
// hash, and its secrets are encrypted under the cookie, so any process can serve a
// session and a copy of the database opens none. What cannot be checked is refused.
package signin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/queue"
	"github.com/ralphbot/ralphbot/queue/sessions"
)

// ErrNobody means that the request is not, or is no longer, signed in.
var ErrNobody = errors.New("not signed in")

// Gate signs browsers in, and says who made a request.
type Gate struct {
	Sessions *sessions.Store
	// GitHub is nil if people cannot sign in with it.
	GitHub *github.SignIn
	// APIToken and PublicURL may be empty.
	APIToken, PublicURL string
	Log                 *slog.Logger
	Guesses             *Guesses
}

var operator = page.Viewer{Name: loop.Operator, Scope: queue.RepoScope{All: true}}

// HasToken reports whether the request has the operator's token in its header.
// Its only error is ErrGuessing.
func (g Gate) HasToken(r *http.Request) (bool, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return false, nil
	}
	return g.isToken(r, token)
}

func (g Gate) isToken(r *http.Request, token string) (bool, error) {
	got := sha256.Sum256([]byte(token))
	want := sha256.Sum256([]byte(g.APIToken))
	return g.Guesses.try(r, func() bool { return g.APIToken != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1 })
}

// Identify returns who made the request, as of now. Any error but ErrNobody may be temporary.
func (g Gate) Identify(r *http.Request) (page.Viewer, error) {
	has, err := g.HasToken(r)
	if err != nil {
		return page.Viewer{}, err
	}
	if has {
		return operator, nil
	}
	key := sessionKey(g.cookie(r, sessionCookie))
	if key == "" {
		return page.Viewer{}, ErrNobody
	}
	viewer, err := g.resume(r.Context(), key)
	if errors.Is(err, sessions.ErrNotFound) {
		err = ErrNobody
	}
	return viewer, err
}

// Require gives next a page.Viewer, and sends anyone else to sign in.
func (g Gate) Require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		viewer, err := g.Identify(r)
		switch {
		case errors.Is(err, ErrNobody):
			http.Redirect(w, r, withNext("/login", r.URL.RequestURI()), http.StatusSeeOther)
		case errors.Is(err, ErrGuessing):
			page.Error(w, r, http.StatusTooManyRequests, "Wait a moment", page.Sentence(err.Error())+".")
		case err != nil:
			g.unavailable(w, r, err)
		default:
			next.ServeHTTP(w, r.WithContext(page.WithViewer(r.Context(), viewer)))
		}
	})
}

// LogUnavailable logs an error of Identify, unless the caller has just hung up.
func (g Gate) LogUnavailable(r *http.Request, err error) {
	if r.Context().Err() == nil {
		g.Log.Warn("checking who is signed in", "path", r.URL.Path, "error", err)
	}
}

func (g Gate) unavailable(w http.ResponseWriter, r *http.Request, err error) {
	g.LogUnavailable(r, err)
	page.Error(w, r, http.StatusServiceUnavailable, "Your access could not be checked",
		"GitHub or the database did not answer as it should. Try again in a moment; the server's log has the cause.")
}

func withNext(address, next string) string {
	next = safeNext(next)
	if next == "/" {
		return address
	}
	return address + "?next=" + url.QueryEscape(next)
}
