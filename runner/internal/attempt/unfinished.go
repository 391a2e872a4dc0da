package attempt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// A task's unfinished work is stored as a commit's id, a newline and its pack.
// It never reaches the branch.

// checkpointEvery bounds the work that a crash in mid-iteration can cost.
const checkpointEvery = 5 * time.Second

// maxDiff bounds what is kept of an iteration's changes for people to read.
const maxDiff = 512 << 10

var errWorkLost = errors.New("earlier work cannot be restored")

// loadUnfinished brings a task's earlier work into the mirror and returns its commit, or "".
func (a *Attempt) loadUnfinished(ctx context.Context, task string) (string, error) {
	if task == "" {
		return "", nil
	}
	data, err := a.Step.File(ctx, record.UnfinishedName(task))
	commit, pack, _ := bytes.Cut(data, []byte("\n"))
	if t, _ := a.Step.Loop.Task(task); err == nil && len(data) == 0 && t.Commit != "" && t.Merges == "" {
		// The task was done, but someone else's push came first.
		commit = []byte(t.Commit)
		pack, err = a.Step.File(ctx, record.PackName(t.Commit))
	}
	if err != nil || len(pack) == 0 {
		return "", err
	}
	if err := a.Mirror.Restore(ctx, string(commit), pack); err != nil {
		if !repo.Refused(err) || a.Mirror.Has(ctx, string(commit)) {
			return "", err
		}
		// It was made on a commit that has been removed from the branch.
		a.Step.Log.Warn("earlier work cannot be restored", "task", task, "error", err)
		return "", errWorkLost
	}
	return string(commit), nil
}

// saveWork takes the agent's tree and stores it as unfinished work and as the iteration's diff, if it is new.
func (a *Attempt) saveWork(ctx context.Context) (tree string, err error) {
	a.box.saving.Lock()
	defer a.box.saving.Unlock()
	tree, err = a.box.Take(ctx, a.box.head)
	if err != nil || tree == a.saved {
		return tree, err
	}
	if err := a.Workspace.Clone.Collect(ctx, a.box.Box, a.box.head, tree); err != nil {
		return "", err
	}
	commit, err := a.Mirror.Commit(ctx, tree, "Unfinished work on "+a.box.task, a.Author, a.box.head)
	if err != nil {
		return "", err
	}
	pack, err := a.Mirror.Pack(ctx, a.box.head, commit)
	if err != nil {
		return "", err
	}
	work := map[string][]byte{record.UnfinishedName(a.box.task): slices.Concat([]byte(commit+"\n"), pack)}
	diff, err := a.Mirror.Preview(ctx, a.box.head, tree, maxDiff)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("diffs/%04d.diff", a.Step.Iteration.Number)
	work[name] = nil
	if diff != "" {
		work[name] = []byte(a.Redact(diff))
	}
	if err := a.Step.SaveNow(ctx, work); err != nil {
		return "", fmt.Errorf("saving the work on %s: %w", a.box.task, err)
	}
	a.saved = tree
	return tree, nil
}

// checkpoint saves the agent's work now and then, until stop is called.
func (a *Attempt) checkpoint(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		wait := checkpointEvery
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			started := time.Now()
			// A tree that is being written may be unusable for a moment.
			if _, err := a.saveWork(ctx); err != nil && ctx.Err() == nil && !errors.As(err, new(*repo.Unusable)) {
				a.Step.Log.Warn("saving unfinished work", "error", err)
			}
			// A large tree is saved less often, so that saving stays a small share of the time.
			wait = max(checkpointEvery, 50*time.Since(started))
		}
	}()
	return func() { cancel(); <-stopped }
}
