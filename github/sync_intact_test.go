package github_test

import (
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/internal/plan"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

// later has the next sync come with an intact view, and long after the last.
func (w *world) later() *world {
	w.view.Intact = true
	w.view.ProgressAt = time.Time{}
	return w
}

// longer gives a planned loop seven tasks in all.
func (w *world) longer() *world {
	for _, id := range []string{"c", "d", "e", "f", "g"} {
		w.loop.Tasks = append(w.loop.Tasks, loop.Task{Task: plan.Task{ID: id, Title: "Add " + id}})
	}
	return w
}

func TestAnIntactViewCostsTwoRequestsForEachTask(t *testing.T) {
	w := newWorld(t).planned().longer().commit(green).commit(green)
	w.sync()
	same(t, "with only a new time", w.start().apply(loop.Interrupted{}).later().sync(), nil)
	same(t, "the third commit", w.commit(green).later().sync(), []string{"PATCH", "POST"})
	contains(t, w.onlyPull().Body, "2 of 7")
	same(t, "the fourth", w.commit(green).later().sync(), []string{"PATCH", "POST"})

	w.commit(green).ask("Archived orders?").later().sync()
	contains(t, w.onlyPull().Body, "5 of 7")
	w.answer("1").commit(green)
	w.loop.UpdatedAt = w.loop.UpdatedAt.Add(time.Hour)
	w.later().sync()
	contains(t, w.onlyPull().Body, "6 of 7")
}

func TestProgressWaitsAMomentAndAQuestionDoesNot(t *testing.T) {
	w := newWorld(t).planned().longer().commit(green)
	w.sync()
	w.apply(loop.Spent{Usage: metering.Usage{Requests: 1, CostUSD: 1}})
	w.view.Intact = true
	same(t, "with only a new cost", w.sync(), nil)
	same(t, "with that cost, much later", w.later().sync(), []string{"PATCH"})
	w.commit(green)
	w.view.Intact = true
	w.view.ProgressAt = time.Now()
	if _, waits := github.RetryAfter(w.trySync()); !waits {
		t.Error("the status was edited again at once")
	}
	w.view.Intact = true
	w.view.ProgressAt = time.Now()
	w.ask("Archived orders?").sync()
	contains(t, w.said()[0], "**Waiting for you:**")
}

func TestAnIntactViewRemembersALostAnswer(t *testing.T) {
	w := newWorld(t).planned().commit(green).commit(green)
	w.server.Fail(hub.Fault{Method: "POST", Path: "/check-runs$", After: true})
	if w.later().trySync() == nil {
		t.Fatal("the fault did not strike")
	}
	w.later().sync()
	for _, c := range w.loop.Commits {
		same(t, "check runs", len(w.repo.CheckRuns(c.ID)), 1)
	}
}

func TestALockedIssueIsTriedAgainOnlyWhileItsLoopIsLive(t *testing.T) {
	for _, end := range []loop.Event{loop.Ended{Ending: loop.Abandoned}, loop.Stopped{By: hub.Maintainer}} {
		t.Run(end.Kind(), func(t *testing.T) {
			w := newWorld(t).planned().ask("Archived orders?")
			w.server.Fail(hub.Fault{Method: "POST", Path: "/comments$", Times: -1, Status: 403, Message: "Unable to create comment because issue is locked."})
			if w.trySync() == nil {
				t.Error("a question was given up")
			}
			w.apply(end).sync()
		})
	}
}
