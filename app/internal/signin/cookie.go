package signin

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/app/internal/page"
)

const sessionCookie = "ralphbot_session"

// attemptCookie names the cookie of one sign-in with GitHub. Each has its own, so that two tabs can sign in at once.
func attemptCookie(state string) string {
	return fmt.Sprintf("ralphbot_sign_in_%.4x", sha256.Sum256([]byte(state)))
}

func (g Gate) isSecure(r *http.Request) bool {
	return page.IsTLS(r) || strings.HasPrefix(g.PublicURL, "https:")
}

// losesCookie reports whether a form came from where browsers drop a secure cookie: plain http, off their own machine.
func (g Gate) losesCookie(r *http.Request) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && origin.Scheme == "http" && strings.HasPrefix(g.PublicURL, "https:") &&
		origin.Hostname() != "localhost" && !net.ParseIP(origin.Hostname()).IsLoopback()
}

// cookieName returns a cookie's full name. Under https it has a prefix that keeps a sibling domain from setting
// the cookie.
func (g Gate) cookieName(r *http.Request, name string) string {
	if g.isSecure(r) {
		return "__Host-" + name
	}
	return name
}

func (g Gate) cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(g.cookieName(r, name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie sets SameSite=Lax, so that a browser which follows a link from GitHub sends the cookie.
func (g Gate) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName(r, name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: g.isSecure(r), SameSite: http.SameSiteLaxMode,
	})
}

func (g Gate) clearCookie(w http.ResponseWriter, r *http.Request, name string) {
	g.setCookie(w, r, name, "", -time.Second)
}
