package branch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/ciaccess"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/runner/internal/ci"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// ErrMoved means that a branch was not where it was expected.
var ErrMoved = errors.New("the branch has moved")

func (b *Branch) pushTo(ctx context.Context, step *record.Step, branch, expected, commit string) error {
	remote, err := b.remote(ctx)
	if err != nil {
		return err
	}
	if err := b.fence(ctx, step, branch, commit); err != nil {
		return err
	}
	err = b.Mirror.At(remote).Push(ctx, branch, expected, commit)
	if refusal, is := errors.AsType[*repo.Refusal](err); is && refusal.Moved {
		return ErrMoved
	}
	return err
}

// Push moves the branch to a recorded commit, if it is still where the loop left it.
func (b *Branch) Push(ctx context.Context, step *record.Step, commit string) (loop.BranchPushed, error) {
	l := step.Loop
	if err := b.pushTo(ctx, step, l.Branch, l.Pushed, commit); err != nil {
		return loop.BranchPushed{}, b.refused(ctx, step, err)
	}
	b.read.Store(true)
	b.removePreview(ctx, step)
	return loop.BranchPushed{Commit: commit}, nil
}

// ReadCI reads the workflows as they are now, on the head, the base and the default branch.
func (b *Branch) ReadCI(ctx context.Context, step *record.Step) (*ciaccess.Exposure, error) {
	head, err := b.Mirror.Files(ctx, step.Loop.Head, ci.Paths()...)
	if err != nil {
		return nil, err
	}
	remote, err := b.remote(ctx)
	if err != nil {
		return nil, err
	}
	const defaultRef = "HEAD"
	baseRef := "refs/heads/" + step.Loop.Base
	tips, err := b.Mirror.At(remote).RemoteTips(ctx, defaultRef, baseRef)
	if err != nil {
		return nil, err
	}
	filesAt := map[string]fs.FS{"": head} // a branch that is gone adds no workflow
	for ref, tip := range tips {
		if filesAt[tip] != nil {
			continue
		}
		if !b.Mirror.Has(ctx, tip) {
			if _, err := b.fetch(ctx, ref); err != nil {
				return nil, err
			}
		}
		filesAt[tip], err = b.Mirror.Files(ctx, tip, ci.Paths()...)
		if err != nil {
			return nil, err
		}
	}
	base := filesAt[tips[baseRef]]
	onDefault := filesAt[tips[defaultRef]]
	return ci.Exposure(ci.Push{Branch: step.Loop.Branch, Base: step.Loop.Base, HeadFiles: head, BaseFiles: base, DefaultFiles: onDefault}), nil
}

// PushPreview gives GitHub the head under a ref that starts no CI, so that the question can link to its diff.
func (b *Branch) PushPreview(ctx context.Context, step *record.Step) (loop.PreviewPushed, error) {
	head := step.Loop.Head
	remote, err := b.remote(ctx)
	if err != nil {
		return loop.PreviewPushed{}, err
	}
	if err := saveAsHolder(ctx, step, nil); err != nil {
		return loop.PreviewPushed{}, err
	}
	if err := b.Mirror.At(remote).SetRef(ctx, step.Loop.PreviewRef(head), head); err != nil {
		return loop.PreviewPushed{}, b.refused(ctx, step, err)
	}
	b.removePreview(ctx, step)
	return loop.PreviewPushed{Commit: head}, nil
}

// removePreview deletes the ref of the last preview. One that stays does no harm, so a failure is only logged.
func (b *Branch) removePreview(ctx context.Context, step *record.Step) {
	if step.Loop.Previewed == "" {
		return
	}
	remote, err := b.remote(ctx)
	if err == nil {
		err = b.Mirror.At(remote).SetRef(ctx, step.Loop.PreviewRef(step.Loop.Previewed), "")
	}
	if err != nil {
		step.Log.Warn("removing the ref of a preview", "error", err)
	}
}

// BehindBase is the error of a push that GitHub refused only because the base's workflows have changed since.
type BehindBase loop.WorkflowsChanged

func (BehindBase) Error() string { return "the base's workflows have changed" }

// refused turns a refusal of the loop's work into a BehindBase or a question. It leaves any other error as it is.
func (b *Branch) refused(ctx context.Context, step *record.Step, err error) error {
	refusal, is := errors.AsType[*repo.Refusal](err)
	if !is || !refusal.Workflow || !step.Loop.CanCarry() {
		return askAboutRefusal(err, step.Loop.Branch)
	}
	tip, err := b.fetchBranch(ctx, step.Loop.Base)
	if err != nil {
		return err
	}
	taken := step.Loop.BaseCommit
	if t, ok := step.Loop.Task(step.Iteration.TaskID); ok && t.Merges != "" {
		taken = t.Merges
	}
	changed, err := b.Mirror.Changes(ctx, taken, tip)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(changed, func(c repo.Change) bool { return ci.IsWorkflow(c.Path()) }) {
		return askAboutRefusal(refusal, step.Loop.Branch)
	}
	return BehindBase{Base: tip}
}

// askAboutRefusal turns the remote's refusal of a push into a question that names its rule.
func askAboutRefusal(err error, branch string) error {
	refusal, is := errors.AsType[*repo.Refusal](err)
	if !is {
		return err
	}
	return record.Obstacle{
		Cause: questions.ByPush, Title: fmt.Sprintf("the push to `%s` was refused.", branch),
		Detail: "The work is kept, and will be pushed on a retry.", Quote: refusal.Output,
	}
}
