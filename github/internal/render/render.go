// Package render writes the texts that GitHub shows for a loop. It does no I/O.
//
// The texts are in templates/. A template gets the loop's strings raw, and must
// pass each through line, paragraph, code, prose or quote, which keep it text;
// FuzzTextStaysText fills every field to catch one that does not. Whatever grows
// with the loop goes through fit, so that no body nears GitHub's limit.
package render

import (
	"embed"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/markdown"
	"github.com/ralphbot/ralphbot/internal/evidence"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/internal/loopquery"
	"github.com/ralphbot/ralphbot/internal/recipe"
	"github.com/ralphbot/ralphbot/internal/text"
)

//go:embed templates
var files embed.FS

// Page is a loop, and the places that its texts point to.
type Page struct {
	loop.Loop
	RepoURL string
	// LogURL is the loop's page on the dashboard, or "".
	LogURL string
	// Pull is the pull request's number, or 0.
	Pull int
	// QuestionURL is the comment that asks the open question.
	QuestionURL string
	// OffDefault means that the pull request is not into the default branch, where alone it can close the issue.
	OffDefault bool
	// WasReady means that the pull request has been ready for review.
	WasReady bool
	// Standing says what keeps the loop from a runner, if anything does.
	Standing loopquery.Position
}

var templates = sync.OnceValue(parse)

func parse() *template.Template {
	set := template.New("")
	return template.Must(set.Funcs(template.FuncMap{
		"line": markdown.Line, "paragraph": markdown.Paragraph, "code": markdown.Code,
		"prose": markdown.Prose, "quote": markdown.Quote, "link": markdown.Link, "yaml": markdown.YAML, "patch": markdown.Patch,
		"codes": codes, "folders": evidence.Folders, "user": user, "short": short, "count": text.Count, "dollars": metering.Dollars,
		"sentence": sentence, "diff": markdown.Diff,
		"inc": func(n int) int { return n + 1 },
		"fit": func(limit int, name string, data any) (string, error) {
			var out strings.Builder
			err := set.ExecuteTemplate(&out, name, data)
			return markdown.Fit(limit, strings.TrimSpace(out.String())), err
		},
	}).ParseFS(files, "templates/*.md"))
}

var blankLines = regexp.MustCompile(`\n{3,}`)

// execute lets templates leave gaps where a part is absent, and closes them.
func execute(name string, data any) (string, error) {
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, name, data); err != nil {
		return "", fmt.Errorf("rendering %s: %w", name, err)
	}
	return strings.TrimSpace(blankLines.ReplaceAllString(out.String(), "\n\n")), nil
}

// Done is the number of tasks that need no more work.
func (p Page) Done() int {
	done, _ := p.Progress()
	return done
}

// Total is the number of tasks that were not dropped.
func (p Page) Total() int {
	_, total := p.Progress()
	return total
}

// Dropped is the number of tasks that maintainers took out, not counting those that ralphbot added to mend CI or to merge the base.
func (p Page) Dropped() int {
	n := 0
	for _, t := range p.Tasks {
		if t.State == loop.Dropped && t.Purpose != loop.FixesCI && t.Purpose != loop.MergesBase {
			n++
		}
	}
	return n
}

// Shown returns the commits that GitHub has. The branch may stand at a person's commit.
func (p Page) Shown() []loop.Commit { return p.PushedCommits() }

// Unpushed is the number of commits that only ralphbot has.
func (p Page) Unpushed() int { return len(p.Commits) - len(p.Shown()) }

// Finished reports whether all work is done and pushed. A later stop does not undo that.
func (p Page) Finished() bool {
	l := p.Loop
	l.StoppedBy = ""
	l.Ending = ""
	return loop.Next(l).Kind == loop.Complete && (l.Pushed == l.Head || len(l.Commits) == 0)
}

// Suspended reports whether the loop was stopped by the App's suspension.
func (p Page) Suspended() bool {
	return p.StoppedBy == loop.Suspension
}

// Cost is what was spent, or "" if nothing was metered. Tokens without a price never read as free.
func (p Page) Cost() string { return evidence.Cost(p.Usage) }

// NotChecked lists what of the repository's own testing the checks leave out.
func (p Page) NotChecked() []unchecked.Item { return loop.NotChecked(p.Loop) }

// RepairedRecipe is the recipe that an agent has written, as a config file, or "".
func (p Page) RepairedRecipe() string {
	if !p.Repair.Settled() || p.Config == nil {
		return ""
	}
	return string(recipe.YAML(p.Config.Recipe(), nil))
}

// FileURL returns the page of a file at a commit or branch, and of a line unless that is 0.
func (p Page) FileURL(ref, path string, line int) string {
	if slices.Contains(strings.Split(ref+"/"+path, "/"), "..") {
		return ""
	}
	address := p.RepoURL + (&url.URL{Path: "/blob/" + ref + "/" + path}).EscapedPath()
	if line > 0 {
		address += fmt.Sprintf("#L%d", line)
	}
	return address
}

var login = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,38}$`)

// user mentions a person whom GitHub itself named.
func user(name string) string {
	if login.MatchString(name) {
		return "@" + name
	}
	return markdown.Line(name)
}

func short(commit string) string { return markdown.Line(commit[:min(len(commit), 7)]) }

func codes(names []string) string {
	const most = 8
	var spans []string
	for _, name := range names[:min(len(names), most)] {
		spans = append(spans, markdown.Code(name))
	}
	if len(names) > most {
		spans = append(spans, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(spans, ", ")
}

func elapsed(d time.Duration) string {
	minutes := max(1, int(d.Round(time.Minute).Minutes()))
	if minutes < 60 {
		return fmt.Sprintf("%d min", minutes)
	}
	return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
}

// sentence ends raw text with a full stop, unless it has an end.
func sentence(s string) string {
	s = strings.TrimSpace(s)
	if s == "" || strings.ContainsAny(s[len(s)-1:], ".?!") {
		return s
	}
	return s + "."
}
