// Package page is the frame of all that ralphbot shows in a browser: one layout,
// one stylesheet, and the headers that keep other people's text inert.
//
// A page is a template that defines "content". The policy allows no inline
// script or style, so it uses the classes of static/ralphbot.css.
package page

import (
	"bytes"
	"crypto/rand"
	"embed"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"strconv"
	"sync"

	"github.com/ralphbot/ralphbot/internal/prose"
)

//go:embed templates
var templates embed.FS

// Section is an entry of the navigation.
type Section string

// The sections.
const (
	Loops        Section = "loops"
	Overview     Section = "overview"
	Repositories Section = "repositories"
	Health       Section = "health"
)

// Frame is what the layout needs to know of a page.
type Frame struct {
	Title   string
	Section Section
	// Narrow centres one column, as for a form.
	Narrow bool
	// Live loads the script that keeps the page fresh.
	Live bool
}

// Template is a page in the layout, whose "content" is given a T.
type Template[T any] struct{ parsed func() *template.Template }

// Must parses the files of one page when it is first shown, since every sandbox starts this
// program too. It panics then if they are faulty. Beside funcs,
// which may be nil, they can call prose, markdown, nonce, and {{icon "check"}} for any symbol of icons.html.
func Must[T any](files fs.FS, funcs template.FuncMap, patterns ...string) Template[T] {
	return Template[T]{sync.OnceValue(func() *template.Template {
		layout := template.New("layout.html").Funcs(template.FuncMap{
			"asset": assetURL, "icon": icon, "prose": markCode, "markdown": prose.HTML,
			"nonce": rand.Text, // a browser does not load an address again that differs only after its #
		}).Funcs(funcs)
		layout = template.Must(layout.ParseFS(templates, "templates/layout.html", "templates/icons.html"))
		return template.Must(layout.ParseFS(files, patterns...))
	})}
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + template.HTMLEscapeString(name) + `"/></svg>`) //nolint:gosec // escaped
}

// Render answers with the whole page, or with a 500 and none of it.
// The navigation is shown only if the request has a Viewer.
func (t Template[T]) Render(w http.ResponseWriter, r *http.Request, status int, frame Frame, data T) {
	var body bytes.Buffer
	err := t.parsed().Execute(&body, struct {
		Frame
		Viewer Viewer
		Data   T
	}{frame, ViewerOf(r.Context()), data})
	if err != nil {
		slog.ErrorContext(r.Context(), "rendering a page", "path", r.URL.Path, "error", err)
		http.Error(w, "This page could not be shown. The server's log has the cause.", http.StatusInternalServerError)
		return
	}
	secure(w.Header())
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.WriteHeader(status)
	_, _ = body.WriteTo(w)
}

type problem struct {
	Status         int
	Title, Message string
}

var errorPage = Must[problem](templates, nil, "templates/error.html")

// Error answers with a page that says what happened and, in message, what to do next.
func Error(w http.ResponseWriter, r *http.Request, status int, title, message string) {
	errorPage.Render(w, r, status, Frame{Title: title, Narrow: true}, problem{status, title, message})
}
