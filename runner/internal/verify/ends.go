package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/runner/internal/judge"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// Base finds out, before any model call, whether the checks run and pass on the base.
func (v *Verifier) Base(ctx context.Context) (loop.BaseChecked, error) {
	l := v.Step.Loop
	v.Step.Doing(activity.Waiting, "")
	tree, err := v.Mirror.Tree(ctx, l.SnapshotSource())
	if err != nil {
		return loop.BaseChecked{}, err
	}
	results, err := v.Workspace.BaseResults(ctx, v.Step, tree, func(checks []config.Check) ([]judge.Result, error) {
		if len(checks) == 0 {
			return nil, nil
		}
		return v.inFreshSandbox(ctx, *l.Config, l.SnapshotSource(), func(box *workspace.Sandbox) ([]judge.Result, error) {
			return box.Shell(v.Step).CheckBase(ctx, checks)
		})
	})
	if err != nil {
		return loop.BaseChecked{}, err
	}
	gaps, err := v.Workspace.Gaps(ctx, v.Step)
	if err != nil {
		return loop.BaseChecked{}, err
	}
	verdict := v.verdict(tree, "base", results)
	v.Step.NoteProgress("The base", string(verdict.Outcome()), verdict)
	return loop.BaseChecked{Verdict: verdict, Hosts: v.Step.RefusedHosts(), Gaps: gaps}, nil
}

// Final runs on the head whatever has not yet passed on exactly that tree.
func (v *Verifier) Final(ctx context.Context) (loop.FinalChecked, error) {
	l := v.Step.Loop
	tree, err := v.Mirror.Tree(ctx, l.Head)
	if err != nil {
		return loop.FinalChecked{}, err
	}
	known := l.LastVerdict()
	var passed []verdicts.CheckResult
	var remaining []config.Check
	for _, check := range judge.ForHead(l) {
		i := slices.IndexFunc(known.Checks, func(r verdicts.CheckResult) bool {
			return r.Command == check.Command && (r.Name == check.Name || judge.IsVerify(r) && strings.HasPrefix(check.Name, verdicts.VerifyPrefix))
		})
		if known.Tree == tree && i >= 0 && known.Checks[i].Outcome == verdicts.Passed {
			passed = append(passed, known.Checks[i])
		} else {
			remaining = append(remaining, check)
		}
	}
	results, err := v.runAndRecord(ctx, *l.Config, l.Head, tree, remaining)
	if err != nil {
		return loop.FinalChecked{}, err
	}
	verdict := v.verdict(tree, fmt.Sprintf("final-%d", l.Iterations), results)
	if err := finalConfirmation(v).confirm(ctx, remaining, &verdict); err != nil {
		return loop.FinalChecked{}, err
	}
	verdict.Checks = append(passed, verdict.Checks...)
	verdict.Untested = judge.Untested(verdict.Checks)
	v.Step.NoteProgress("All checks on the result", string(verdict.Outcome()), verdict)
	return loop.FinalChecked{Head: l.Head, Verdict: verdict}, nil
}
