// Package verify decides whether a change may be committed: guards, then checks, then proof.
//
// A Change is what an agent claims does a task. Verifier.Change has the guards inspect its diff,
// makes its commit on the host, and runs the checks on that commit in a fresh sandbox. Prove runs its
// new tests without it, and Confirm holds the passes against earlier runs. A Result is green only
// for exactly the tree of its commit. Base and Final judge the two ends of a loop.
//
// Start reading at Verifier.Change. A new guard goes into the package guard, and needs nothing here.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/judge"
	"github.com/ralphbot/ralphbot/runner/internal/message"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// A Verifier judges trees for one step. It remembers the latest results, so that the
// tree that an agent's stop hook has had judged is not judged again.
type Verifier struct {
	Step      *record.Step
	Workspace *workspace.Workspace
	Mirror    *repo.Mirror
	Author    origin.Author
	// Secrets are values that no commit may hold.
	Secrets []string

	runs []checkRun
}

// A Change is the work that is claimed to do a task.
type Change struct {
	Task loop.Task
	// Account is the agent's final message, from which the commit's is made.
	Account string
	// Files lead from the commit From, which the agent was given, to Tree.
	From, Tree string
	Files      []repo.Change
	// Restored means that earlier work was laid on From, and may have left conflict markers.
	Restored bool
	// CarriedFrom is the commit on an older base whose change this is, if no agent has edited it since.
	CarriedFrom string
	LeftOut     LeftOut
	// Patch is the agent's change to workflows, which Tree does not hold.
	Patch string
}

// LeftOut tells of what an agent changed and its Change does not hold.
type LeftOut struct {
	// Advice is for the agent, and Remarks are for the maintainer.
	Advice  string
	Remarks []verdicts.Remark
}

// AddTo returns a failure that also tells of what was left out, which may be its cause.
func (o LeftOut) AddTo(f failures.Failure) failures.Failure {
	if o.Advice != "" {
		f.Detail = strings.TrimSpace(f.Detail + "\n\n" + o.Advice)
	}
	return f
}

// A Result is what the guards and the checks made of a change.
type Result struct {
	// Failure is why the attempt does not count.
	Failure *failures.Failure
	Verdict verdicts.Verdict
	// Commit is the one that was checked. It is empty if the guards stopped the change.
	Commit origin.Commit
	ID     string

	// change has been moved onto the commit's parent.
	change Change
	checks []config.Check
	// detected is the config with the checks that the change has brought, if it brings the first.
	detected *loop.Configured
	// tests are the test files that the change adds or edits.
	tests   []string
	remarks []verdicts.Remark
	// editsWorkflow means that the guards have let such an edit through, to be approved before its push.
	editsWorkflow bool
}

// Green reports whether the change may be committed.
func (r Result) Green() bool { return r.Failure == nil }

// Outdated reports whether a green result has not met the checks that bind now: a commit that
// landed meanwhile may have passed one that was excused until then.
func (r Result) Outdated(l loop.Loop) bool {
	return r.Green() && r.detected == nil && !reflect.DeepEqual(r.checks, judge.ForTask(l, r.change.Task, workspace.Paths(r.change.Files)))
}

// Files returns the changes that the commit makes.
func (r Result) Files() []repo.Change { return r.change.Files }

// Committed is the event for a green result.
func (r Result) Committed() loop.Committed {
	subject, _, _ := strings.Cut(r.Commit.Message, "\n")
	commit := loop.Commit{
		ID: r.ID, Parent: r.Commit.Parents[0], TaskID: r.change.Task.ID, Subject: subject, Verdict: r.Verdict, CarriedFrom: r.change.CarriedFrom,
	}
	commit.EditsWorkflow = r.editsWorkflow
	commit.Verdict.Remarks = slices.Concat(r.change.LeftOut.Remarks, r.remarks)
	for _, warning := range message.Warnings(r.change.Account) {
		commit.Verdict.Remarks = append(commit.Verdict.Remarks, verdicts.Remark{Text: "The agent warns: " + warning})
	}
	return loop.Committed{Commit: commit, Detected: r.detected, Patch: r.change.Patch}
}

// Rejection is the outcome for a result that is not green.
func (r Result) Rejection() record.Outcome {
	o := record.Done("not done: "+r.Failure.Summary, loop.AttemptFailed{Failure: r.change.LeftOut.AddTo(*r.Failure), Verdict: r.Verdict})
	o.Verdict = r.Verdict
	return o
}

// Change judges a change as a commit on parent, which may be newer than what the agent was given.
// Between the guards and the checks, made is told the commit's id.
func (v *Verifier) Change(ctx context.Context, c Change, parent string, made func(commit string)) (Result, error) {
	r := Result{change: c}
	// A merge of the base starts from a commit with its conflicts, which is not its parent.
	overtaken := parent != c.From && c.Task.Merges == ""
	if overtaken {
		if err := v.replay(ctx, &r, parent); err != nil || !r.Green() {
			return r, err
		}
	}
	if err := v.inspect(ctx, &r, parent); err != nil || !r.Green() {
		return r, err
	}
	if err := v.commit(ctx, &r, parent); err != nil {
		return r, err
	}
	made(r.ID)
	err := v.check(ctx, &r)
	if overtaken && r.Failure != nil && r.Failure.Kind == failures.RedChecks {
		r.Failure.Detail += "\n\nThis was your change together with tasks that were committed while you worked. They are in `git log` now."
	}
	return r, err
}

// replay moves the change onto the commits that other tasks have made meanwhile.
func (v *Verifier) replay(ctx context.Context, r *Result, parent string) error {
	c := &r.change
	merged, conflicts, err := v.Mirror.Replay(ctx, c.From, c.Tree, parent)
	if err != nil {
		return fmt.Errorf("merging the change: %w", err)
	}
	if len(conflicts) > 0 {
		r.Failure = &failures.Failure{
			Kind: failures.Collided, Signature: parent, Summary: "it conflicts with a task that was committed first.",
			Detail: "Your work is laid on top of the new head, with conflict markers. Resolve them so that both changes hold.\n" +
				"A file that has none is binary, or one side deleted or moved it: see that your change to it is still there.\n" + listPaths(conflicts),
		}
		return nil
	}
	c.From = parent
	c.Tree = merged
	c.Files, err = v.Mirror.Changes(ctx, parent, merged)
	if err == nil && len(c.Files) == 0 {
		r.Failure = &failures.Failure{
			Kind: failures.NoChange, Signature: parent, Summary: "another task has made the same change.",
			Detail: "If that does this task too, claim SKIP and say so.",
		}
	}
	return err
}

// commit makes the change's commit, with its task ticked in the task file.
func (v *Verifier) commit(ctx context.Context, r *Result, parent string) error {
	c := r.change
	tree, err := v.withTick(ctx, c.Tree, c.Task)
	if err != nil {
		return err
	}
	r.Commit = origin.Commit{Tree: tree, Parents: []string{parent}, Message: message.ForCommit(v.Step.Loop.ID, c.Task, c.Account)}
	if c.Task.Merges != "" {
		r.Commit.Parents = append(r.Commit.Parents, c.Task.Merges)
	}
	r.Commit.Message += message.CoAuthor(v.Step.Loop.Issue, v.Author.Email)
	if v.Step.Loop.Config.SignOff {
		r.Commit.Message += fmt.Sprintf("Signed-off-by: %s <%s>\n", v.Author.Name, v.Author.Email)
	}
	r.ID, err = v.Mirror.Commit(ctx, tree, r.Commit.Message, v.Author, r.Commit.Parents...)
	return err
}

// check runs the checks that bind the change on its commit.
func (v *Verifier) check(ctx context.Context, r *Result) error {
	l := v.Step.Loop
	task := r.change.Task
	if task.Purpose == loop.AddsChecks {
		pinned := loop.Configured{Config: *l.Config, Unchecked: unchecked.Missing(l.Unchecked)}
		if l.SetupDetected {
			pinned.Config.Setup = nil // the new checks may need more
		}
		detected, err := workspace.Detection{Mirror: v.Mirror, Commit: r.ID, NoSetup: l.NoSetup}.Complete(ctx, pinned)
		if err != nil {
			return err
		}
		if len(detected.Config.Checks) == 0 {
			r.Failure = &failures.Failure{Kind: failures.NoChange, Summary: "there is still no check that ralphbot can find.", Detail: task.Description}
			return nil
		}
		detected.ToolsDetected = l.ToolsDetected
		r.detected = &detected
		l.Unchecked = detected.Unchecked
		l.Config = &detected.Config
	}
	r.checks = judge.ForTask(l, task, workspace.Paths(r.change.Files))
	if err := v.setVerdict(ctx, r, *l.Config, r.ID, r.Commit.Tree); err != nil {
		return err
	}
	var err error
	r.Verdict.Unchecked, err = uncheckedFolders(ctx, v.Mirror, l, r.change)
	if err != nil || r.detected != nil {
		return err
	}
	return v.askIfBrokenAnyway(ctx, *r)
}

// Skip judges the claim that a task needs no change. It is believed only if the task's verify command passes.
func (v *Verifier) Skip(ctx context.Context, c Change) (Result, error) {
	r := Result{change: c, checks: judge.Verify(c.Task)}
	err := v.setVerdict(ctx, &r, *v.Step.Loop.Config, c.From, c.Tree)
	return r, err
}

// keptRuns bounds the output that is held in memory.
const keptRuns = 3

// A checkRun is one run of some checks on a tree.
type checkRun struct {
	tree    string
	checks  []config.Check
	results []judge.Result
}

// setVerdict runs the result's checks on a commit, unless this Verifier has run them on its tree.
func (v *Verifier) setVerdict(ctx context.Context, r *Result, c config.Config, commit, tree string) error {
	i := slices.IndexFunc(v.runs, func(run checkRun) bool { return run.tree == tree && reflect.DeepEqual(run.checks, r.checks) })
	if i < 0 {
		results, err := v.runAndRecord(ctx, c, commit, tree, r.checks)
		if err := cmp.Or(err, context.Cause(ctx)); err != nil { // what was cut short is no verdict
			return err
		}
		v.runs = append(v.runs[max(0, len(v.runs)-keptRuns+1):], checkRun{tree, r.checks, results})
		i = len(v.runs) - 1
	}
	r.Verdict = v.verdict(tree, fmt.Sprintf("%04d", v.Step.Iteration.Number), v.runs[i].results)
	if r.Verdict.Outcome() != verdicts.Passed {
		r.Failure = new(failureOf(r.Verdict, v.Step.RefusedHosts()))
		if ran := len(r.Verdict.Checks); ran < len(r.checks) && r.Verdict.Outcome() == verdicts.Failed {
			r.Failure.Detail += fmt.Sprintf("\n\nThe checks from `%s` on have not run yet.", r.checks[ran].Name)
		}
	}
	return nil
}

// askIfBrokenAnyway returns an obstacle if a check could not run, and cannot without the change either.
// If it runs without the change, the change broke it, and that is an ordinary failure.
func (v *Verifier) askIfBrokenAnyway(ctx context.Context, r Result) error {
	if r.Verdict.Outcome() != verdicts.CouldNotRun || judge.IsVerify(r.Verdict.Red()[0]) {
		return nil
	}
	broken := r.Verdict.Red()[0]
	i := max(0, slices.IndexFunc(r.checks, func(c config.Check) bool { return c.Name == broken.Name }))
	before, err := v.run(ctx, *v.Step.Loop.Config, r.Commit.Parents[0], r.checks[i:i+1], nil)
	if err != nil || before[0].Outcome != verdicts.CouldNotRun {
		return err
	}
	return record.Obstacle{
		Cause: questions.ByChecks, Title: fmt.Sprintf("`%s` could not run, with or without the change.", broken.Name),
		Detail: fmt.Sprintf("`%s`: %s", broken.Command, broken.Summary), Quote: broken.Excerpt, Hosts: v.Step.RefusedHosts(),
	}
}
