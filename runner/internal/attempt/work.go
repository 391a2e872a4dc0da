package attempt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/verify"
)

// readWork says what a builder's run comes to.
func (a *Attempt) readWork(ctx context.Context, run agentRun) (Result, error) {
	if u := run.unusable; u != nil {
		f := failures.Failure{Kind: failures.Unusable, Summary: "the working tree cannot be committed as it is, so its last changes are not saved.", Detail: u.Reason}
		if u.Broken {
			f.Summary = "the working tree cannot be committed, so its last changes were dropped."
			a.box.Close() // the next attempt starts from the last work that could be saved
		}
		return Result{Outcome: record.Failed(f)}, nil
	}
	change, failure, err := a.readChange(ctx, run)
	switch {
	case err != nil:
		return Result{}, err
	case failure != nil:
		return Result{Outcome: record.Failed(*failure)}, nil
	case len(change.Files) > 0 || change.Task.Merges != "":
		return Result{Change: &change}, nil
	case change.Patch != "":
		a.Step.Delete(record.UnfinishedName(change.Task.ID))
		handedOver := loop.NeededNoChange{Reason: "only a workflow has to change, and that is handed over as a patch", Patch: change.Patch}
		return Result{Outcome: record.Done("handed over as a patch", handedOver)}, nil
	}
	outcome, err := a.judgeSkip(ctx, change, run.claim)
	return Result{Outcome: outcome}, err
}

// readChange holds a builder's claim against its tree. COMPLETE counts for the one task only.
// A change without files comes back only for a merge, for a patch, or for a claim of SKIP that the task allows.
func (a *Attempt) readChange(ctx context.Context, run agentRun) (verify.Change, *failures.Failure, error) {
	task, _ := a.Step.Loop.Task(a.Step.Iteration.TaskID)
	omitted, err := a.findOmissions(ctx, run.tree, task)
	if err != nil {
		return verify.Change{}, nil, err
	}
	a.box.omitted = omitted
	change := verify.Change{Task: task, Account: run.Final, From: a.box.head, Restored: a.box.restored, LeftOut: a.box.leftOut()}
	fail := func(f failures.Failure) (verify.Change, *failures.Failure, error) {
		return change, new(change.LeftOut.AddTo(f)), nil
	}
	if omitted.overflowed() {
		// What was left out may hold a part of the work, so the rest is saved and not committed.
		return fail(failures.Failure{Kind: failures.Unusable, Summary: "the change is too large to commit. Its smaller files are saved."})
	}
	if run.claim.Kind == agent.None || (run.claim.TaskID != "" && run.claim.TaskID != task.ID) {
		return fail(failures.Failure{Kind: failures.NoClaim, Signature: run.tree, Summary: fmt.Sprintf("the agent stopped without a claim for %s.", task.ID)})
	}
	change.Tree, change.Files, err = a.withoutReserved(ctx, run.tree)
	if err == nil && len(change.Files) > 0 { // a formatter's edits alone are no work
		err = a.applyFixes(ctx, &change)
	}
	var refusal *failures.Failure
	if err == nil {
		refusal, err = a.handOverWorkflows(ctx, &change)
	}
	if refusal != nil {
		return fail(*refusal)
	}
	maySkip := run.claim.Kind == agent.Skip && run.claim.Text != "" && task.MaySkip()
	if err != nil || len(change.Files) > 0 || task.Merges != "" || change.Patch != "" || maySkip {
		return change, nil, err
	}
	return fail(failures.Failure{
		Kind: failures.NoChange, Summary: "nothing was changed.",
		Detail: "No change is not done. If the task needs none, claim SKIP and give the reason. Ignored files and ralphbot's own files in .agent/ do not count as changes.",
	})
}

func (a *Attempt) judgeSkip(ctx context.Context, change verify.Change, claim agent.Claim) (record.Outcome, error) {
	result, err := a.Verifier.Skip(ctx, change)
	if err != nil {
		return record.Outcome{}, err
	}
	if !result.Green() {
		return result.Rejection(), nil
	}
	reason := clip.Line(claim.Text, 500)
	for _, remark := range a.box.omitted.remarks() {
		reason += " (" + remark.Text + ")"
	}
	a.Step.Delete(record.UnfinishedName(change.Task.ID))
	outcome := record.Done("skipped: "+reason, loop.NeededNoChange{Reason: reason})
	outcome.Verdict = result.Verdict
	return outcome, nil
}

// withoutReserved takes what happened to ralphbot's own files and the task file out of a tree,
// and returns how the rest differs from the head.
func (a *Attempt) withoutReserved(ctx context.Context, tree string) (string, []repo.Change, error) {
	all, err := a.Mirror.Changes(ctx, a.box.head, tree)
	if err != nil {
		return "", nil, err
	}
	var changes []repo.Change
	var restore []repo.Entry
	for _, change := range all {
		if a.reserved(change.Path()) {
			restore = append(restore, change.Old)
		} else {
			changes = append(changes, change)
		}
	}
	if len(restore) > 0 {
		tree, err = a.Mirror.Edit(ctx, tree, restore)
	}
	return tree, changes, err
}

// applyFixes runs the config's fix commands, or else gofmt, on the agent's work, and takes the
// tree again. One that fails is left for the checks to report.
func (a *Attempt) applyFixes(ctx context.Context, change *verify.Change) error {
	commands := a.Step.Loop.Config.Fix
	if commands == nil {
		commands = gofmt(change.Files)
	}
	if len(commands) == 0 {
		return nil
	}
	if err := a.box.Shell(a.Step).Fix(ctx, commands); err != nil {
		return err
	}
	tree, err := a.saveWork(ctx)
	if errors.As(err, new(*repo.Unusable)) {
		return nil
	}
	if err != nil {
		return err
	}
	omitted, err := a.findOmissions(ctx, tree, change.Task)
	if err != nil || omitted.overflowed() {
		return err
	}
	change.Tree, change.Files, err = a.withoutReserved(ctx, tree)
	return err
}

var notOwnSource = regexp.MustCompile(`(^|/)(testdata|vendor)/`)

// gofmt returns the command that formats the Go files of a change, if it has any.
func gofmt(changes []repo.Change) []string {
	var files []string
	for _, c := range changes {
		if strings.HasPrefix(c.New.Mode, "100") && strings.HasSuffix(c.Path(), ".go") && !notOwnSource.MatchString(c.Path()) {
			files = append(files, "./"+c.Path())
		}
	}
	if len(files) == 0 {
		return nil
	}
	return []string{"gofmt -w " + shellescape.QuoteCommand(files)}
}
