package github_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/plan"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

func (w *world) readyPull() *world {
	w.planned().commit(green).commit(green).finish().sync()
	return w
}

// forget shows that a sync with no view finds everything in place.
func (w *world) forget() {
	w.t.Helper()
	w.view = github.View{}
	w.syncWithoutWrites()
}

func TestAWordBackGoesWhereTheCommandWasWritten(t *testing.T) {
	w := newWorld(t).readyPull()
	w.apply(loop.Replied{ID: "c1", By: hub.Maintainer, Text: "/ralph stopp", On: 2}).sync()
	w.view = github.View{}
	w.sync()
	same(t, "on the issue", w.said(), []string{ready})
	same(t, "on the pull request", len(w.repo.Comments(2)), 1)
	contains(t, w.repo.Comments(2)[0].Body, "Did you mean `/ralph stop`?")
}

func TestARefusedWordBackHoldsUpNoQuestion(t *testing.T) {
	w := newWorld(t).planned().answer("/ralph help").ask("Archived orders?").answer("1")
	w.server.Fail(hub.Fault{Method: "POST", Body: "on the same line", Status: http.StatusForbidden, Times: -1})
	w.sync()
	same(t, "comments", w.said(), []string{asked, goingOn, working})
}

func TestQuestionIsRemindedOfOnceAndWithdrawn(t *testing.T) {
	w := newWorld(t).planned().ask("Archived orders?")
	w.loop.UpdatedAt = w.loop.UpdatedAt.Add(24 * time.Hour)
	w.apply(loop.Reminded{}).sync()
	w.forget()
	reminder := "@maintainer **Still waiting for you:** [Archived orders?](" + w.repo.Comments(1)[0].URL + ")"
	same(t, "comments", w.said()[:2], []string{asked, reminder})

	// The second question is gone before anyone could see it.
	w.answer("/ralph skip 1").ask("Drafts?").answer("/ralph skip 2").sync()
	w.forget()
	said := w.said()
	same(t, "the question", said[0], "**No longer needs an answer:** Archived orders?")
	same(t, "later comments", said[3:], []string{"Dropped TASK-1: Add encoder.", "Dropped TASK-2: Add button."})
}

func TestThirtyThreadsGetOneReplyEachInBatches(t *testing.T) {
	w := newWorld(t).readyPull()
	inline := make([]hub.InlineComment, 30)
	for i := range inline {
		inline[i] = hub.InlineComment{Path: "TASK-1", Line: 1, Body: fmt.Sprint("Point ", i)}
	}
	must(w.maintainer.Review(2, "REQUEST_CHANGES", "", inline...))
	review := loop.FollowUp{ID: "review-1", By: hub.Maintainer, Threads: []loop.Thread{{ID: 7, Text: "since deleted"}}}
	for _, c := range w.repo.ReviewComments(2) {
		review.Threads = append(review.Threads, loop.Thread{ID: c.ID, Text: c.Body})
	}
	w.apply(review, loop.Started{Role: roles.Planner}, loop.FollowedUp{Tasks: []plan.Task{{Title: "Quote commas"}}}).sync()
	same(t, "comments before the commit", len(w.repo.ReviewComments(2)), 30)
	contains(t, w.onlyPull().Body, "Closes #1.", "Not finished")

	w.commit(green)
	for _, want := range []int{14, 29} {
		wait, limited := github.RetryAfter(w.trySync())
		same(t, "a batch", []any{len(w.repo.ReviewComments(2)) - 30, wait, limited}, []any{want, 15 * time.Second, true})
	}
	w.server.Fail(hub.Fault{Method: "POST", Path: "/replies$", After: true})
	contains(t, fmt.Sprint(w.trySync()), "502")
	w.sync()
	w.view = github.View{}
	w.sync()
	comments := w.repo.ReviewComments(2)
	same(t, "comments in threads and beside them", []int{len(comments), len(w.repo.Comments(2))}, []int{60, 0})
	for i, reply := range comments[30:] {
		same(t, "thread", reply.InReplyTo, comments[i].ID)
		contains(t, reply.Body, "Done in "+w.loop.Head[:7])
	}
}

func TestReviewersAreAskedOnce(t *testing.T) {
	for name, c := range map[string]struct{ configured, want []string }{
		"by default":  {nil, []string{hub.Maintainer}},
		"nobody":      {[]string{}, []string{}},
		"all refused": {[]string{hub.Outsider, "other/web"}, []string{hub.Maintainer}},
		"some":        {[]string{hub.Outsider, "@reviewer", "Shop/web", "shop/none"}, []string{"reviewer", "shop/web"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).planned().commit(green)
			w.repo.SetRole("reviewer", hub.RoleWrite)
			w.repo.AddTeam("web")
			w.loop.Config.Reviewers = c.configured
			w.sync()
			same(t, "for a draft", w.onlyPull().Reviewers, []string{})
			w.commit(green).finish().sync()
			same(t, "when ready", w.onlyPull().Reviewers, c.want)

			must(w.maintainer.Review(2, "APPROVE", ""))
			must(w.repo.As("reviewer").Review(2, "APPROVE", ""))
			left := w.onlyPull().Reviewers
			w.view = github.View{}
			w.sync()
			same(t, "after their reviews", w.onlyPull().Reviewers, left)
		})
	}
}

func TestTemplateIsFollowedAndTicksSurvive(t *testing.T) {
	for _, path := range []string{".github/PULL_REQUEST_TEMPLATE.md", "pull_request_template.txt", "docs/Pull_Request_Template.MD"} {
		t.Run(path, func(t *testing.T) {
			w := newWorld(t)
			must(w.maintainer.Push("develop", "template", map[string]string{path: "## Summary\n<!-- advice -->\n## Testing\n- [ ] By hand\n"}))
			w.planned().commit(green).sync()
			body := strings.NewReplacer("[ ]", "[x]", "**Checked", "I tried it too.\r\n**Checked").Replace(w.onlyPull().Body)
			do(w.maintainer.EditIssue(2, "My title", body))
			w.commit(green).finish().sync()
			w.forget()
			summary, testing, _ := strings.Cut(w.onlyPull().Body, "## Testing")
			contains(t, summary, "## Summary", "Closes #1.")
			contains(t, testing, "I tried it too.", "at "+w.loop.Head[:7], "- [x] By hand", "2 commits")
			same(t, "advice, and verdicts", []int{strings.Count(summary, "advice"), strings.Count(summary+testing, "**Checked")}, []int{0, 1})
		})
	}
}

func TestOnlyAPullRequestIntoTheDefaultBranchCloses(t *testing.T) {
	w := newWorld(t).planned()
	must(w.maintainer.Push("feat/機能#12", "begin", map[string]string{"a": "a"}))
	w.loop.Base = "feat/機能#12"
	w.commit(green).commit(green).finish().sync()
	w.forget()
	same(t, "base, and closing", []any{w.onlyPull().Base, strings.Contains(w.onlyPull().Body, "Closes")}, []any{w.loop.Base, false})
}

func TestCommitsAfterARewriteGetCheckRuns(t *testing.T) {
	w := newWorld(t).planned().commit(green)
	w.sync()
	theirs := must(w.maintainer.Push(branch, "instead", map[string]string{"a": "a"}))
	w.apply(loop.BranchMoved{To: theirs, Rewrite: &loop.Rewrite{}}).answer("1").commit(green).sync()
	same(t, "check runs", len(w.repo.CheckRuns(w.loop.Head)), 1)
}

func TestAnEndedLoopIsTidiedAway(t *testing.T) {
	const shots = "ralphbot-screenshots/loop-1"
	merge := func(w *world) { do(w.maintainer.Merge(2)) }
	for name, c := range map[string]struct {
		ending               loop.Ending
		then                 func(*world)
		label, branch, shots bool
	}{
		"merged": {ending: loop.Merged, then: merge, shots: true},
		"closed": {ending: loop.Abandoned, then: func(w *world) { do(w.maintainer.Close(2)) }, branch: true},
		"pushed to after the merge": {ending: loop.Merged, branch: true, shots: true, then: func(w *world) {
			merge(w)
			must(w.maintainer.Push(branch, "late", map[string]string{"a": "a"}))
		}},
		"labelled again": {ending: loop.Abandoned, label: true, branch: true, then: func(w *world) {
			do(w.maintainer.Close(2))
			do(w.maintainer.Unlabel(1, "Ralph"))
			do(w.maintainer.Label(1, "Ralph"))
		}},
		"refused": {ending: loop.Merged, label: true, branch: true, shots: true, then: func(w *world) {
			merge(w)
			w.server.Fail(hub.Fault{Method: "DELETE", Status: http.StatusForbidden, Times: -1})
		}},
		"unreachable": {ending: loop.Unreachable, then: merge, label: true, branch: true, shots: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).readyPull()
			do(w.maintainer.Label(1, "Ralph"))
			commit := must(w.maintainer.Push(shots, "Screenshots", map[string]string{"a.png": "a"}))
			w.apply(loop.ScreenshotsShown{Branch: shots, Commit: commit}, loop.Ended{Ending: c.ending})
			w.loop.UpdatedAt = time.Now()
			c.then(w)
			same(t, "made requests", len(w.sync()) > 0, c.ending != loop.Unreachable)
			left := []bool{len(w.repo.Issue(1).Labels) > 0, w.repo.Head(branch) != "", w.repo.Head(shots) != ""}
			same(t, "label, branch and screenshots", left, []bool{c.label, c.branch, c.shots})
			same(t, "a second sync", w.sync(), nil)
		})
	}
}
