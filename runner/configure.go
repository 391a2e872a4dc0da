package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/memory"
	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/internal/plan"
	"github.com/ralphbot/ralphbot/internal/recipe"
	"github.com/ralphbot/ralphbot/runner/internal/prompt"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// configure pins the config and the base, and takes a plan that came with the request.
func (l *lease) configure(ctx context.Context, step *record.Step) error {
	start, err := l.origin.Start(ctx)
	if mistake, is := errors.AsType[origin.Mistake](err); is {
		return record.Obstacle{Cause: questions.ByConfig, Title: "the task file or the config has a mistake.", Quote: mistake.Error()}
	}
	if err != nil {
		return fmt.Errorf("reading the repository: %w", err)
	}
	pinned, err := l.pin(ctx, step, start)
	if err != nil {
		return err
	}
	if err := l.putMemory(ctx, step, pinned.BaseCommit); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(start.Images)) {
		stored := "images/" + record.SafeName(name)
		step.Put(stored, start.Images[name])
		pinned.Images = append(pinned.Images, stored)
	}
	if start.Request != nil {
		pinned.Config.Push = config.PushEach // a branch in the checkout starts no CI
		if err := putNotes(ctx, step, *start.Request); err != nil {
			return err
		}
		return step.Record(ctx, pinned, start.Request.Revised)
	}
	planned, err := planFromIssue(step.Loop, start.Related.References)
	if err != nil {
		return err
	}
	return step.Record(ctx, append([]loop.Event{pinned}, planned...)...)
}

// pin reads the config, fetches the base unless the loop has commits on it already, and detects what the config leaves out.
func (l *lease) pin(ctx context.Context, step *record.Step, start origin.Start) (loop.Configured, error) {
	c, err := config.Load(start.Config...)
	if err != nil {
		return loop.Configured{}, record.Obstacle{Cause: questions.ByConfig, Title: "the config has a mistake.", Quote: err.Error()}
	}
	builders, err := l.runner.agents.ForRole(c, roles.Builder, c.Model.Build, step.Loop.Issue.Agent)
	if err != nil {
		return loop.Configured{}, err
	}
	pinned := loop.Configured{
		Config: c, Agent: builders[0].Name, Base: start.Base, BaseCommit: step.Loop.BaseCommit, Branch: start.Branch,
		Ceilings: l.ceilings, Remarks: start.Remarks, Related: start.Related, Exposure: start.Exposure,
		MayPushWorkflows: start.MayPushWorkflows,
	}
	switch {
	case step.Loop.Adopted() && pinned.BaseCommit == "":
		pinned.BaseCommit, err = l.branch.FetchAdopted(ctx, step)
	case !step.Loop.Adopted() && !step.Loop.Branched():
		pinned.BaseCommit, err = l.branch.FetchBase(ctx, step, start)
	}
	if err != nil {
		return pinned, err
	}
	pinned.Unchecked, err = l.workspace.Clone.Fetch(ctx, pinned.BaseCommit)
	if err != nil {
		return pinned, fmt.Errorf("fetching the submodules and the files in Git LFS: %w", err)
	}
	repaired := func(digest string) (*config.Recipe, error) {
		if own := step.Loop.Repair; own.Of == digest {
			return own.Recipe, nil
		}
		return l.store.KeptRecipe(ctx, digest)
	}
	pinned, err = workspace.Detection{
		Mirror: l.branch.Mirror, Commit: cmp.Or(step.Loop.SnapshotCommit, pinned.BaseCommit), NoSetup: step.Loop.NoSetup, Repaired: repaired,
	}.Complete(ctx, pinned)
	if pinned.KeptRecipe != nil {
		step.Put(record.Recipe, recipe.YAML(pinned.Config.Recipe(), nil))
	}
	return pinned, err
}

// putMemory stores what the repository remembers and still applies on the base.
func (l *lease) putMemory(ctx context.Context, step *record.Step, base string) error {
	facts, err := l.store.UseFacts(ctx, func(all []memory.Fact) ([]memory.Fact, error) {
		files, err := l.branch.Mirror.Files(ctx, base)
		if err != nil {
			return nil, err
		}
		return memory.Applicable(all, func(path string) bool { return files.Entry(path).Blob != "" }), nil
	})
	if len(facts) > 0 {
		step.Put(record.Memory, []byte(prompt.Facts(facts)))
	}
	return err
}

// putNotes stores the files that came with a project's task file.
func putNotes(ctx context.Context, step *record.Step, request origin.Request) error {
	step.Put(record.Instructions, []byte(request.Instructions))
	for name, data := range request.Notes {
		stored, err := step.File(ctx, name)
		if err != nil {
			return err
		}
		if name != prompt.Learning || stored == nil { // agents have added to that one
			step.Put(name, data)
		}
	}
	return nil
}

// planFromIssue returns the event for a plan that the issue's own text holds, which needs no model call.
func planFromIssue(l loop.Loop, references []loop.Reference) ([]loop.Event, error) {
	if (len(l.Tasks) > 0 && !l.Replanning) || l.UsePlanner || l.Adopted() {
		return nil, nil
	}
	tasks, err := plan.FromIssue(l.Issue.Body)
	if err != nil {
		return nil, record.Obstacle{
			Cause: questions.ByPlan, Title: "the plan in this issue cannot be used.", Quote: err.Error(),
			Detail: "On a retry, the planner will write a plan from the issue's text.",
		}
	}
	if len(tasks) == 0 {
		return nil, nil
	}
	for i, task := range tasks {
		// A box that holds only "#3" would name its commit so.
		if at := slices.IndexFunc(references, func(r loop.Reference) bool { return task.Title == fmt.Sprintf("#%d", r.Number) }); at >= 0 {
			tasks[i].Title = references[at].Title
			tasks[i].Description = strings.TrimSpace("Do what issue " + task.Title + " asks. Its text comes with the request.\n\n" + task.Description)
		}
	}
	known := func(task plan.Task) bool {
		return slices.ContainsFunc(l.Tasks, func(t loop.Task) bool { return t.Title == task.Title })
	}
	return []loop.Event{loop.Planned{Tasks: slices.DeleteFunc(tasks, known), FromIssue: true}}, nil
}
