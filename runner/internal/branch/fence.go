package branch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// A runner may be paused at any line, and wake after another has taken its loop.
// So each write to the remote is recorded first, which only the loop's holder can
// do. And as the pause may come just after that, the write cannot undo a
// successor's: it is a compare-and-swap, or goes to a ref that nobody else uses.

// These files hold "commit ref" for the last write that the loop's own state does not describe.
const (
	pushingFile = "remote/pushing"
	signingFile = "remote/signing"
)

// fence records that a branch is about to be moved to a commit.
func (b *Branch) fence(ctx context.Context, step *record.Step, branch, commit string) error {
	if branch == step.Loop.Branch && commit == step.Loop.Head {
		return saveAsHolder(ctx, step, nil) // recorded already, though perhaps long ago
	}
	return saveAsHolder(ctx, step, map[string][]byte{pushingFile: []byte(commit + " refs/heads/" + branch)})
}

// saveAsHolder stores files ahead of the next event, and fails unless the loop is still this runner's.
func saveAsHolder(ctx context.Context, step *record.Step, files map[string][]byte) error {
	if err := step.SaveNow(ctx, files); err != nil && ctx.Err() == nil {
		return record.StoreError{Err: fmt.Errorf("recording a push: %w", err)}
	}
	return context.Cause(ctx)
}

// recordSigningRef names a ref for one signing, and removes the one that a crash left.
func (b *Branch) recordSigningRef(ctx context.Context, step *record.Step, remote origin.Remote, commit string) (string, error) {
	last, err := step.File(ctx, signingFile)
	if err != nil {
		return "", err
	}
	// The ref is no branch, so that no rule applies to it and no workflow runs.
	ref := "refs/ralphbot/" + step.Loop.ID + "-" + rand.Text()
	if err := saveAsHolder(ctx, step, map[string][]byte{signingFile: []byte(commit + " " + ref)}); err != nil {
		return "", err
	}
	step.Forget(signingFile)
	if _, left, ok := strings.Cut(string(last), " "); ok {
		_ = b.Mirror.At(remote).SetRef(ctx, left, "") // it may never have been made
	}
	return ref, nil
}

// replaceBranch points a branch that is ralphbot's alone at a commit. The tip is
// read before the fence, so it cannot be a successor's.
func (b *Branch) replaceBranch(ctx context.Context, step *record.Step, branch, commit string) error {
	for range 2 { // a predecessor's last push may arrive in between
		tip, err := b.fetchBranch(ctx, branch)
		if err != nil && !errors.Is(err, repo.ErrNoBranch) {
			return err
		}
		if err := b.pushTo(ctx, step, branch, tip, commit); !errors.Is(err, ErrMoved) {
			return err
		}
	}
	return ErrMoved
}
