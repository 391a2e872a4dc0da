package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/runner/internal/judge"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// A confirmation decides whether the checks that passed on a commit are to be believed: they
// must have run the tests (fewertests.go), and must not fail some of the time (flakes.go).
type confirmation struct {
	verifier *Verifier
	config   config.Config
	commit   string
	// parent is the commit to compare the number of tests with.
	parent string
	// base holds none of the loop's work. Like parent, it is empty while the first checks are being added.
	base string
	// allowed holds the keys of the objections and refusals that a maintainer overruled.
	allowed []string
}

// finalConfirmation holds the head against the base, since some checks have run on nothing in between.
func finalConfirmation(v *Verifier) confirmation {
	l := v.Step.Loop
	c := confirmation{verifier: v, config: *l.Config, commit: l.Head, base: l.BaseCommit}
	if l.NoChecks == questions.AddChecks {
		c.base = l.SnapshotSource()
	}
	c.parent = c.base
	for _, task := range l.Tasks {
		c.allowed = append(c.allowed, task.Allowed...)
	}
	return c
}

// Confirm fails a result whose passes are not to be believed. That can take many runs of a check,
// so the stop hook goes without, and it is called only once the commit's parent is the head.
func (v *Verifier) Confirm(ctx context.Context, r Result) (Result, error) {
	if len(r.Verdict.Checks) == 0 {
		return r, nil
	}
	task := r.change.Task
	c := finalConfirmation(v)
	c.commit = r.ID
	switch {
	case r.detected != nil:
		c = confirmation{verifier: v, config: r.detected.Config, commit: r.ID, allowed: task.Allowed}
	case task.Purpose != loop.FixesFinal:
		c.parent = r.Commit.Parents[0]
		c.allowed = task.Allowed
	}
	if err := c.confirm(ctx, r.checks, &r.Verdict); err != nil {
		return r, err
	}
	r.remarks = slices.Concat(r.Verdict.Remarks, r.remarks)
	var err error
	if slices.ContainsFunc(r.Verdict.Red(), func(c verdicts.CheckResult) bool { return c.Objection != "" }) {
		r.Failure = new(failureOf(r.Verdict, v.Step.RefusedHosts()))
		r.Failure.Patch, err = v.Mirror.Preview(ctx, r.change.From, r.change.Tree, maxShownPatch)
	}
	return r, err
}

// confirm turns each pass that is not to be believed into a failure, and remarks on what it lets through.
func (c confirmation) confirm(ctx context.Context, checks []config.Check, v *verdicts.Verdict) error {
	green := v.Outcome() == verdicts.Passed
	flakes := flakeTest{c, v.Tree}
	v.Checks = slices.Clone(v.Checks)
	for _, check := range checks {
		i := slices.IndexFunc(v.Checks, func(r verdicts.CheckResult) bool { return r.Name == check.Name })
		// A check that is due by the end binds from its first pass, so that pass must be a real one.
		binds := check.Required || c.verifier.Step.Loop.Waivers[check.Name] == verdicts.DueByEnd
		if i < 0 || !binds {
			continue
		}
		var err error
		switch result := &v.Checks[i]; {
		case result.Outcome == verdicts.Failed && check.Required:
			err = flakes.lookForPass(ctx, check, result)
		case result.Outcome == verdicts.Passed && green:
			err = c.confirmPass(ctx, flakes, check, v, result)
		}
		if err != nil {
			return fmt.Errorf("confirming %s: %w", check.Name, err)
		}
	}
	v.Untested = judge.Untested(v.Checks)
	return nil
}

func (c confirmation) confirmPass(ctx context.Context, flakes flakeTest, check config.Check, v *verdicts.Verdict, result *verdicts.CheckResult) error {
	onCounts, err := c.compareCounts(ctx, check, result)
	if err != nil || result.Outcome != verdicts.Passed {
		return err
	}
	onFlakes, err := flakes.run(ctx, check, result)
	for _, remark := range []string{onCounts, onFlakes} {
		if remark != "" {
			v.Remarks = append(v.Remarks, verdicts.Remark{Text: remark})
		}
	}
	return err
}

// runOnce runs a check in a sandbox of its own, so that no run finds what an earlier one left.
// If setup or a service fails there, that is the result.
func (c confirmation) runOnce(ctx context.Context, commit string, check config.Check, uncached bool) (judge.Result, error) {
	results, err := c.verifier.inFreshSandbox(ctx, c.config, commit, func(box *workspace.Sandbox) ([]judge.Result, error) {
		shell := box.Shell(c.verifier.Step)
		if uncached {
			if err := shell.ForgetResults(ctx); err != nil {
				return nil, err
			}
		}
		return shell.CheckOnce(ctx, []config.Check{check})
	})
	if err != nil {
		return judge.Result{}, err
	}
	return results[0], context.Cause(ctx)
}
