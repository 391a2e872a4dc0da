// Package clone gives a sandbox all that a developer's clone has: the commit and its history, the
// tags, the submodules, and the files in Git LFS.
//
// The host fetches each of them and hands over only objects, so no token enters a sandbox. Where a
// submodule comes from is read from the loop's base, never from an agent's commit. What cannot be
// fetched is named by [Clone.Fetch], and stays out.
package clone

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// Source is where the repository and its submodules live.
type Source interface {
	Remote(ctx context.Context) (origin.Remote, error)
	// Submodule fails with origin.ErrOutOfReach for one that is not to be fetched.
	Submodule(ctx context.Context, s origin.Submodule) (origin.Remote, error)
}

// A Clone moves one repository between its Source, the mirror and sandboxes.
type Clone struct {
	Mirror *repo.Mirror
	Source Source
}

// maxNamed bounds the large files that are named as missing.
const maxNamed = 20

// Fetch brings a commit's submodules and large files into the mirror, and names those that it could not get.
func (c Clone) Fetch(ctx context.Context, commit string) ([]unchecked.Item, error) {
	changes, err := c.Mirror.Changes(ctx, repo.EmptyTree, commit)
	if err != nil {
		return nil, err
	}
	var missing []unchecked.Item
	err = c.eachSubmodule(ctx, commit, changes, func(s submodule) (bool, error) {
		fetched, err := c.fetchSubmodule(ctx, s)
		if !fetched {
			missing = append(missing, unchecked.Item{Kind: unchecked.Submodule, Name: s.path, Reason: unchecked.NotFetched})
		}
		return fetched, err
	})
	if err != nil {
		return nil, err
	}
	lacking, err := c.Lacking(ctx, commit, changes)
	for _, path := range lacking[:min(len(lacking), maxNamed)] {
		missing = append(missing, unchecked.Item{Kind: unchecked.LargeFile, Name: path, Reason: unchecked.NotFetched})
	}
	return missing, err
}

// Create fills an empty sandbox with a commit.
func (c Clone) Create(ctx context.Context, box *sandbox.Sandbox, l loop.Loop, commit string) error {
	remote, err := c.Source.Remote(ctx)
	if err != nil {
		return fmt.Errorf("getting access to the repository: %w", err)
	}
	names := repo.Names{Base: l.Base}
	if strings.HasPrefix(remote.URL, "http") {
		names.URL = remote.URL
	}
	names.Tags, err = c.Mirror.At(remote).FetchTags(ctx, commit)
	if err != nil {
		return fmt.Errorf("fetching the tags: %w", err)
	}
	if err := c.checkout(box).Create(ctx, commit, names); err != nil {
		return err
	}
	return c.Update(ctx, box, l, repo.EmptyTree, commit, "")
}

// Update brings the submodules and the large files of a sandbox, whose other files have moved from
// one commit to another, and perhaps on to unfinished work, up to date.
func (c Clone) Update(ctx context.Context, box *sandbox.Sandbox, l loop.Loop, from, commit, unfinished string) error {
	if err := c.update(ctx, box, l, from, commit, true); err != nil || unfinished == "" {
		return err
	}
	return c.update(ctx, box, l, unfinished+"^", unfinished, false)
}

func (c Clone) update(ctx context.Context, box *sandbox.Sandbox, l loop.Loop, from, to string, committed bool) error {
	changes, err := c.Mirror.Changes(ctx, from, to)
	if err != nil {
		return err
	}
	err = c.eachSubmodule(ctx, l.BaseCommit, changes, func(s submodule) (bool, error) {
		var err error
		present := !slices.ContainsFunc(l.Unchecked, func(item unchecked.Item) bool { return item.Kind == unchecked.Submodule && item.Name == s.path })
		if present && !c.Mirror.Has(ctx, s.commit) {
			present, err = c.fetchSubmodule(ctx, s)
		}
		if !present {
			s.commit = "" // an older commit must not be checked in its place
		}
		return present, cmp.Or(err, c.checkout(box).PlaceSubmodule(ctx, s.parent, s.path, s.Submodule, s.commit))
	})
	if err != nil {
		return err
	}
	return c.placeLargeFiles(ctx, box, to, changes, committed)
}

func (c Clone) checkout(box *sandbox.Sandbox) repo.Checkout {
	return repo.Checkout{Mirror: c.Mirror, Box: box}
}
