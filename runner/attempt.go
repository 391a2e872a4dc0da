package runner

import (
	"context"

	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/runner/internal/attempt"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/verify"
)

// attempt gets the iteration's work: from an agent, or from the task's own commit if that is being carried to a newer base.
func (l *lease) attempt(ctx context.Context, step *record.Step, verifier *verify.Verifier, agent attempt.Choice, box *attempt.Sandbox) (attempt.Result, error) {
	head := step.Loop.Head
	if task, ok := step.Loop.Task(step.Iteration.TaskID); ok && step.Iteration.Role == roles.Builder {
		if step.Loop.Carries(task) {
			change, err := l.branch.Carry(ctx, step, task)
			if change != nil || err != nil {
				return attempt.Result{Change: change}, err
			}
		}
		start, err := l.branch.StartingPoint(ctx, step.Loop, task)
		if err != nil {
			return attempt.Result{}, err
		}
		head = start
	}
	r := l.runner
	a := attempt.Attempt{
		Step: step, Agent: agent, Head: head, OnlyPlans: l.onlyPlans, Agents: r.agents, Workspace: l.workspace, Mirror: l.branch.Mirror, Author: l.branch.Author,
		Verifier: verifier, Budget: l.budget, Redact: r.redactor.String, TempDir: r.options.Dir, LargeFiles: r.largeFiles,
		Repository: gateway.Repository{ID: step.Loop.Issue.RepoID, CopilotToken: l.copilotToken},
	}
	return a.Run(ctx, box)
}
