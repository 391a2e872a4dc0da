package hub

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

//go:embed site.html
var siteHTML string

var (
	sitePages    = template.Must(template.New("").Funcs(template.FuncMap{"markdown": renderComment, "lines": strings.Lines}).Parse(siteHTML))
	siteMarkdown = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe(), html.WithHardWraps()))
)

// renderComment keeps HTML such as <details>, as GitHub does. The pages' policy lets it run and load nothing.
func renderComment(body string) (template.HTML, error) {
	var out strings.Builder
	err := siteMarkdown.Convert([]byte(body), &out)
	return template.HTML(out.String()), err //nolint:gosec // see above
}

// site serves plain pages for the addresses that comments and the dashboard link to. Whoever visits is Maintainer.
type site struct{ server *Server }

func (s site) pageRoutes(r chi.Router) {
	r = r.With(http.NewCrossOriginProtection().Handler)
	for _, kind := range []string{"issues", "pull"} {
		r.Get("/{owner}/{repo}/"+kind+"/{number:[0-9]+}", s.inRepo(showThread))
		r.Post("/{owner}/{repo}/"+kind+"/{number:[0-9]+}", s.inRepo(postReply))
	}
	r.Get("/{owner}/{repo}/commit/{object:[0-9a-f]+}", s.inRepo(showGit("Commit", "show", "--format=medium", "--patch")))
	r.Get("/{owner}/{repo}/compare/{object:[0-9a-f]+[.]+[0-9a-f]+}", s.inRepo(showGit("Comparison", "diff")))
	r.Get("/{owner}/{repo}/blob/{object:[0-9a-f]+}/*", s.inRepo(showGit("File", "show")))
}

type repoPage func(http.ResponseWriter, *http.Request, *Repo) error

func (s site) inRepo(serve repoPage) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.server.mu.Lock()
		repo, err := find(s.server.repos, func(repo *Repo) bool {
			return repo.json.FullName == chi.URLParam(r, "owner")+"/"+chi.URLParam(r, "repo")
		})
		s.server.mu.Unlock()
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
		if err == nil {
			err = serve(w, r, repo)
		}
		if err != nil {
			http.Error(w, "This stand-in for GitHub says: "+err.Error(), asAPIError(err).Status)
		}
	}
}

type threadPage struct {
	Issue
	Kind     string
	Comments []Comment
	// Pulls are those of the repository, and Commits those of this one.
	Pulls   []Pull
	Commits []commitLink
}

type commitLink struct{ URL, Subject string }

func showThread(w http.ResponseWriter, r *http.Request, repo *Repo) error {
	number, _ := strconv.Atoi(chi.URLParam(r, "number"))
	p := threadPage{Issue: repo.Issue(number), Kind: "Issue", Comments: repo.Comments(number), Pulls: repo.Pulls()}
	if p.Number == 0 {
		return errNotFound
	}
	if i := slices.IndexFunc(p.Pulls, func(pull Pull) bool { return pull.Number == number }); i >= 0 {
		p.Kind = "Pull request"
		log, err := repo.git.records("log", "-z", "--reverse", "--format=%H %s", fmt.Sprintf("refs/heads/%s..%s", p.Pulls[i].Base, p.Pulls[i].HeadSHA))
		if err != nil {
			return err
		}
		for _, line := range log {
			id, subject, _ := strings.Cut(line, " ")
			p.Commits = append(p.Commits, commitLink{"../commit/" + id, subject})
		}
		p.Pulls = nil
	}
	return sitePages.ExecuteTemplate(w, "thread", p)
}

func postReply(w http.ResponseWriter, r *http.Request, repo *Repo) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	number, _ := strconv.Atoi(chi.URLParam(r, "number"))
	id, err := repo.As(Maintainer).Comment(number, r.PostFormValue("body"))
	if err == nil {
		http.Redirect(w, r, fmt.Sprintf("%d#issuecomment-%d", number, id), http.StatusSeeOther)
	}
	return err
}

// showGit shows what a command of git prints for the object in the address.
func showGit(title string, command ...string) repoPage {
	return func(w http.ResponseWriter, r *http.Request, repo *Repo) error {
		object := chi.URLParam(r, "object")
		if path := chi.URLParam(r, "*"); path != "" {
			object += ":" + path
		}
		text, err := repo.git.run(append(slices.Clone(command), object, "--")...)
		if err != nil {
			return errNotFound
		}
		return sitePages.ExecuteTemplate(w, "git", struct{ Title, Text string }{title, text})
	}
}
