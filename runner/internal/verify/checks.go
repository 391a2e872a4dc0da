package verify

import (
	"context"
	"fmt"
	"strings"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/judge"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// run runs checks on a commit, and keeps the screenshots that they leave. onFailure may be nil.
func (v *Verifier) run(ctx context.Context, c config.Config, commit string, checks []config.Check, onFailure func(judge.Result) error) ([]judge.Result, error) {
	if len(checks) == 0 {
		return nil, nil
	}
	return v.inFreshSandbox(ctx, c, commit, func(box *workspace.Sandbox) ([]judge.Result, error) {
		shell := box.Shell(v.Step)
		shell.OnFailure = onFailure
		if v.Step.Iteration.Number != 0 { // an agent waits to hear of it, whereas the final checks are a report
			shell.LeaveAfterRed = func(check config.Check) bool { return judge.IsSlow(v.Step.Loop, check) }
		}
		results, err := shell.Check(ctx, checks)
		if err != nil {
			return nil, err
		}
		return results, box.KeepScreenshots(ctx, v.Step)
	})
}

// runAndRecord is run on the loop's own work, where each failure is recorded as it happens.
func (v *Verifier) runAndRecord(ctx context.Context, c config.Config, commit, tree string, checks []config.Check) ([]judge.Result, error) {
	results, err := v.run(ctx, c, commit, checks, func(failed judge.Result) error { return recordRedRun(ctx, v.Step, tree, failed) })
	for _, result := range results {
		if err == nil && result.Flaky {
			err = recordAlsoPassed(ctx, v.Step, tree, result.Name)
		}
	}
	return results, err
}

// inFreshSandbox calls use in a new sandbox at a commit, with no way to a model. If setup fails there, that is the one result.
func (v *Verifier) inFreshSandbox(ctx context.Context, c config.Config, commit string, use func(*workspace.Sandbox) ([]judge.Result, error)) ([]judge.Result, error) {
	defer v.Step.Doing(activity.Committing, "")
	box, err := v.Workspace.Open(ctx, v.Step, workspace.Request{Commit: commit, Config: c})
	if err != nil {
		return nil, err
	}
	defer box.TakeReport(v.Step)
	defer box.Close()
	stale, err := box.DropStaleOutput(ctx, commit)
	if err != nil {
		return nil, err
	}
	ranSetup, failed, err := box.RerunSetup(ctx, v.Step, commit)
	if err != nil {
		return nil, err
	}
	if failed != nil {
		return []judge.Result{*failed}, nil
	}
	if ranSetup {
		// Whatever setup rewrote, it is the commit that gets checked.
		if _, err := box.Undo(ctx); err != nil {
			return nil, err
		}
	}
	results, err := use(box)
	for i, result := range results {
		if result.Outcome != verdicts.Passed && len(stale) > 0 { // the agent's sandbox still has that output, so the check may pass there
			results[i].Excerpt += "\n\nSince files were removed, this ran without earlier build output: " + clip.Line(strings.Join(stale, ", "), 200)
		}
	}
	return results, err
}

// verdict sums up results, and has their output stored with the step's next event, under names that begin with occasion.
func (v *Verifier) verdict(tree, occasion string, results []judge.Result) verdicts.Verdict {
	verdict := verdicts.Verdict{Tree: tree}
	for i, result := range results {
		if result.Summary == "" {
			result.Output = clip.Text(result.Output, workspace.MaxGreenLog)
		}
		if result.Summary != "" || result.Output != "" {
			result.Log = fmt.Sprintf("%s%s-%d-%.40s.log", record.Logs, occasion, i+1, record.SafeName(result.Name))
			v.Step.Put(result.Log, []byte(result.Output+"\n"))
		}
		verdict.Checks = append(verdict.Checks, result.CheckResult)
	}
	verdict.Untested = judge.Untested(verdict.Checks)
	return verdict
}

// failureOf words a red verdict for the next attempt.
func failureOf(v verdicts.Verdict, refusedHosts []string) failures.Failure {
	f := failures.Failure{Kind: failures.RedChecks, Signature: judge.Signature(v), Hosts: refusedHosts}
	var summaries, details []string
	for _, c := range v.Red() {
		summaries = append(summaries, fmt.Sprintf("`%s` failed (%s)", c.Name, c.Summary))
		details = append(details, fmt.Sprintf("$ %s\n%s", c.Command, c.Excerpt))
		if c.Log != "" {
			f.Logs = append(f.Logs, c.Log)
		}
		if c.Objection != "" {
			f.Findings = append(f.Findings, c.Objection.Key(c.Name))
		}
	}
	if len(refusedHosts) > 0 {
		details = append(details, "The sandbox may not reach: "+strings.Join(refusedHosts, ", "))
	}
	f.Summary = strings.Join(summaries, "; ") + "."
	f.Detail = strings.Join(details, "\n\n")
	if len(f.Findings) == len(summaries) {
		// Every command passed, so a maintainer can allow the change, as after a guard's refusal.
		f.Kind = failures.Refused
		f.Signature = strings.Join(f.Findings, "\n")
	}
	return f
}
