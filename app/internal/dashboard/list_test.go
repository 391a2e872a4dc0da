package dashboard

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/queue"
)

func TestTheListPutsFirstWhatNeedsAPerson(t *testing.T) {
	w := newWorld(t)
	w.says(w.page(everything, "/"), "No loops yet", "Add the label ralph")

	w.label(1, "waits").plan("a").ask("Commas or tabs?")
	w.label(2, "asks and goes on").plan("a", "b").ask("Which currency?").begin().lease()
	w.label(1, "ready").plan("a").commit().finish()
	w.label(1, "stopped").apply(loop.Stopped{By: "maintainer"})
	w.label(1, "runs").plan("a", "b").commit().begin().lease()
	w.label(2, "sleeps").apply(loop.SetBack{Reason: "GitHub is down"})
	w.label(2, "queued")
	w.label(1, "merged").plan("a").commit().finish().end(loop.Merged)
	w.label(1, "closed").end(loop.Abandoned)

	all := w.page(everything, "/")
	w.equal("order", all.texts(".row-what a"), "asks and goes on", "waits", "ready", "queued", "sleeps", "runs", "stopped", "closed", "merged")
	w.equal("states", all.texts(".badge"), "Needs you", "Needs you", "Ready for review", "Queued", "Paused", "Working", "Stopped", "Closed", "Merged")
	w.equal("title", all.texts("title"), "(2) Loops · ralphbot")
	w.says(all, "Which currency?", "GitHub is down", "TASK-2: b", "1 of 2 done", "$0.50")

	billing := w.page(everything, "/?repo=Acme/Billing&state=working")
	w.equal("filtered", billing.texts(".row-what a"), "queued", "sleeps")
	w.equal("counts", billing.texts(".tabs a"), "All 3", "Needs you 1", "Ready 0", "In progress 2", "Stopped 0", "No change 0", "Merged 0", "Closed 0")
	w.says(w.page(everything, "/?repo=acme/billing&state=merged"), "No loop matches")
}

func TestPagesHoldEveryLoopOnce(t *testing.T) {
	w := newWorld(t)
	var stopped, queued []string
	for n := range 2 * loopsPerPage {
		title := fmt.Sprint("loop ", n)
		if p := w.label(1, title); n%5 == 0 {
			p.apply(loop.Stopped{By: "maintainer"})
			stopped = slices.Insert(stopped, 0, title)
		} else {
			queued = slices.Insert(queued, 0, title)
		}
	}
	w.label(2, "of another repository")

	first := w.page(everything, "/?repo=acme/shop")
	w.equal("links of the first page", first.texts(".pager a"), "Next page")
	w.label(1, "came between the pages")
	second := w.page(everything, first.attributes(".pager a", "href")[0])
	w.equal("links of the last page", second.texts(".pager a"), "First page")
	w.equal("loops", slices.Concat(first.texts(".row-what a"), second.texts(".row-what a")), slices.Concat(queued, stopped)...)
}

func TestAViewerSeesNothingOfOtherRepositories(t *testing.T) {
	w := newWorld(t)
	mine := w.label(1, "mine")
	other := w.label(2, "secret")
	other.agent = "secret-agent"
	other.plan("a").fail(failures.RedChecks, "red", "").commit().finish().end(loop.Merged).
		store("transcripts/0001-TASK-1.log", "secret").store("logs/0001-1-test.log", "secret").store("screenshots/a.png", picture())

	for name, scope := range map[string]queue.RepoScope{"one repository": {RepoIDs: []int64{1, 3}}, "none": {}} {
		for _, path := range []string{"/", "/?state=merged", "/overview"} {
			if text := w.page(scope, path).text(); strings.Contains(text, "secret") || strings.Contains(text, "billing") {
				t.Errorf("%s: %s shows the other repository: %s", name, path, text)
			}
		}
		asked := strings.ReplaceAll(w.get(scope, "/?repo=acme/billing").Body.String(), "billing", "nothing")
		if asked != w.get(scope, "/?repo=acme/nothing").Body.String() {
			t.Errorf("%s: the filter tells a hidden repository from none", name)
		}
		for _, file := range []string{"", "/transcripts/0001-TASK-1.log", "/logs/0001-1-test.log?raw", "/screenshots/a.png", "?until=x"} {
			hidden := w.get(scope, other.path()+file)
			missing := w.get(scope, "/loops/missing"+file)
			if hidden.Code != http.StatusNotFound || hidden.Body.String() != missing.Body.String() {
				t.Errorf("%s: %q of a hidden loop has status %d, or differs from that of none", name, file, hidden.Code)
			}
			if w.get(everything, other.path()+file).Code == http.StatusNotFound {
				t.Errorf("%q is not there for the operator either", file)
			}
		}
		if _, found, err := w.queue.Reports.File(t.Context(), scope, other.id, "screenshots/a.png"); found || err != nil {
			t.Errorf("%s: the queue gives the file: %v, %v", name, found, err)
		}
	}
	scope := queue.RepoScope{RepoIDs: []int64{1}}
	w.equal("counts", w.page(scope, "/").texts(".tabs span"), "1", "0", "0", "1", "0", "0", "0", "0")
	w.equal("figures", w.page(scope, "/overview").texts(".tiles b"), "0", "–", "0", "–")
	w.says(w.page(scope, mine.path()), "mine")
}

func TestFaultyAddressesAreExplained(t *testing.T) {
	w := newWorld(t)
	p := w.label(1, "a").store("packs/abc", "pack").store("logs/LOG.md", "notes")
	for path, want := range map[string]string{
		"/?state=asleep":                     "400 “state” must be one of",
		"/?repo=%00":                         "400 owner/name",
		"/?after=x":                          "400 “after”",
		"/overview?days=3":                   "400 “days”",
		p.path() + "?until=0":                "400 “until”",
		"/loops/%00":                         "404 no such page",
		p.path() + "/packs/abc":              "404 no such page",
		p.path() + "/logs/..%2Fpacks%2Fabc":  "404 not kept",
		p.path() + "/logs/LOG.md":            "404 not kept",
		p.path() + "/screenshots/%ff%00.png": "404 not kept",
	} {
		status, text, _ := strings.Cut(want, " ")
		if got := w.get(everything, path); fmt.Sprint(got.Code) != status || !strings.Contains(got.Body.String(), text) {
			t.Errorf("%s: got %d, want %s", path, got.Code, want)
		}
	}
}

// BenchmarkPages serves each page from 100,000 loops in 300 repositories.
func BenchmarkPages(b *testing.B) {
	w := newWorld(b)
	p := w.label(1, "a").plan("a", "b", "c").commit().fail(failures.RedChecks, "red", "").commit()
	w.execute(`
		INSERT INTO loops (id, installation, repo_id, repo, issue_number, state, status)
		SELECT 'l' || n, 1, n % 300 + 10, 'org/' || n % 300, n, state, CASE WHEN n % 50 = 0 THEN 'waiting' ELSE 'ended' END
		FROM loops, generate_series(1, 100000) n`)
	w.execute(`VACUUM ANALYZE`)
	some := queue.RepoScope{RepoIDs: []int64{1, 11, 12, 13, 14, 15, 16, 17, 18, 19}}
	for name, scope := range map[string]queue.RepoScope{"all repositories": everything, "ten repositories": some} {
		for page, path := range map[string]string{"list": "/", "filtered": "/?repo=org/7&state=closed", "loop": p.path(), "overview": "/overview"} {
			b.Run(name+"/"+page, func(b *testing.B) {
				for b.Loop() {
					if code := w.get(scope, path).Code; code != http.StatusOK {
						b.Fatal(code)
					}
				}
			})
		}
	}
}
