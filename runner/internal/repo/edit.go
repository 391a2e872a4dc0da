package repo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Edit returns a tree that is the given one but for the entries, which apply in
// order. An entry with no Blob removes its path. A file takes the place of a folder,
// and a folder that of a file. Git leaves out an entry with a path such as ".git".
func (m *Mirror) Edit(ctx context.Context, tree string, entries []Entry) (string, error) {
	var updates strings.Builder
	for _, e := range entries {
		switch {
		case strings.Contains(e.Path, "\x00"):
			return "", fmt.Errorf("editing a tree: %q is not a path", e.Path)
		case e.Blob == "":
			fmt.Fprintf(&updates, "0 %040d\t%s\x00", 0, e.Path)
		case slices.Contains([]string{modeFile, modeExecutable, modeSymlink, modeSubmodule}, e.Mode) && objectID.MatchString(e.Blob):
			fmt.Fprintf(&updates, "%s %s\t%s\x00", e.Mode, e.Blob, e.Path)
		default:
			return "", fmt.Errorf("editing a tree: %q cannot have the mode %q and the id %q", e.Path, e.Mode, e.Blob)
		}
	}
	index, err := m.newIndex(ctx, tree)
	if err != nil {
		return "", err
	}
	defer index.remove()
	err = m.run(ctx, call{args: []string{"update-index", "-z", "--index-info"}, env: index.env(), stdin: strings.NewReader(updates.String())})
	if err != nil {
		return "", err
	}
	// Git refuses to write a tree that refers to a missing blob.
	id, err := m.output(ctx, call{args: []string{"write-tree"}, env: index.env()})
	id = strings.TrimSpace(id)
	m.complete.Store(id, true)
	return id, err
}

// tempIndex is a git index for one caller. It has no working tree, so no file of a tree is written on the host.
type tempIndex struct{ dir string }

// newIndex reads a commit or tree into an index, which the caller removes.
func (m *Mirror) newIndex(ctx context.Context, tree string) (tempIndex, error) {
	tree, err := m.boundedTree(ctx, tree)
	if err != nil {
		return tempIndex{}, err
	}
	dir, err := os.MkdirTemp(m.dir, "index-")
	if err != nil {
		return tempIndex{}, m.diskFault("making an index", err)
	}
	index := tempIndex{dir: dir}
	if err := m.run(ctx, call{args: []string{"read-tree", tree}, env: index.env()}); err != nil {
		index.remove()
		return tempIndex{}, err
	}
	return index, nil
}

func (i tempIndex) env() []string { return []string{"GIT_INDEX_FILE=" + filepath.Join(i.dir, "index")} }

// remove deletes the index. If that fails, Tidy does it later.
func (i tempIndex) remove() { _ = os.RemoveAll(i.dir) }
