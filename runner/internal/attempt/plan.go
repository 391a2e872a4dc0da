package attempt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/plan"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/message"
	"github.com/ralphbot/ralphbot/runner/internal/prompt"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// readTasks returns the tasks that the agent wrote, or why they cannot be used.
func (a *Attempt) readTasks(ctx context.Context, mayBeEmpty bool) ([]plan.Task, *failures.Failure, error) {
	data, err := a.box.ReadNote(ctx, prompt.Tasks, plan.MaxSize)
	if err != nil && !errors.Is(err, sandbox.ErrTooLarge) {
		return nil, nil, fmt.Errorf("reading the plan: %w", err)
	}
	var tasks []plan.Task
	if err == nil && (!mayBeEmpty || string(bytes.Join(bytes.Fields(data), nil)) != "[]") {
		tasks, err = plan.Parse(data)
	}
	if err != nil {
		return nil, &failures.Failure{Kind: failures.BadPlan, Summary: "`.agent/tasks.json` is not a usable plan.", Detail: clip.Text(err.Error(), 2000)}, nil
	}
	for i := range tasks {
		tasks[i].Passes = false
		tasks[i].Optional = false // an agent cannot excuse a task
	}
	return tasks, nil, nil
}

// readPlan reads the planner's plan, or the parts of a task that it split.
func (a *Attempt) readPlan(ctx context.Context, t agentRun) (record.Outcome, error) {
	if f, waiting := a.Step.Loop.Unplanned(); waiting && a.Step.Iteration.TaskID == "" {
		return a.readFollowUp(ctx, t, f)
	}
	brief, err := a.readBrief(ctx)
	if err != nil {
		return record.Outcome{}, err
	}
	answers := brief.Answer != "" && brief.Answer != a.Step.Loop.Brief.Answer
	tasks, failure, err := a.readTasks(ctx, answers || a.Step.Loop.Replanning && len(a.Step.Loop.Tasks) > 0)
	if err != nil {
		return record.Outcome{}, err
	}
	if said := message.WithoutClaims(t.Final); failure != nil && said != "" {
		failure.Detail += "\n\nThe planner said: " + clip.Text(said, 2000)
	}
	splitting := a.Step.Iteration.TaskID
	if failure == nil && splitting != "" && !a.splits(tasks) {
		failure = &failures.Failure{Kind: failures.BadPlan, Summary: "the task was not split into smaller ones."}
	}
	if failure != nil {
		return record.Failed(*failure), nil
	}
	planned := loop.Planned{Tasks: slices.DeleteFunc(tasks, a.copied)}
	if splitting != "" {
		a.Step.Delete(record.UnfinishedName(splitting))
	} else {
		planned.Brief = brief
		if err := cmp.Or(a.keepNotes(ctx, prompt.PRD, prompt.Summary, prompt.Scenarios), a.keepDraft(ctx, t, planned)); err != nil {
			return record.Outcome{}, err
		}
	}
	return record.Done(fmt.Sprintf("planned; tasks: %d", len(tasks)), planned), nil
}

// splits reports whether the tasks are new and several, and not the whole plan written again.
func (a *Attempt) splits(tasks []plan.Task) bool {
	return len(tasks) > 1 && !slices.ContainsFunc(tasks, a.inPlan)
}

func (a *Attempt) inPlan(task plan.Task) bool {
	return slices.ContainsFunc(a.Step.Loop.Tasks, func(t loop.Task) bool { return t.Title == task.Title })
}

// copied reports whether the planner has only written an existing task again. New work may have an old title.
func (a *Attempt) copied(task plan.Task) bool {
	return slices.ContainsFunc(a.Step.Loop.Tasks, func(t loop.Task) bool { return t.Title == task.Title && t.Description == task.Description })
}

// readBrief returns what can be read of the planner's brief: a plan is good without one.
func (a *Attempt) readBrief(ctx context.Context) (loop.Brief, error) {
	var brief loop.Brief
	data, err := a.box.ReadNote(ctx, prompt.Brief, 16<<10)
	if err != nil && !errors.Is(err, sandbox.ErrTooLarge) {
		return brief, fmt.Errorf("reading the brief: %w", err)
	}
	_ = json.Unmarshal([]byte(a.Redact(string(data))), &brief)
	return brief, nil
}

// readReview reads the tasks that the reviewer added, or its approval.
func (a *Attempt) readReview(ctx context.Context, t agentRun) (record.Outcome, error) {
	reviewed := loop.Reviewed{Notes: clip.Text(message.WithoutClaims(t.Final), 2000)}
	tasks, failure, err := a.readTasks(ctx, true)
	if err != nil {
		return record.Outcome{}, err
	}
	if failure != nil {
		return record.Failed(*failure), nil
	}
	for i, task := range tasks {
		if i >= len(a.Step.Loop.Tasks) || !a.inPlan(task) {
			reviewed.Tasks = append(reviewed.Tasks, task)
		}
	}
	switch {
	case len(reviewed.Tasks) > 0:
		return record.Done(fmt.Sprintf("not approved; tasks added: %d", len(reviewed.Tasks)), reviewed), nil
	case t.claim.Kind == agent.Complete:
		reviewed.Description, err = a.readDescription(ctx)
		return record.Done("approved", reviewed), err
	}
	return record.Failed(failures.Failure{Kind: failures.NoClaim, Summary: "the reviewer neither approved nor added a task.", Detail: reviewed.Notes}), nil
}

// readDescription returns the pull request's text, or the zero value: an approval is good without one.
func (a *Attempt) readDescription(ctx context.Context) (loop.Description, error) {
	data, err := a.box.ReadNote(ctx, prompt.PullRequest, 16<<10)
	if err != nil && !errors.Is(err, sandbox.ErrTooLarge) {
		return loop.Description{}, fmt.Errorf("reading the description: %w", err)
	}
	title, body, _ := strings.Cut(strings.TrimLeft(a.Redact(clip.Plain(string(data))), "\ufeff# \t\r\n"), "\n")
	return loop.Description{Title: strings.TrimSpace(title), Body: strings.TrimSpace(body)}, nil
}
