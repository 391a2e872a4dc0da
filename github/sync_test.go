package github_test

import (
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

const (
	working = "**Working: 0 of 2 tasks done.** Nothing needed from you."
	ready   = "**Ready for review: #2.** 2 of 2 tasks done."
	asked   = "@maintainer **DECIDE: Archived orders?**"
	goingOn = "Going with **1: Leave them out**. Resuming."
)

func TestSyncFollowsALoopToItsMerge(t *testing.T) {
	w := newWorld(t).planned()
	w.sync()
	same(t, "comments", w.said(), []string{working})
	same(t, "pull requests before a push", len(w.repo.Pulls()), 0)

	w.commit(green).sync()
	pull := w.onlyPull()
	same(t, "draft", []any{pull.Draft, pull.Title, pull.Base, pull.URL}, []any{true, "Export orders", "develop", w.view.PullURL})
	contains(t, pull.Body, "Part of #1.")

	w.ask("Archived orders?").sync()
	contains(t, w.said()[0], "**Waiting for you:** [Archived orders?]("+w.repo.Comments(1)[1].URL+")")
	w.answer("7").answer("1").commit(verdicts.Verdict{}).finish().sync()
	same(t, "comments", w.said(), []string{ready, asked, "Still waiting: did you mean **1** or **2**?", goingOn})
	same(t, "draft", w.onlyPull().Draft, false)
	contains(t, w.onlyPull().Body, "Closes #1.", "**Leave them out**")
	for i, want := range []string{"success", "neutral"} {
		runs := w.repo.CheckRuns(w.loop.Commits[i].ID)
		same(t, "check run", []any{len(runs), runs[0].Name, runs[0].Status, runs[0].Conclusion}, []any{1, "ralphbot", "completed", want})
	}

	w.apply(loop.Stopped{By: hub.Maintainer}).sync()
	contains(t, w.onlyPull().Body, "Closes #1.")
	do(w.maintainer.Merge(2))
	w.view = github.View{}
	w.apply(loop.Ended{Ending: loop.Merged}).sync()
	same(t, "status", w.said()[0], "**Merged: #2.** 2 of 2 tasks done.")
	same(t, "merged", w.onlyPull().Merged, true)
}

func TestSyncCostsFewRequests(t *testing.T) {
	w := newWorld(t).planned().commit(green)
	w.sync()
	same(t, "with no change", w.sync(), nil)
	same(t, "with only a new time", w.start().sync(), []string{"GET"})
	same(t, "with a new cost", w.apply(loop.Interrupted{}, loop.Spent{Usage: metering.Usage{Requests: 1, CostUSD: 1}}).sync(), []string{"PATCH"})
	same(t, "with a new commit", w.commit(green).sync(), []string{"GET", "PATCH", "PATCH", "GET", "POST"})
}

func TestQuestionsAndAcknowledgementsKeepTheirOrder(t *testing.T) {
	w := newWorld(t).planned().ask("Archived orders?").answer("1").ask("Drafts?").answer("2")
	w.sync()
	same(t, "comments", w.said(), []string{asked, goingOn, "@maintainer **DECIDE: Drafts?**", "Going with **2: Include them**. Resuming.", working})
}

func TestLostViewIsFoundAgainBehindAnOutsidersCopy(t *testing.T) {
	w := newWorld(t).planned()
	w.sync()
	first := w.repo.Comments(1)[0]
	do(w.maintainer.DeleteComment(first.ID))
	for range 132 {
		must(w.outsider.Comment(1, first.Body))
	}
	w.commit(green).sync()
	same(t, "the status, posted again", w.repo.Comments(1)[132].ID, w.view.StatusID)
	must(w.outsider.Comment(1, first.Body))
	w.ask("Archived orders?").answer("1").sync()

	w.view = github.View{}
	w.syncWithoutWrites()
	w.view = github.View{}
	w.commit(green).finish().sync()
	same(t, "comments", w.said(), []string{"**Ready for review: #2.** 2 of 2 tasks done.", asked, goingOn})
	same(t, "the outsider's copy", w.repo.Comments(1)[133].Body, first.Body)
	same(t, "check runs", len(w.repo.CheckRuns(w.loop.Commits[0].ID)), 1)
	w.onlyPull()
}

func TestStaleViewCannotHideAWrongStatus(t *testing.T) {
	w := newWorld(t).planned()
	w.sync()
	stale := w.view
	w.apply(loop.Stopped{By: hub.Maintainer}).sync()
	w.view = stale
	w.apply(loop.Resumed{}).sync()
	same(t, "comments", w.said(), []string{working})
}

func TestAnotherLoopOnTheIssueHasItsOwnCommentsAndPullRequest(t *testing.T) {
	w := newWorld(t).planned().commit(green)
	w.sync()
	do(w.maintainer.Close(2))
	w.loop.ID = "loop-2"
	w.view = github.View{}
	w.sync()
	same(t, "comments and pull request", []int{len(w.said()), w.view.PullNumber}, []int{2, 3})
}

func TestAWriteWhoseAnswerIsLostHappensOnce(t *testing.T) {
	for name, fault := range map[string]hub.Fault{
		"question":        {Method: "POST", Path: "/comments$", Body: "DECIDE"},
		"acknowledgement": {Method: "POST", Path: "/comments$", Body: "Going with"},
		"status":          {Method: "POST", Path: "/comments$", Body: "Ready for review"},
		"pull request":    {Method: "POST", Path: "/pulls$"},
		"ready":           {Method: "POST", Path: "/graphql$"},
		"check run":       {Method: "POST", Path: "/check-runs$"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).planned().ask("Archived orders?").answer("1").commit(green).commit(green).finish()
			fault.After = true
			w.server.Fail(fault)
			if err := w.trySync(); err == nil || github.Gone(err) {
				t.Fatalf("got %v, want an error worth a retry", err)
			}
			w.sync()
			said := strings.Join(w.said(), "\n")
			same(t, "comments", len(w.said()), 3)
			contains(t, said, asked, goingOn, ready)
			same(t, "draft", w.onlyPull().Draft, false)
			for _, c := range w.loop.Commits {
				same(t, "check runs", len(w.repo.CheckRuns(c.ID)), 1)
			}
		})
	}
}

func TestPeoplesEditsToThePullRequestSurvive(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(body string) string
		begins string
	}{
		"around the markers": {func(b string) string { return "Above\r\n" + strings.ReplaceAll(b, "\n", "\r\n") + "\r\nBelow" }, "Above\r\n<!--"},
		"without markers":    {func(string) string { return "Below" }, "Below\n\n<!--"},
		"with one marker":    {func(b string) string { return b[:strings.Index(b, "\n")] + "Below" }, "Below\n\n<!--"},
		"near the limit":     {func(b string) string { return b[:strings.Index(b, "\n")] + "Below" + strings.Repeat("é", 65300) }, "Belowé"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).planned().commit(green)
			w.sync()
			do(w.maintainer.EditIssue(2, "My title", c.edit(w.onlyPull().Body)))
			w.view = github.View{}
			w.commit(green).finish().sync()
			pull := w.onlyPull()
			contains(t, pull.Body, "Below", "Closes #1.")
			same(t, "title and beginning", []string{pull.Title, pull.Body[:len(c.begins)]}, []string{"My title", c.begins})
			if strings.Contains(pull.Body, "Part of") || utf8.RuneCountInString(pull.Body) > 65536 {
				t.Errorf("old text is left, or the body is too long: %.500s", pull.Body)
			}
		})
	}
}

func TestPullRequestWithoutDrafts(t *testing.T) {
	w := newWorld(t).planned().commit(green)
	w.repo.RefuseDrafts()
	w.sync()
	same(t, "draft", w.onlyPull().Draft, false)
	w.commit(green).finish().sync()
	contains(t, w.onlyPull().Body, "Closes #1.")
}

func TestPullRequestFollowsARenamedBase(t *testing.T) {
	w := newWorld(t).planned().commit(green)
	w.loop.Base = "master"
	w.sync()
	same(t, "base", w.onlyPull().Base, "develop")
}

func TestPullRequestWaitsWhileTheBaseHasItsCommits(t *testing.T) {
	w := newWorld(t).planned().commit(green)
	must(w.repo.Git("update-ref", "refs/heads/develop", w.loop.Head))
	w.sync()
	same(t, "pull requests", len(w.repo.Pulls()), 0)
	w.commit(green).sync()
	w.onlyPull()
}

func TestOnlyAMaintainersPullRequestIsTakenOver(t *testing.T) {
	w := newWorld(t).planned().commit(green).commit(green).finish()
	theirs := must(w.outsider.OpenPull(branch, "Mine", "<!-- ralphbot:v1 loop-1 begin -->"))
	if err := w.trySync(); err == nil || w.view.PullNumber != 0 {
		t.Fatalf("got %v and pull request %d, want an error and none", err, w.view.PullNumber)
	}
	contains(t, w.said()[0], "has not accepted the pull request", branch)
	do(w.maintainer.Close(theirs))
	ours := must(w.maintainer.OpenPull(branch, "Ours", "Notes"))
	w.sync()
	same(t, "pull request", w.view.PullNumber, ours)
	contains(t, w.repo.Issue(ours).Body, "Notes", "Closes #1.")
}

func TestGraphQLErrorIsAnError(t *testing.T) {
	w := newWorld(t).planned().commit(green).commit(green).finish()
	app := w.behind(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/api/graphql" {
			_, _ = rw.Write([]byte(`{"errors": [{"type": "RATE_LIMITED", "message": "slow down"}]}`))
		}
		return r.URL.Path == "/api/graphql"
	})
	view, err := app.Sync(t.Context(), w.loop, github.View{})
	if _, limited := github.RetryAfter(err); !limited || view.PullNumber != 2 || view.ReadyAt != "" {
		t.Errorf("got %v and %+v, want a rate limit and a pull request that is not ready", err, view)
	}
}

func TestLoopWithoutCommitsOpensNoPullRequest(t *testing.T) {
	w := newWorld(t).planned()
	w.start().apply(loop.NeededNoChange{}).start().apply(loop.NeededNoChange{}).finish().sync()
	contains(t, w.said()[0], "@maintainer **Finished without a change**")
	same(t, "pull requests", len(w.repo.Pulls()), 0)
}
