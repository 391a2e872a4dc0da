package clone

import (
	"context"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// maxSubmodules bounds those of one commit, nested ones included, which also ends a cycle.
const maxSubmodules = 200

// A submodule is a commit of another repository, at a path from the workspace.
type submodule struct {
	repo.Submodule
	path, commit string
	// parent is the folder of the repository that includes it.
	parent string
}

// eachSubmodule visits those that the changes bring, as the commit declaredIn names them. If visit
// reports that one is in the mirror, its own submodules are visited too.
func (c Clone) eachSubmodule(ctx context.Context, declaredIn string, changes []repo.Change, visit func(submodule) (bool, error)) error {
	if !slices.ContainsFunc(changes, func(change repo.Change) bool { return change.New.IsSubmodule() }) {
		return nil
	}
	remote, err := c.Source.Remote(ctx)
	if err != nil {
		return err
	}
	pending, err := c.submodulesIn(ctx, submodule{Submodule: repo.Submodule{URL: remote.URL}, commit: declaredIn}, changes)
	for i := 0; err == nil && i < min(len(pending), maxSubmodules); i++ {
		var present bool
		present, err = visit(pending[i])
		if err != nil || !present {
			continue
		}
		var nested []submodule
		changes, err = c.Mirror.Changes(ctx, repo.EmptyTree, pending[i].commit)
		if err == nil {
			nested, err = c.submodulesIn(ctx, pending[i], changes)
		}
		pending = append(pending, nested...)
	}
	return err
}

func (c Clone) submodulesIn(ctx context.Context, parent submodule, changes []repo.Change) ([]submodule, error) {
	declared, err := c.Mirror.Submodules(ctx, parent.commit)
	var found []submodule
	for _, change := range changes {
		if !change.New.IsSubmodule() {
			continue
		}
		s := submodule{Submodule: declared[change.Path()], path: path.Join(parent.path, change.Path()), commit: change.New.Blob, parent: parent.path}
		if strings.HasPrefix(s.URL, "../") || strings.HasPrefix(s.URL, "./") {
			s.URL = resolve(parent.URL, s.URL)
		}
		found = append(found, s)
	}
	return found, err
}

// resolve follows a relative address as git does, from the parent's taken as a folder.
func resolve(parent, relative string) string {
	if joined, err := url.JoinPath(parent, relative); err == nil {
		return joined
	}
	host, repository, _ := strings.Cut(parent, ":") // git's own form for SSH is no URL
	return host + ":" + path.Join(repository, relative)
}

// fetchSubmodule reports whether the submodule's commit could be had.
func (c Clone) fetchSubmodule(ctx context.Context, s submodule) (bool, error) {
	if s.URL == "" {
		return false, nil
	}
	remote, err := c.Source.Submodule(ctx, origin.Submodule{Path: s.path, URL: s.URL})
	if err == nil {
		_, err = c.Mirror.At(remote).FetchWhole(ctx, s.commit)
	}
	if errors.Is(err, origin.ErrOutOfReach) || errors.Is(err, repo.ErrNoBranch) || repo.Refused(err) {
		return false, nil
	}
	return err == nil, err
}
