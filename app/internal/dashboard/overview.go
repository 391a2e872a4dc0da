package dashboard

import (
	"cmp"
	"net/http"
	"time"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/queue"
)

var overviewPage = parse[overviewView]("overview.html")

var periods = []struct {
	key, name string
	days      int
}{{"7", "7 days", 7}, {"30", "30 days", 30}, {"90", "90 days", 90}, {"all", "All time", 0}}

type overviewView struct {
	Periods []link
	// Bounded is false if the page covers all loops, however old.
	Bounded bool
	Total   figures
	Tables  []table
}

type table struct {
	Title, Column string
	Rows          []figures
}

type figures struct {
	queue.Figures
	URL string
}

// MergeRate is a bar that shows the share of ended pull requests that were merged.
func (f figures) MergeRate() meter {
	return meter{"merged", percent(float64(f.Merged), float64(f.Merged+f.Closed))}
}

// MergedPercent rounds down, so that 100 means all.
func (f figures) MergedPercent() int64 { return 100 * f.Merged / max(1, f.Merged+f.Closed) }

func (d dashboard) overview(w http.ResponseWriter, r *http.Request) error {
	var (
		v     overviewView
		since time.Time
		known bool
	)
	for _, p := range periods {
		current := p.key == cmp.Or(r.URL.Query().Get("days"), "all")
		v.Periods = append(v.Periods, link{p.name, "/overview?days=" + p.key, current})
		known = known || current
		if current && p.days > 0 {
			since = time.Now().AddDate(0, 0, -p.days)
			v.Bounded = true
		}
	}
	if !known {
		return badRequest("“days” must be 7, 30, 90 or all.")
	}
	o, err := d.reports.Overview(r.Context(), page.ScopeOf(r), since)
	if err != nil {
		return err
	}
	agents := table{Title: "By agent", Column: "Agent"}
	repos := table{Title: "By repository", Column: "Repository"}
	for _, f := range o.ByAgent {
		f.Name = cmp.Or(f.Name, "not chosen yet")
		agents.Rows = append(agents.Rows, figures{Figures: f})
	}
	for _, f := range o.ByRepo {
		repos.Rows = append(repos.Rows, figures{f, listURL(f.Name, "", 0)})
	}
	v.Total = figures{Figures: o.Total}
	v.Tables = []table{agents, repos}
	overviewPage.Render(w, r, http.StatusOK, page.Frame{Title: "Overview", Section: page.Overview, Live: true}, v)
	return nil
}
