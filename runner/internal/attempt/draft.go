package attempt

import (
	"context"
	"errors"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// A planner that finds one small task may build it in the same conversation. Its work is stored as the task's
// unfinished work, with its final message. The task's first attempt then runs no agent, and goes on from there as any other does.

// mayDraft reports whether this attempt's agent is such a planner.
func (a *Attempt) mayDraft() bool {
	return a.Step.Iteration.Role == roles.Planner && !a.OnlyPlans && loop.PlannerMayBuild(a.Step.Loop)
}

// keepDraft stores the work of a planner that has claimed its only task.
func (a *Attempt) keepDraft(ctx context.Context, run agentRun, planned loop.Planned) error {
	if !a.mayDraft() || len(planned.Tasks) != 1 || run.claim.Kind != agent.Done || run.claim.TaskID != loop.FirstTask {
		return nil
	}
	a.box.task = loop.FirstTask
	_, err := a.saveWork(ctx)
	if errors.As(err, new(*repo.Unusable)) {
		a.box.Close() // a builder starts afresh
		return nil
	}
	a.Step.Put(record.Draft, []byte(clip.Text(run.Final, 16<<10)))
	return err
}

// takeDraft returns the planner's run in place of a builder's, once.
func (a *Attempt) takeDraft(ctx context.Context) (run agentRun, found bool, err error) {
	if a.box.task != loop.FirstTask || a.Step.Iteration.Attempt != 1 {
		return run, false, nil
	}
	final, err := a.Step.File(ctx, record.Draft)
	if err != nil || len(final) == 0 {
		return run, false, err
	}
	a.Step.Delete(record.Draft)
	run.Final = string(final)
	run.claim = agent.Claim{Kind: agent.Done, TaskID: loop.FirstTask}
	run.tree, err = a.saveWork(ctx)
	if errors.As(err, &run.unusable) {
		err = nil
	}
	return run, true, err
}
