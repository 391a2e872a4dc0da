package repo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/loop"
)

// Change is one path that differs between two trees. Old or New has no Blob
// where the path is absent.
type Change struct {
	Old, New Entry
}

// Path returns the path that changed.
func (c Change) Path() string { return c.New.Path }

// Changes lists the differences between two commits or trees. A rename is a
// removal and an addition. A tree that is over the limits is an *Unusable.
func (m *Mirror) Changes(ctx context.Context, from, to string) ([]Change, error) {
	out, err := m.diffTree(ctx, from, to, "--raw", "--no-renames", "-z")
	if err != nil {
		return nil, err
	}
	var changes []Change
	// Each change is two records: ":OLDMODE NEWMODE OLDID NEWID STATUS", and the path.
	for pair := range slices.Chunk(splitRecords(out), 2) {
		fields := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		if len(pair) != 2 || len(fields) != 5 {
			return nil, fmt.Errorf("git diff-tree printed %.200q, which is not a change", pair[0])
		}
		path := pair[1]
		changes = append(changes, Change{Old: diffEntry(path, fields[0], fields[2]), New: diffEntry(path, fields[1], fields[3])})
	}
	return changes, nil
}

// diffEntry is one side of a change. Git prints zeros for a side on which the path is absent.
func diffEntry(path, mode, id string) Entry {
	if mode == "000000" {
		return Entry{Path: path}
	}
	return Entry{Path: path, Mode: mode, Blob: id}
}

// Stat counts the files and lines that differ between two commits. A renamed file counts once.
func (m *Mirror) Stat(ctx context.Context, from, to string) (loop.DiffStat, error) {
	out, err := m.diffTree(ctx, from, to, "--numstat", "--find-renames")
	if err != nil {
		return loop.DiffStat{}, err
	}
	var total loop.DiffStat
	for line := range strings.Lines(out) {
		var added, removed int
		_, _ = fmt.Sscan(line, &added, &removed) // a binary file has "-" for both, and counts no lines
		total.Files++
		total.Added += added
		total.Removed += removed
	}
	return total, nil
}

// Patch returns the difference in the form that `git apply` takes.
func (m *Mirror) Patch(ctx context.Context, from, to string) (string, error) {
	return m.diffTree(ctx, from, to, "--patch")
}

// diffTree compares two commits or trees, once both are known to be within the limits.
func (m *Mirror) diffTree(ctx context.Context, from, to string, options ...string) (string, error) {
	from, to, err := m.boundedTrees(ctx, from, to)
	if err != nil || from == to {
		return "", err
	}
	return m.output(ctx, call{args: slices.Concat([]string{"diff-tree", "-r", "--ignore-submodules=none"}, options, []string{from, to})})
}

func (m *Mirror) boundedTrees(ctx context.Context, from, to string) (fromTree, toTree string, err error) {
	fromTree, err = m.boundedTree(ctx, from)
	if err != nil {
		return "", "", err
	}
	toTree, err = m.boundedTree(ctx, to)
	return fromTree, toTree, err
}
