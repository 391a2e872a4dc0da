package repo

import (
	"context"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/origin"
)

// Merge makes a commit that merges theirs into ours, with the markers of any
// conflict left in its files. It is the same commit for the same arguments.
func (m *Mirror) Merge(ctx context.Context, ours, theirs string, author origin.Author, at time.Time) (string, error) {
	bases, err := m.git(ctx, "merge-base", "--all", ours, theirs)
	if err == nil || saidNo(err) {
		err = m.completeAll(ctx, append(strings.Fields(bases), ours, theirs)...)
	}
	if err != nil {
		return "", err
	}
	tree, _, err := m.mergeTree(ctx, ours, theirs)
	if err != nil {
		return "", err
	}
	return m.commitAt(ctx, at.UTC(), tree, "Merge with conflicts\n", author, []string{ours, theirs})
}

// Unresolved lists the files of a tree that still hold a marker from Merge.
func (m *Mirror) Unresolved(ctx context.Context, tree, ours, theirs string) ([]string, error) {
	out, err := m.output(ctx, call{args: []string{"grep", "-l", "-z", "-E", "^(<{7,} " + ours + "|>{7,} " + theirs + ")", tree}})
	if err != nil && !saidNo(err) {
		return nil, err
	}
	var paths []string
	for name := range strings.SplitSeq(out, "\x00") {
		if path, ok := strings.CutPrefix(name, tree+":"); ok {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
