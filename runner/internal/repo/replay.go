package repo

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/origin"
)

// Replay puts the change from the commit from to tree on the commit onto, which
// descends from it, and returns the resulting tree. With conflicts, which are
// paths, that tree holds their markers.
func (m *Mirror) Replay(ctx context.Context, from, tree, onto string) (merged string, conflicts []string, err error) {
	if err := m.completeAll(ctx, from, tree, onto); err != nil {
		return "", nil, err
	}
	// merge-tree takes commits and finds their base itself.
	change, err := m.commitAt(ctx, time.Now(), tree, "Replayed work\n", origin.Author{Name: "ralphbot", Email: "ralphbot@localhost"}, []string{from})
	if err != nil {
		return "", nil, err
	}
	return m.mergeTree(ctx, onto, change)
}

func (m *Mirror) mergeTree(ctx context.Context, ours, theirs string) (tree string, conflicts []string, err error) {
	out, err := m.output(ctx, call{args: []string{"merge-tree", "--write-tree", "--no-messages", "--name-only", "-z", ours, theirs}})
	tree, paths, _ := strings.Cut(out, "\x00")
	if (err != nil && !saidNo(err)) || !objectID.MatchString(tree) {
		return "", nil, fmt.Errorf("merging: %w", err)
	}
	conflicts = strings.FieldsFunc(paths, func(r rune) bool { return r == 0 })
	if err != nil && len(conflicts) == 0 {
		conflicts = []string{"."} // git names no file when a folder was renamed to several places
	}
	return tree, conflicts, nil
}
