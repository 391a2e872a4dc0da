package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Entry is a path in a tree. With an empty Blob, the path is absent.
type Entry struct {
	Path, Mode, Blob string
}

// The modes of a tree's entries, as git prints them.
const (
	modeFolder     = "040000"
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeSubmodule  = "160000"
)

// EmptyTree is the id of the tree with no files, which git always knows.
const EmptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// The limits on a tree. A few kilobytes of trees that name each other many times
// can stand for billions of files, and git's strict checks let them pass.
const (
	maxDepth = 1000
	maxPath  = 64 << 10
	// maxTreeCost bounds the memory that it takes to list a tree, in bytes. It allows
	// about a million files. Each entry costs entryCost, its path and, for a folder, its object.
	maxTreeCost = 256 << 20
	entryCost   = 200
)

var (
	errTooDeep  = &Unusable{Reason: fmt.Sprintf("folders are nested over the limit of %d deep", maxDepth)}
	errTooLong  = &Unusable{Reason: fmt.Sprintf("a path is over the limit of %d KB", maxPath>>10)}
	errTooLarge = &Unusable{Reason: "the tree is over the limit of about a million files and folders"}
)

// Tree returns the id of a commit's tree.
func (m *Mirror) Tree(ctx context.Context, commit string) (string, error) {
	tree, err := m.resolve(ctx, commit+"^{tree}")
	return tree.id, err
}

// boundedTree returns the id of a tree, or of a commit's tree, and an *Unusable if that is over
// the limits. Call it before a command that holds all of a tree in memory, such as git diff-tree,
// or that reads its files, which it fetches if they are missing.
func (m *Mirror) boundedTree(ctx context.Context, name string) (string, error) {
	tree, err := m.resolve(ctx, name+"^{tree}")
	if err != nil {
		return "", err
	}
	if _, ok := m.withinLimits.Load(tree.id); !ok {
		if err := m.checkLimits(ctx, tree); err != nil {
			return "", err
		}
		m.withinLimits.Store(tree.id, true)
	}
	return tree.id, m.completeTree(ctx, tree.id)
}

// checkLimits measures a tree with git ls-tree, which prints each entry as it
// comes to it. So git can be ended as soon as the tree is over a limit.
func (m *Mirror) checkLimits(ctx context.Context, root object) error {
	cost := root.size
	if cost > maxTreeCost {
		return errTooLarge
	}
	ctx, stopGit := context.WithCancel(ctx)
	defer stopGit()
	listing, stdout := io.Pipe()
	defer listing.Close()
	go func() {
		stdout.CloseWithError(m.run(ctx, call{args: []string{"ls-tree", "-r", "-t", "-z", root.id}, stdout: stdout}))
	}()

	records := bufio.NewReaderSize(listing, maxPath)
	folderSizes := map[string]int{}
	for {
		record, err := records.ReadSlice(0)
		switch {
		case err == io.EOF: // only the end of a git that succeeded, and no error that wraps it
			return nil
		case errors.Is(err, bufio.ErrBufferFull):
			return errTooLong
		case err != nil:
			return err
		}
		entry := parseEntry(string(record[:len(record)-1]))
		if strings.Count(entry.Path, "/") > maxDepth {
			return errTooDeep
		}
		if _, known := folderSizes[entry.Blob]; entry.Mode == modeFolder && !known {
			folder, err := m.resolve(ctx, entry.Blob)
			if err != nil {
				return err
			}
			folderSizes[entry.Blob] = folder.size
		}
		cost += entryCost + len(entry.Path) + folderSizes[entry.Blob]
		if cost > maxTreeCost {
			return errTooLarge
		}
	}
}

// parseEntry reads a record of git ls-tree, which is "MODE TYPE ID", a tab and the path.
func parseEntry(record string) Entry {
	head, path, _ := strings.Cut(record, "\t")
	mode, rest, _ := strings.Cut(head, " ")
	_, id, _ := strings.Cut(rest, " ")
	return Entry{Path: path, Mode: mode, Blob: id}
}

// splitRecords splits the output of a git command with -z, in which each record ends with NUL.
func splitRecords(out string) []string {
	records := strings.Split(out, "\x00")
	return records[:len(records)-1]
}
