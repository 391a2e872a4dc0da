package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/queue"
)

const loopsPerPage = 25

var (
	listPage = parse[listView]("list.html")

	stageNames = map[queue.Stage]string{
		"":                  "All",
		queue.StageAsking:   "Needs you",
		queue.StageReady:    "Ready",
		queue.StageWorking:  "In progress",
		queue.StageStopped:  "Stopped",
		queue.StageFinished: "No change",
		queue.StageMerged:   "Merged",
		queue.StageClosed:   "Closed",
	}
)

type listView struct {
	Filter queue.StageFilter
	// Repos is empty if the viewer can see no loop at all.
	Repos []string
	Tabs  []tab
	Loops []summary
	// Asking and Ready count what waits for a person, in the chosen repository.
	Asking, Ready      int64
	Paused, IsOperator bool
	First, Next        string
}

type tab struct {
	link
	Loops int64
}

func readFilter(query url.Values) (f queue.StageFilter, err error) {
	f = queue.StageFilter{Repo: strings.ToLower(query.Get("repo")), Stage: queue.Stage(query.Get("state"))}
	if after := query.Get("after"); after != "" {
		f.After, err = strconv.ParseInt(after, 10, 64)
	}
	switch {
	case err != nil || f.After < 0:
		return f, badRequest("“after” must be as it was in the link to the next page.")
	case f.Repo != "" && !queue.IsRepoName(f.Repo):
		return f, badRequest("“repo” must be written owner/name.")
	case f.Stage != "" && !slices.Contains(queue.Stages, f.Stage):
		return f, badRequest(fmt.Sprintf("“state” must be one of %v.", queue.Stages))
	}
	return f, nil
}

func listURL(repo string, stage queue.Stage, after int64) string {
	query := url.Values{}
	if repo != "" {
		query.Set("repo", repo)
	}
	if stage != "" {
		query.Set("state", string(stage))
	}
	if after != 0 {
		query.Set("after", strconv.FormatInt(after, 10))
	}
	return (&url.URL{Path: "/", RawQuery: query.Encode()}).String()
}

func (d dashboard) list(w http.ResponseWriter, r *http.Request) error {
	f, err := readFilter(r.URL.Query())
	if err != nil {
		return err
	}
	counts, err := d.reports.CountStages(r.Context(), page.ScopeOf(r))
	if err != nil {
		return err
	}
	listed, err := d.reports.ListByStage(r.Context(), page.ScopeOf(r), f, loopsPerPage)
	if err != nil {
		return err
	}
	admission, err := d.limits.Get(r.Context())
	if err != nil {
		return err
	}
	v := listView{Filter: f, Paused: admission.Paused, IsOperator: page.ViewerOf(r.Context()).IsOperator()}
	v.addCounts(counts)
	for _, e := range listed.Entries {
		v.Loops = append(v.Loops, summarise(e))
	}
	if f.After != 0 {
		v.First = listURL(f.Repo, f.Stage, 0)
	}
	if listed.Next != 0 {
		v.Next = listURL(f.Repo, f.Stage, listed.Next)
	}
	title := "Loops"
	if v.Asking > 0 {
		title = fmt.Sprintf("(%d) Loops", v.Asking)
	}
	listPage.Render(w, r, http.StatusOK, page.Frame{Title: title, Section: page.Loops, Live: true}, v)
	return nil
}

func (v *listView) addCounts(counts []queue.StageCount) {
	loops := map[queue.Stage]int64{}
	for _, c := range counts {
		v.Repos = append(v.Repos, c.Repo)
		if v.Filter.Repo == "" || v.Filter.Repo == c.Repo {
			loops[c.Stage] += int64(c.Loops)
			loops[""] += int64(c.Loops)
		}
	}
	v.Repos = slices.Compact(v.Repos)
	if len(v.Repos) > 0 && v.Filter.Repo != "" && !slices.Contains(v.Repos, v.Filter.Repo) {
		v.Repos = append(v.Repos, v.Filter.Repo) // or the menu would say "All repositories"
	}
	v.Asking = loops[queue.StageAsking]
	v.Ready = loops[queue.StageReady]
	for _, stage := range append([]queue.Stage{""}, queue.Stages...) {
		v.Tabs = append(v.Tabs, tab{link{stageNames[stage], listURL(v.Filter.Repo, stage, 0), stage == v.Filter.Stage}, loops[stage]})
	}
}
