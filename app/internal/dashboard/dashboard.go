// Package dashboard shows loops in a browser: all of them, one of them, and their sum.
//
// It only reads, and only within the scope of the request's page.Viewer. What lies
// outside gets the same answer as what does not exist. Pages are whole without
// script; live.js fetches them again and patches what has changed.
package dashboard

import (
	"embed"
	"errors"
	"log/slog"
	"net/http"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/internal/logs"
	"github.com/ralphbot/ralphbot/queue"
)

//go:embed templates
var templates embed.FS

func parse[T any](name string) page.Template[T] {
	return page.Must[T](templates, funcs, "templates/parts.html", "templates/"+name)
}

type dashboard struct {
	reports *queue.Reports
	limits  *queue.LimitStore
	memory  queue.Memory
	log     *slog.Logger
}

// New serves /, /overview, /repositories, /loops/{id} and the files below that, by their whole paths.
func New(q *queue.Queue, log *slog.Logger) http.Handler {
	d := dashboard{reports: q.Reports, limits: q.Limits, memory: q.Memory(), log: log}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", d.handle(d.list))
	mux.Handle("GET /overview", d.handle(d.overview))
	mux.Handle("GET /repositories", d.handle(d.repositories))
	mux.Handle("GET /repositories/{owner}/{name}", d.handle(d.repository))
	mux.Handle("GET /loops/{id}", d.handle(d.loop))
	mux.Handle("GET /loops/{id}/transcripts/{name}", d.handle(d.transcript))
	mux.Handle("GET /loops/{id}/logs/{name}", d.handle(d.checkLog))
	mux.Handle("GET /loops/{id}/diffs/{name}", d.handle(d.diff))
	mux.Handle("GET /loops/{id}/screenshots/{name}", d.handle(d.screenshot))
	mux.Handle("GET /", d.handle(func(http.ResponseWriter, *http.Request) error { return errNotFound }))
	return page.Secure(mux)
}

// refusal is an error that is shown to the viewer.
type refusal struct {
	status         int
	title, message string
}

func (r refusal) Error() string { return r.message }

var errNotFound = refusal{http.StatusNotFound, "Nothing here", "There is no such page, or it belongs to a repository that you cannot read."}

func badRequest(message string) error {
	return refusal{http.StatusBadRequest, "This address is faulty", message}
}

func (d dashboard) handle(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.WithContext(logs.WithLoop(r.Context(), r.PathValue("id")))
		err := serve(w, r)
		if err == nil || r.Context().Err() != nil {
			return
		}
		shown, ok := errors.AsType[refusal](err)
		if !ok {
			d.log.ErrorContext(r.Context(), "showing a page", "path", r.URL.Path, "error", err)
			shown = refusal{http.StatusInternalServerError, "This page could not be loaded", "Try again in a moment. The server's log has the cause."}
		}
		page.Error(w, r, shown.status, shown.title, shown.message)
	})
}
