// Package branch takes a verified commit to the remote, and follows what people do to the branch there.
//
// A commit is recorded with its pack before it is pushed, so any runner can push it after a crash.
// A push is a compare-and-swap on the commit that the loop pushed last, so it overwrites nobody.
// Tasks that finish at once pass through a MergeQueue, so each commit is judged on its real parent.
//
// Start reading at commit.go and push.go. follow.go reads other people's pushes, and base.go the base.
package branch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// Origin is where the repository lives.
type Origin interface {
	Remote(ctx context.Context) (origin.Remote, error)
	Author(ctx context.Context) (origin.Author, error)
	// Signer returns nil unless the rules of either branch want signed commits.
	Signer(ctx context.Context, base, branch string) (origin.Signer, error)
}

// A Branch is one loop's commits: in this machine's mirror, in the store and on the remote. Steps that run at once share it.
type Branch struct {
	Mirror *repo.Mirror
	// Author is who the loop's commits are by.
	Author origin.Author
	// Queue lines up the tasks that are ready to be committed.
	Queue MergeQueue

	origin Origin
	read   atomic.Bool
}

// Open opens the mirror in dir, and makes sure that it holds the loop's head, which another runner may have made.
func Open(ctx context.Context, step *record.Step, from Origin, dir string) (*Branch, error) {
	author, err := from.Author(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding the commits' author: %w", err)
	}
	mirror, err := repo.OpenMirror(ctx, dir, from.Remote)
	if err != nil {
		return nil, err
	}
	b := &Branch{Mirror: mirror, Author: author, origin: from}
	if l := step.Loop; l.BaseCommit == "" || mirror.Has(ctx, l.Head) && mirror.Has(ctx, l.SnapshotSource()) {
		return b, nil
	}
	if err := b.restoreHead(ctx, step); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close lets the mirror be tidied away again.
func (b *Branch) Close() { b.Mirror.Close() }

// WasRead reports whether the loop agrees with where Follow or Push last found the branch on the remote.
func (b *Branch) WasRead() bool { return b.read.Load() }

// restoreHead gets what is on the remote from there, and the rest from the store.
func (b *Branch) restoreHead(ctx context.Context, step *record.Step) error {
	l := step.Loop
	// Branches are fetched first, since not every server gives out a commit by its id.
	for _, name := range []string{l.Base, l.Branch} {
		if _, err := b.fetchBranch(ctx, name); err != nil && !errors.Is(err, repo.ErrNoBranch) {
			return err
		}
	}
	// The base commit of an empty repository may be nowhere else.
	if _, err := b.Mirror.RootCommit(ctx, b.Author, l.CreatedAt); err != nil {
		return err
	}
	if err := b.restore(ctx, step, l.BaseCommit); err != nil {
		return err
	}
	var needed []string
	for _, commit := range l.Commits {
		if commit.Parent != "" { // the parent of a commit that people have rewritten is not recorded
			needed = append(needed, commit.Parent)
		}
		needed = append(needed, commit.ID)
	}
	var lost error
	for _, commit := range append(needed, l.Head, l.SnapshotSource()) {
		lost = cmp.Or(lost, b.restore(ctx, step, commit))
	}
	if l.Pushed != "" && !b.Mirror.Has(ctx, l.Pushed) {
		return context.Cause(ctx) // the branch was rewritten or deleted, which Follow deals with
	}
	return lost
}

// restore gets one commit from its stored pack, or else from the remote by its id.
func (b *Branch) restore(ctx context.Context, step *record.Step, commit string) error {
	if b.Mirror.Has(ctx, commit) {
		return nil
	}
	pack, err := step.File(ctx, record.PackName(commit))
	if err == nil && len(pack) > 0 {
		err = b.Mirror.Restore(ctx, commit, pack)
	} else if err == nil {
		_, err = b.fetch(ctx, commit)
	}
	if err != nil {
		return fmt.Errorf("restoring commit %s: %w", commit, err)
	}
	return nil
}

func (b *Branch) remote(ctx context.Context) (origin.Remote, error) {
	remote, err := b.origin.Remote(ctx)
	if err != nil {
		return remote, fmt.Errorf("getting access to the repository: %w", err)
	}
	return remote, nil
}

func (b *Branch) fetch(ctx context.Context, ref string) (string, error) {
	remote, err := b.remote(ctx)
	if err != nil {
		return "", err
	}
	return b.Mirror.At(remote).Fetch(ctx, ref)
}

func (b *Branch) fetchBranch(ctx context.Context, name string) (string, error) {
	return b.fetch(ctx, "refs/heads/"+name)
}
