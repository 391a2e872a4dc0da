package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
)

const entriesPerPage = 100

var loopPage = parse[loopView]("loop.html")

type loopView struct {
	summary
	Tasks []task
	// Entries is a page of the timeline, newest first.
	Entries         []*entry
	Latest, Earlier string
	Screenshots     []link
	// Unpushed leads to the changes of the commits that GitHub does not have.
	Unpushed []link
}

type task struct {
	loop.Task
	Mark mark
}

// named returns the loop of the request's path, if the viewer may read it.
func (d dashboard) named(r *http.Request) (summary, error) {
	e, found, err := d.reports.Entry(r.Context(), page.ScopeOf(r), r.PathValue("id"))
	if !found {
		return summary{}, cmp.Or[error](err, errNotFound)
	}
	return summarise(e), nil
}

func (d dashboard) loop(w http.ResponseWriter, r *http.Request) error {
	s, err := d.named(r)
	if err != nil {
		return err
	}
	names, err := d.reports.FileNames(r.Context(), page.ScopeOf(r), s.Loop.ID)
	if err != nil {
		return err
	}
	kept := files{s.Path(), names}
	entries, err := d.timeline(r.Context(), s, kept)
	if err != nil {
		return err
	}
	v := loopView{summary: s, Screenshots: kept.links("screenshots/")}
	for _, e := range entries {
		if e.Unpushed && e.Diff != "" {
			v.Unpushed = append(v.Unpushed, link{Text: e.Title, URL: e.Diff})
		}
	}
	if err := v.selectPage(entries, r.URL.Query().Get("until")); err != nil {
		return err
	}
	for _, t := range s.Loop.Tasks {
		v.Tasks = append(v.Tasks, task{t, s.markOf(t)})
	}
	title := fmt.Sprintf("%s · %s", s.Mark.Label, s.Loop.Issue.Title)
	loopPage.Render(w, r, http.StatusOK, page.Frame{Title: title, Section: page.Loops, Live: true}, v)
	return nil
}

// selectPage shows the page that ends with the entry of that number, or the latest.
func (v *loopView) selectPage(entries []*entry, until string) error {
	end := len(entries)
	if until != "" {
		n, err := strconv.Atoi(until)
		if err != nil || n < 1 {
			return badRequest("“until” must be as it was in the link to earlier events.")
		}
		end = min(n, end)
		v.Latest = v.Path() + "#timeline"
	}
	start := max(0, end-entriesPerPage)
	if start > 0 {
		v.Earlier = fmt.Sprintf("%s?until=%d#timeline", v.Path(), start)
	}
	v.Entries = entries[start:end]
	slices.Reverse(v.Entries)
	return nil
}

func (s summary) markOf(t loop.Task) mark {
	switch t.State {
	case loop.Done:
		return mark{"good", "check", "Done"}
	case loop.Ticked:
		return mark{"plain", "check", "Ticked already"}
	case loop.Skipped:
		return mark{"plain", "skip", "Needed no change"}
	case loop.Deferred:
		return mark{"plain", "skip", "Optional"}
	case loop.Removed:
		return mark{"warn", "ask", "Removed from the branch"}
	case loop.Dropped:
		return mark{"plain", "cross", "Dropped"}
	default:
	}
	switch {
	case slices.ContainsFunc(running(s.Entry), func(it loop.Iteration) bool { return it.TaskID == t.ID }):
		return mark{"info", "run", "Working"}
	case s.Question != nil && slices.ContainsFunc(s.Loop.Questions, func(q questions.Question) bool { return q.Answer == nil && q.TaskID == t.ID }):
		return mark{"warn", "ask", "Waits for an answer"}
	}
	return mark{"plain", "open", "To do"}
}

// Spending is a bar that shows the share of the budget that is spent.
func (v loopView) Spending() meter {
	spent := v.Loop.Usage.CostUSD
	budget := v.Loop.Budget()
	if spent >= 0.8*budget {
		return meter{"warn", percent(spent, budget)}
	}
	return meter{"info", percent(spent, budget)}
}

// chart is the time by step, longest first. Height and Y are in pixels.
type chart struct {
	Height int
	Bars   []bar
}

type bar struct {
	Step    string
	Seconds float64
	Y       int
	Width   string
}

// Chart leaves out the steps that would read as 0.0s.
func (v loopView) Chart() chart {
	const barPitch = 38
	steps := v.Loop.Steps
	longestFirst := slices.SortedFunc(maps.Keys(steps), func(a, b string) int { return cmp.Or(cmp.Compare(steps[b], steps[a]), cmp.Compare(a, b)) })
	var c chart
	for _, step := range longestFirst {
		if steps[step] >= 0.05 {
			c.Bars = append(c.Bars, bar{step, steps[step], c.Height, percent(steps[step], steps[longestFirst[0]])})
			c.Height += barPitch
		}
	}
	return c
}
