package app

import (
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/ralphbot/ralphbot/app/internal/dashboard"
	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/app/internal/signin"
)

// SignInPath returns a path that signs a browser in as the operator and leads on to
// next. It works once, within ten minutes, on a server with that token, and does not hold the token.
func SignInPath(apiToken, next string) string { return signin.Link(apiToken, next, time.Now()) }

func (a *App) gate() signin.Gate {
	gate := signin.Gate{Sessions: a.queue.Sessions, APIToken: a.apiToken, PublicURL: a.publicURL, Log: a.log, Guesses: &a.guesses}
	if a.clientID != "" && a.clientSecret != "" {
		gate.GitHub = a.github.SignIn(a.clientID, a.clientSecret)
	}
	return gate
}

// routeWeb adds what a browser asks for.
func (a *App) routeWeb(r chi.Router) {
	r.Get("/static/*", page.Static().ServeHTTP)
	r.Get("/favicon.ico", page.Static().ServeHTTP)
	r = r.With(page.Secure)
	gate := a.gate()
	gate.Route(r)
	r.With(a.requireViewer).Get("/loops/{id}/live", a.newStreams().ServeHTTP)
	pages := gate.Require(dashboard.New(a.queue, a.log)).ServeHTTP
	for _, pattern := range []string{"/", "/overview", "/loops/*", "/repositories", "/repositories/*"} {
		r.Get(pattern, pages)
	}
	a.health.route(r.With(gate.Require))
	r.NotFound(func(w http.ResponseWriter, r *http.Request) {
		page.Error(w, r, http.StatusNotFound, "Nothing here", "There is no such page.")
	})
}
