package attempt

import (
	"context"
	"slices"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/runner/internal/ci"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/verify"
)

// maxPatch bounds what the loop's state keeps of a patch. The loop's files have all of it.
const maxPatch = 64 << 10

// handOverWorkflows moves a change's edits of workflows into its Patch, if GitHub would refuse
// the App's push of them. The patch is posted, so it fails unless the guards pass it.
func (a *Attempt) handOverWorkflows(ctx context.Context, change *verify.Change) (*failures.Failure, error) {
	isWorkflow := func(c repo.Change) bool { return ci.IsWorkflow(c.Path()) }
	var restore []repo.Entry
	for _, c := range change.Files {
		if isWorkflow(c) {
			restore = append(restore, c.Old)
		}
	}
	if len(restore) == 0 || a.Step.Loop.Issue.Number == 0 || a.Step.Loop.MayPushWorkflows || change.Task.Merges != "" {
		return nil, nil
	}
	rest, err := a.Mirror.Edit(ctx, change.Tree, restore)
	if err != nil {
		return nil, err
	}
	if refusal, err := a.Verifier.InspectPatch(ctx, *change, rest); refusal != nil || err != nil {
		return refusal, err
	}
	patch, err := a.Mirror.Patch(ctx, rest, change.Tree)
	if err != nil {
		return nil, err
	}
	patch = a.Redact(patch)
	a.Step.Put("patches/"+change.Task.ID+".patch", []byte(patch))
	change.Patch = loop.Shorten(patch, maxPatch)
	change.Tree = rest
	change.Files = slices.DeleteFunc(change.Files, isWorkflow)
	change.Task.Verify = "" // it may look for the edit
	return nil, nil
}
