package loop

import (
	"slices"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
)

const (
	// maxRounds bounds how often the final checks, or the reviewer, send the loop back to work.
	maxRounds = 3
	// maxAttemptsOutsideTasks bounds the attempts at a plan, a review or a recipe.
	maxAttemptsOutsideTasks = 3
)

// settle runs after every change. It turns whatever blocks the next iteration into a question or a
// pause, and records when the first open question is shown.
func settle(l *Loop, at time.Time) {
	l.Recent = slices.DeleteFunc(l.Recent, func(t time.Time) bool { return at.Sub(t) >= time.Hour })
	if l.NoChecks == questions.AddChecks && l.planned() && len(l.Tasks) > 0 && !l.hasTaskThat(AddsChecks) {
		addTasks(l, AddsChecks, addChecksTask())
	}
	if _, followUp := l.Unplanned(); followUp || l.Final == nil || !l.planned() {
		l.withdrawIf(questions.Question.ApprovesPush) // there is more to do first
	}
	if l.Repair.Stage == RepairDue && l.Config != nil && len(l.Running) == 0 && l.Repair.Used() >= maxAttemptsOutsideTasks {
		giveUpRepair(l)
	}
	askAboutRemoved(l)
	for len(l.Running) > 0 {
		// A stuck task is asked about at once, so that the others go on. Questions about the whole
		// loop's limits wait until no iteration runs.
		action, ok := nextIteration(*l)
		if !ok || !l.task(action.TaskID).stuck(l.Config.Limits.AttemptsPerTask) {
			break
		}
		l.ask(stuckQuestion(*l.task(action.TaskID)))
	}
	for len(l.Running) == 0 {
		action := Next(*l)
		if action.Kind == Push && needsPushApproval(*l) {
			l.ask(pushQuestion(*l))
		}
		if action.Kind != Iterate {
			break
		}
		q, blocked := blockingQuestion(l, action)
		if !blocked {
			if atHourlyLimit(*l) {
				l.Pause = Pause{Until: l.Recent[len(l.Recent)-l.Config.Limits.IterationsPerHour].Add(time.Hour), Reason: "hourly iteration limit"}
			}
			break
		}
		l.ask(q)
	}
	if q := l.firstOpen(); q != nil && q.AskedAt.IsZero() {
		q.AskedAt = at
	}
}

// blockingQuestion returns the question that must be answered before the action.
func blockingQuestion(l *Loop, action Action) (questions.Question, bool) {
	effort := *effortOf(l, action.Role, action.TaskID)
	t := l.task(action.TaskID)
	switch {
	case action.Role == roles.Builder && needsApproval(*l):
		return approvalQuestion(*l), true
	case action.Role == roles.Builder && t.stuck(l.Config.Limits.AttemptsPerTask):
		return stuckQuestion(*t), true
	case action.Role != roles.Builder && t == nil && effort.Used() >= maxAttemptsOutsideTasks:
		return planOrReviewQuestion(action.Role, effort), true
	case refundedTooOften(*l):
		return refundsQuestion(*l), true
	case l.countedIterations() >= iterationLimit(*l):
		return iterationsQuestion(*l), true
	case l.Usage.CostUSD >= l.Budget():
		return budgetQuestion(*l), true
	case outOfTime(*l):
		return timeQuestion(*l), true
	}
	return questions.Question{}, false
}
