package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/internal/plan"
	"github.com/ralphbot/ralphbot/internal/project"
)

// An Origin tells a runner where its loop comes from: the checkout, and the request as the files
// now have it.
type Origin struct {
	Checkout
	Branch string
	// Project reads the request.
	Project func() (project.Project, error)
	// Flags is config from the command line, which wins over the files.
	Flags []config.Source
	// Loop gives the loop as it is now. It is nil if there is none.
	Loop func() loop.Loop

	// last is what Start last read.
	last *reading
}

type reading struct {
	start   origin.Start
	mistake string
}

// Sources returns all sources of config. Later ones override earlier ones.
func (o *Origin) Sources(ctx context.Context, p project.Project) ([]config.Source, error) {
	base, err := o.configBase(ctx)
	if err != nil {
		return nil, err
	}
	own, err := o.Config(ctx, base)
	return slices.Concat(p.Config, own, o.Flags), err
}

// configBase returns the revision whose committed config applies. Once a loop has commits, that is
// the branch that it started from. A config that is committed there later is therefore used, and
// one on another branch is not.
func (o *Origin) configBase(ctx context.Context) (string, error) {
	if o.Loop == nil || !o.Loop().Branched() {
		return o.startingRef(ctx, o.Branch)
	}
	l := o.Loop()
	exists, err := o.HasBranch(ctx, l.Base)
	if exists && l.Base != o.Branch { // no agent's commit may set the rules
		return "refs/heads/" + l.Base, err
	}
	return l.BaseCommit, err
}

func (o *Origin) read(ctx context.Context) reading {
	p, err := o.Project()
	if err != nil {
		return reading{mistake: err.Error()}
	}
	sources, err := o.Sources(ctx, p)
	if err != nil {
		return reading{mistake: err.Error()}
	}
	revised := loop.Revised{Title: p.Title, Body: p.Request, Tasks: p.Tasks, Brief: p.Brief}
	revised.InOrder = inOrder(p)
	if p.Tasks != nil && p.File != "" {
		revised.TaskFile = o.relative(p.File)
	}
	return reading{start: origin.Start{
		Branch: o.Branch, Config: sources,
		Request: &origin.Request{Revised: revised, Instructions: p.Instructions, Notes: p.Notes},
	}}
}

// inOrder reports whether the tasks must run in the order of the file, because the file may not
// state all their dependencies. A checklist states a few at most. Only in tasks.json does a lack of
// dependencies mean that the tasks are independent.
func inOrder(p project.Project) bool {
	if p.Tasks == nil || filepath.Base(p.File) == "tasks.json" {
		return false
	}
	checklist := p.File == "" || strings.EqualFold(filepath.Ext(p.File), ".md")
	return checklist || !slices.ContainsFunc(p.Tasks, func(t plan.Task) bool { return len(t.Dependencies) > 0 })
}

// Start reads the files. The base is the branch itself if that exists, and otherwise what is checked out.
func (o *Origin) Start(ctx context.Context) (origin.Start, error) {
	r := o.read(ctx)
	if ctx.Err() != nil {
		return origin.Start{}, context.Cause(ctx)
	}
	o.last = &r
	if r.mistake != "" {
		return origin.Start{}, origin.Mistake{Err: errors.New(r.mistake)}
	}
	start := r.start
	start.Empty = true
	current, _ := o.git(ctx, "branch", "--show-current")
	start.Base = cmp.Or(current, "HEAD")
	start.BaseRef = "HEAD"
	exists, err := o.HasBranch(ctx, o.Branch)
	if exists {
		start.Base = o.Branch
		start.BaseRef = "refs/heads/" + o.Branch
	}
	return start, err
}

// Forget makes Edited return true, so that the files are read again and a mistake that is still in
// them is reported again.
func (o *Origin) Forget() { o.last = nil }

// Edited reports whether the files differ from what Start last read. It returns true before the
// first call of Start.
func (o *Origin) Edited() bool {
	return o.last == nil || !reflect.DeepEqual(*o.last, o.read(context.Background()))
}

// Remote returns the checkout's path, which git uses as the remote.
func (o *Origin) Remote(ctx context.Context) (origin.Remote, error) {
	shallow, err := o.git(ctx, "rev-parse", "--is-shallow-repository")
	return origin.Remote{URL: o.Root, LargeFiles: filepath.Join(o.gitDir, "lfs", "objects"), Shallow: shallow == "true"}, err
}

// Submodule returns the user's own checkout of a submodule. Without one, it returns a public address,
// since fetching from any other would use the user's keys on a path that the repository chose.
func (o *Origin) Submodule(_ context.Context, s origin.Submodule) (origin.Remote, error) {
	dir := filepath.Join(o.Root, s.Path)
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil && filepath.IsLocal(s.Path) {
		return origin.Remote{URL: dir}, nil
	}
	if strings.HasPrefix(s.URL, "https://github.com/") {
		return origin.Remote{URL: s.URL}, nil
	}
	return origin.Remote{}, origin.ErrOutOfReach
}

// Author returns the git identity of the user who runs ralphbot.
func (o *Origin) Author(ctx context.Context) (origin.Author, error) { return o.author(ctx), nil }

// Signer returns nil, because no rule requires signed commits on a local branch.
func (o *Origin) Signer(context.Context, string, string) (origin.Signer, error) { return nil, nil }
