package verify

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/runner/internal/guard"
	"github.com/ralphbot/ralphbot/runner/internal/judge"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/testselect"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// Prove runs a green change's new tests against the code of its parent. It
// returns nil where that would show nothing. Whole checks are run only where the tests cannot be run by themselves.
func (v *Verifier) Prove(ctx context.Context, r Result) (*verdicts.Proof, error) {
	parent := r.Commit.Parents[0]
	var tests []repo.Entry
	for _, change := range r.change.Files {
		if guard.IsTestSupport(change.Path()) {
			tests = append(tests, change.New)
		}
	}
	checks := judge.ForProof(v.Step.Loop, r.Verdict)
	if len(r.tests) == 0 || r.change.Task.Merges != "" || len(tests) == len(r.change.Files) || len(checks) == 0 {
		return nil, nil
	}
	tree, err := v.Mirror.Edit(ctx, parent, tests)
	if err != nil {
		return nil, err
	}
	commit, err := v.Mirror.Commit(ctx, tree, "The tests of "+r.change.Task.ID+" without its change", v.Author, parent)
	if err != nil {
		return nil, err
	}
	only, rest, err := v.selectTests(ctx, r, checks)
	if err != nil {
		return nil, err
	}
	if len(only) > 0 {
		before, err := v.untilRed(ctx, commit, only)
		if err != nil {
			return nil, err
		}
		switch alone := len(tests) == len(r.tests); {
		case before.Outcome == verdicts.Failed:
			// Tests may fail for being run by themselves, so that counts only if the same command passes with the change.
			after, err := v.untilRed(ctx, r.ID, slices.DeleteFunc(only, func(c config.Check) bool { return c.Name != before.Name }))
			if err != nil || after.Outcome == verdicts.Passed && !after.Empty() {
				return &verdicts.Proof{Files: r.tests, FailedBefore: true}, err
			}
		case before.Outcome == verdicts.Passed && before.TestsRan() > 0 && alone: // otherwise a changed fixture may fail other tests
			checks = rest
		}
	}
	last, err := v.untilRed(ctx, commit, checks)
	if err != nil || last.Outcome == verdicts.CouldNotRun {
		return nil, err
	}
	return &verdicts.Proof{Files: r.tests, FailedBefore: last.Outcome == verdicts.Failed}, nil
}

// selectTests returns the checks that could be cut down to the change's test files, and the others that may run those.
func (v *Verifier) selectTests(ctx context.Context, r Result, checks []config.Check) (only, rest []config.Check, err error) {
	files, err := v.Mirror.Files(ctx, r.Commit.Tree)
	if err != nil {
		return nil, nil, err
	}
	for _, check := range checks {
		dir := path.Clean(check.Dir)
		folder, err := fs.Sub(files, dir)
		if err != nil {
			return nil, nil, err
		}
		var tests []string
		for _, test := range r.tests {
			if inside, ok := strings.CutPrefix(test, dir+"/"); ok || dir == "." {
				tests = append(tests, inside)
			}
		}
		if selection := testselect.Files(folder, check.Command, tests); selection.Command != "" {
			check.Command = selection.Command
			only = append(only, check)
		} else if !selection.Known {
			rest = append(rest, check)
		}
	}
	return only, rest, nil
}

// untilRed returns the result of the first check that does not pass on a commit, or else of the last.
// A failure of setup or of a service is one that could not run.
func (v *Verifier) untilRed(ctx context.Context, commit string, checks []config.Check) (verdicts.CheckResult, error) {
	if len(checks) == 0 {
		return verdicts.CheckResult{Outcome: verdicts.Passed}, nil
	}
	results, err := v.inFreshSandbox(ctx, *v.Step.Loop.Config, commit, func(box *workspace.Sandbox) ([]judge.Result, error) {
		return box.Shell(v.Step).UntilRed(ctx, checks)
	})
	if err != nil {
		return verdicts.CheckResult{}, err
	}
	last := results[len(results)-1].CheckResult
	if !slices.ContainsFunc(checks, func(c config.Check) bool { return c.Name == last.Name }) {
		last.Outcome = verdicts.CouldNotRun
	}
	return last, nil
}
