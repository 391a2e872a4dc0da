package app

import (
	"embed"
	"errors"
	"html/template"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"github.com/ralphbot/ralphbot/app/health"
	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/app/setup"
	"github.com/ralphbot/ralphbot/queue"
)

//go:embed health.html
var healthFiles embed.FS

var healthTemplate = page.Must[healthView](healthFiles, template.FuncMap{"look": lookOf, "heading": headingOf}, "health.html")

const maxHealthForm = 4 << 10

// healthPage shows the operator whether ralphbot can work, and lets them change what set-up stored.
type healthPage struct {
	checker health.Checker
	reports *queue.Reports
	// setup is nil if flags name the App.
	setup *setup.Flow
}

type healthView struct {
	health.Report
	Address string
	// Problem is why a change was not made.
	Problem                      string
	CanStartOver, CanMoveAddress bool
	SpareApps                    []setup.SpareApp
}

func (h healthPage) route(r chi.Router) {
	r = r.With(onlyOperator, http.NewCrossOriginProtection().Handler)
	r.Get("/health", func(w http.ResponseWriter, r *http.Request) { h.show(w, r, http.StatusOK, "") })
	if h.setup == nil {
		return
	}
	r.Post("/health/address", h.changing(func(r *http.Request) (string, error) {
		return "/health", h.setup.SetAddress(r.Context(), h.checker.GitHub, r.PostFormValue("address"))
	}))
	r.Post("/health/forget", h.changing(func(r *http.Request) (string, error) {
		h.setup.Forget(r.PostFormValue("id"))
		return "/health", nil
	}))
	r.Post("/health/start-over", h.changing(h.startOver))
}

// onlyOperator sends others to the loops, since GitHub sends whoever installs the App here.
func onlyOperator(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !page.ViewerOf(r.Context()).IsOperator() {
			http.Redirect(w, r, "/", http.StatusSeeOther)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (h healthPage) show(w http.ResponseWriter, r *http.Request, status int, problem string) {
	v := healthView{Report: h.checker.Check(r.Context()), Address: h.checker.PublicURL, Problem: problem}
	if h.setup != nil {
		v.CanStartOver = true
		v.CanMoveAddress = !h.setup.FixedAddress()
		v.SpareApps = h.setup.SpareApps()
	}
	healthTemplate.Render(w, r, status, page.Frame{Title: "Health", Section: page.Health}, v)
}

// changing makes a handler of a change, which returns where to go next, or an error for the operator to read.
func (h healthPage) changing(change func(*http.Request) (next string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxHealthForm)
		next, err := change(r)
		if err != nil {
			h.show(w, r, http.StatusUnprocessableEntity, err.Error())
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

// startOver keeps an App that still has work, since no other App could finish that.
func (h healthPage) startOver(r *http.Request) (string, error) {
	counts, err := h.reports.CountStages(r.Context(), page.ScopeOf(r))
	if err != nil {
		return "", errors.New("the database did not answer")
	}
	if slices.ContainsFunc(counts, func(c queue.StageCount) bool { return c.Stage == queue.StageWorking || c.Stage == queue.StageAsking }) {
		return "", errors.New("loops are under way with this App: stop them, or let them finish")
	}
	profile, _ := h.checker.GitHub.Profile(r.Context()) // an App that GitHub no longer knows can be given up too
	return h.setup.StartOver(profile.Organisation)
}

type look struct{ Tone, Icon, Word string }

func lookOf(o health.Outcome) look {
	return map[health.Outcome]look{
		health.Unknown: {"warn", "open", "not known"}, health.Passed: {"good", "check", "in order"}, health.Failed: {"bad", "cross", "needs a fix"},
	}[o]
}

func headingOf(s health.Subject) string {
	return map[health.Subject]string{
		health.App: "GitHub App", health.Repositories: "Repositories", health.Webhook: "Webhook", health.Address: "Public address",
		health.Model: "Model access", health.Sandbox: "Sandbox",
	}[s]
}
