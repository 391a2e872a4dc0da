package repo

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/origin"
)

// A mirror is a partial clone: it has every commit and tree of a history, and a blob only once something has
// needed it. Git is told so only when it talks to the remote. No other command can then fetch what an agent names.

// promisor is git's name for the remote while it fetches or pushes.
const promisor = "ralphbot"

// partialRemote returns the variables with which git may leave blobs at a remote, and get them from there.
// A shallow remote is never such a one: git would fetch the commit at which its history ends, and in that fetch
// do so again, without end.
func partialRemote(remote origin.Remote) []string {
	if remote.Shallow {
		return credentials(remote)
	}
	const section = "remote." + promisor + "."
	settings := []setting{{section + "url", remote.URL}, {section + "promisor", "true"}, {section + "partialCloneFilter", "blob:none"}}
	if filepath.IsAbs(remote.URL) {
		settings = append(settings, setting{section + "uploadPack", "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack"})
	}
	return credentials(remote, settings...)
}

// fetchObjects gets objects by their ids, as git itself does for a partial clone.
func (r Remote) fetchObjects(ctx context.Context, ids []string, settings ...string) error {
	if len(ids) == 0 {
		return nil
	}
	return r.mirror.run(ctx, call{
		env: partialRemote(r.access), stdin: strings.NewReader(strings.Join(ids, "\n") + "\n"), settings: settings,
		args: slices.Concat(fetchArguments, []string{"--filter=blob:none", "--stdin", promisor}),
	})
}

// fetchBlobs gets blobs from the Origin. A failure is never [Refused], since it says nothing of the objects at hand.
func (m *Mirror) fetchBlobs(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	remote, err := m.origin(ctx)
	if err == nil {
		err = m.At(remote).fetchObjects(ctx, ids, "-c", "fetch.negotiationAlgorithm=noop")
	}
	if Refused(err) {
		return fmt.Errorf("fetching the contents of files: %s", err.Error())
	}
	return err
}

// completeTree fetches the blobs of a tree that the mirror lacks.
func (m *Mirror) completeTree(ctx context.Context, tree string) error {
	if _, done := m.complete.Load(tree); done {
		return nil
	}
	missing, err := m.git(ctx, "rev-list", "--objects", "--missing=print", "--quiet", tree)
	if err == nil {
		err = m.fetchBlobs(ctx, strings.Fields(strings.ReplaceAll(missing, "?", "")))
	}
	if err == nil {
		m.complete.Store(tree, true)
	}
	return err
}

// completeAll makes sure that the mirror has every file of some commits or trees.
func (m *Mirror) completeAll(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, err := m.boundedTree(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
