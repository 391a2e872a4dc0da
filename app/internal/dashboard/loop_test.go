package dashboard

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
)

func TestALoopsPageShowsItsTimeline(t *testing.T) {
	w := newWorld(t)
	p := w.label(1, "Export orders").plan("Encode", "Serve").
		fail(failures.RedChecks, "`test` failed (exit status 2).", "want 3 rows").commit().openPull().ask("Commas or tabs?\n1. Commas\n2. Tabs").
		store("transcripts/0001-TASK-1.log", "=== prompt\nDo it.\n=== agent\n→ make test\nDone.\n").
		store("logs/0001-1-test.log", "FAIL").store("logs/0002-1-test.log", "ok").store("screenshots/orders.png", picture())
	w.execute(`UPDATE loops SET view = '{"comments": {"question-1": 77}}'`)

	waiting := w.page(everything, p.path())
	w.equal("status", waiting.attributes("#loop", "data-status"), "waiting")
	w.equal("answer", waiting.attributes("#question a", "href"), "https://github.test/acme/shop/issues/1#issuecomment-77")
	w.equal("pull request", waiting.attributes("#pull-link", "href"), "https://github.test/acme/shop/pull/101")
	w.equal("tiles", waiting.texts(".tiles b"), "1 of 2", "$1.50 of $20.00", "3", "5m 00s")
	w.equal("meters", waiting.attributes(".tiles rect", "width"), "50.0%", "7.5%")
	w.equal("plan", waiting.texts("#plan .mark"), "Done:", "Waits for an answer:")
	w.equal("chart", waiting.texts("#chart text"), "Thinking", "4m 00s", "Testing", "1m 00s")
	w.equal("bars", waiting.attributes("#chart rect", "width"), "100%", "100.0%", "100%", "25.0%")
	w.equal("screenshots", waiting.attributes(".gallery img", "src"), p.path()+"/screenshots/orders.png")
	// The other transcripts and the base's log are not kept, and so have no link.
	w.equal("links", waiting.attributes("#timeline a", "href"), p.path()+"/logs/0002-1-test.log",
		"https://github.test/acme/shop/commit/"+hash(hash("base")), p.path()+"/transcripts/0001-TASK-1.log", p.path()+"/logs/0001-1-test.log")

	transcript := w.page(everything, p.path()+"/transcripts/0001-TASK-1.log")
	w.equal("transcript", transcript.texts("pre"), "Do it.", "→ make test Done.")
	w.equal("calls", transcript.texts(".call"), "→ make test")

	p.apply(loop.Replied{ID: "1", By: "maintainer", Text: "2", Written: time.Now().Add(time.Minute)}).begin()
	w.says(w.page(everything, p.path()), "Waiting for a runner", "Not finished.")
	working := w.page(everything, p.lease().path())
	w.equal("status", working.attributes("#loop", "data-status"), "running")
	w.equal("question", working.texts("#question"))
	w.says(working.all("#timeline")[0],
		"Running: TASK-2: Serve", "Iteration 4", "maintainer answered: Tabs", "2", "Asked a maintainer", "Commas or tabs?", "Iteration 3",
		"Pushed", "Passed: TASK-1: Encode", "Committed as", "test: passed", "Iteration 2",
		"Failed: TASK-1: Encode", "claimed it was done, but test failed (exit status 2).", "want 3 rows", "Iteration 1", "claude", "1m 40s", "$0.50",
		"Took 2 tasks from the issue", "Checked the base", "Read the config", "maintainer labelled the issue")
}

func TestALongTimelineIsPaged(t *testing.T) {
	w := newWorld(t)
	p := w.label(1, "a")
	p.apply(slices.Repeat([]loop.Event{loop.Spent{}}, eventsPerRead)...)
	p.apply(slices.Repeat([]loop.Event{loop.Stopped{By: "a"}, loop.Resumed{By: "a"}}, entriesPerPage/2)...)
	latest := w.page(everything, p.path())
	if n := len(latest.all(".what")); n != entriesPerPage {
		t.Fatalf("the first page has %d moments", n)
	}
	earlier, _, _ := strings.Cut(latest.attributes(".pager a", "href")[0], "#")
	w.equal("earlier", w.page(everything, earlier).texts(".what span"), "maintainer labelled the issue")
}

func TestEveryKindOfEventHasWords(t *testing.T) {
	names, _ := filepath.Glob("../../../internal/loop/*.go")
	kinds := 0
	for _, name := range names {
		source, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`Kind\(\) string \{ return "(.*)"`).FindAllSubmatch(source, -1) {
			kinds++
			if eventHandlers[string(match[1])] == nil {
				t.Errorf("add %q to eventHandlers", match[1])
			}
		}
	}
	if kinds == 0 {
		t.Error("found no event")
	}
}

const markup = `"'></pre></title><marquee onstart=alert(1)>` + "`<marquee>`" + `<script>alert(1)</script>`

func TestMarkupStaysText(t *testing.T) {
	w := newWorld(t)
	p := w.label(1, markup)
	p.agent = markup
	p.plan(markup).fail(failures.RedChecks, markup, markup).ask(markup).
		apply(loop.Spent{Steps: metering.Steps{markup: 1}}, loop.FollowUp{ID: "1", By: markup, Text: markup, URL: "javascript:alert(1)"}).
		store("transcripts/0001-TASK-1.log", "=== prompt\n"+markup+"\n=== agent\n→ "+markup+"\n\xff"+markup).store("logs/0001-1-test.log", markup).
		store("screenshots/page.png", "<html>"+markup).store("screenshots/drawing.png", `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`).
		store("screenshots/both.png", picture()+markup)

	transcript := p.path() + "/transcripts/0001-TASK-1.log"
	log := p.path() + "/logs/0001-1-test.log"
	for _, path := range []string{"/", "/overview", p.path(), transcript, log} {
		shown := w.page(everything, path)
		w.says(shown, "<script>alert(1)</script>")
		for node := range shown.Descendants() {
			if e := (element{node}); node.Data == "marquee" || node.Data == "script" && node.FirstChild != nil ||
				e.attribute("style") != "" || strings.HasPrefix(e.attribute("href"), "javascript:") {
				t.Errorf("%s has <%s %v>", path, node.Data, node.Attr)
			}
		}
	}
	for path, contentType := range map[string]string{
		transcript + "?raw": "text/plain; charset=utf-8", log + "?raw": "text/plain; charset=utf-8", p.path() + "/screenshots/both.png": "image/png",
	} {
		h := w.get(everything, path).Header()
		w.equal(path, []string{h.Get("Content-Type"), h.Get("X-Content-Type-Options"), h.Get("Content-Security-Policy")},
			contentType, "nosniff", "default-src 'none'; frame-ancestors 'none'; sandbox")
	}
	for _, name := range []string{"page.png", "drawing.png"} {
		if got := w.get(everything, p.path()+"/screenshots/"+name); got.Code != http.StatusUnsupportedMediaType || strings.Contains(got.Body.String(), "alert") {
			t.Errorf("%s was served, with status %d", name, got.Code)
		}
	}
}

func FuzzATranscriptLosesNothing(f *testing.F) {
	f.Add("→ a\nb\n\n! c")
	f.Fuzz(func(t *testing.T, text string) {
		var events strings.Builder
		_, passages := readTranscript("=== prompt\np\n=== agent\n" + text)
		for _, p := range passages {
			events.WriteString(p.Text)
		}
		if events.String() != text {
			t.Errorf("%q became %q", text, events.String())
		}
	})
}
