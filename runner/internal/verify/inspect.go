package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/runner/internal/ci"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/guard"
	"github.com/ralphbot/ralphbot/runner/internal/judge"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// inspect looks at the diff, before anything of it runs.
func (v *Verifier) inspect(ctx context.Context, r *Result, parent string) error {
	c := r.change
	l := v.Step.Loop
	marked, err := conflictMarkers(ctx, v.Mirror, c, parent)
	if err != nil {
		return err
	}
	if len(marked) > 0 {
		r.Failure = &failures.Failure{Kind: failures.NoChange, Summary: "conflict markers are left.", Detail: listPaths(marked), Signature: listPaths(marked)}
		return nil
	}
	r.Failure, err = v.inspectLargeFiles(ctx, c)
	if err != nil || r.Failure != nil {
		return err
	}
	rules := guard.Rules{Config: *l.Config, Allowed: c.Task.Allowed, Secrets: v.Secrets, FirstChecks: c.Task.Purpose == loop.AddsChecks}
	rules.Workflows = l.MayPushWorkflows
	r.editsWorkflow = rules.Workflows && slices.ContainsFunc(workspace.Paths(c.Files), ci.IsWorkflow)
	rules.Config.Checks = slices.Concat(rules.Config.Checks, judge.Verify(c.Task))
	report, err := guard.Inspect(ctx, v.Mirror, c.From, c.Tree, c.Files, rules)
	if err != nil {
		return fmt.Errorf("inspecting the change: %w", err)
	}
	report, err = inspectSetup(ctx, v.Mirror, l, c, report)
	if err != nil {
		return fmt.Errorf("inspecting the change to setup: %w", err)
	}
	r.tests = report.Tests
	r.remarks = report.Remarks
	if len(report.Refusals) > 0 {
		r.Failure, err = v.refusal(ctx, c.From, c.Tree, report.Refusals)
	}
	return err
}

// InspectPatch has the guards look at the part of a change that is handed over as a patch: all that the tree rest lacks.
func (v *Verifier) InspectPatch(ctx context.Context, c Change, rest string) (*failures.Failure, error) {
	files, err := v.Mirror.Changes(ctx, rest, c.Tree)
	if err != nil {
		return nil, err
	}
	rules := guard.Rules{Config: *v.Step.Loop.Config, Allowed: c.Task.Allowed, Secrets: v.Secrets, Workflows: true}
	report, err := guard.Inspect(ctx, v.Mirror, rest, c.Tree, files, rules)
	if err != nil || len(report.Refusals) == 0 {
		return nil, err
	}
	return v.refusal(ctx, rest, c.Tree, report.Refusals)
}

// shownRefusals bounds what is read, and so what one answer can allow.
const shownRefusals = 20

// maxShownPatch bounds the change that a question shows.
const maxShownPatch = 12 << 10

// refusal words the guards' findings for the next attempt, and shows a maintainer the files that they are about.
func (v *Verifier) refusal(ctx context.Context, from, to string, findings []guard.Finding) (*failures.Failure, error) {
	var paths []string
	f := failures.Failure{Kind: failures.Refused, Summary: "the change was refused: " + clip.Line(findings[0].Reason, 200)}
	for _, finding := range findings[:min(len(findings), shownRefusals)] {
		f.Findings = append(f.Findings, finding.Key)
		paths = append(paths, cmp.Or(finding.Path, "."))
		f.Detail += clip.Line(finding.Path, 200) + ": " + clip.Line(finding.Reason, 400) + "\n"
	}
	if more := len(findings) - shownRefusals; more > 0 {
		f.Detail += fmt.Sprintf("and %d more\n", more)
	}
	f.Signature = strings.Join(slices.Sorted(slices.Values(f.Findings)), "\n")
	if slices.ContainsFunc(findings, guard.Finding.IsSecret) {
		return &f, nil // to show it would be to publish it
	}
	var err error
	f.Patch, err = v.Mirror.Preview(ctx, from, to, maxShownPatch, paths...)
	if err == nil && f.Patch == "" { // the finding is about a file that the change only affects
		f.Patch, err = v.Mirror.Preview(ctx, from, to, maxShownPatch)
	}
	return &f, err
}

// inspectLargeFiles fails a change with a file in Git LFS that cannot be uploaded, or must not be. The guards see only its pointer.
func (v *Verifier) inspectLargeFiles(ctx context.Context, c Change) (*failures.Failure, error) {
	known := map[string]bool{}
	for _, file := range c.Files {
		known[file.Old.Blob] = true // a pointer that is only moved is as good as it was
	}
	written := slices.DeleteFunc(slices.Clone(c.Files), func(file repo.Change) bool { return known[file.New.Blob] })
	summary := fmt.Sprintf("a file in Git LFS has no contents that could be taken. A task's may have %d MB together.", repo.MaxPack>>20)
	paths, err := v.Workspace.Clone.Lacking(ctx, c.Tree, written)
	if err == nil && len(paths) == 0 {
		summary = "a file in Git LFS holds a secret."
		paths, err = v.Workspace.Clone.Holding(ctx, c.Tree, written, v.Secrets)
	}
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	return &failures.Failure{Kind: failures.Unusable, Summary: summary, Detail: listPaths(paths), Signature: listPaths(paths)}, nil
}
