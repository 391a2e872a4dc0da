package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/runner/internal/catalog"
	"github.com/ralphbot/ralphbot/runner/internal/environment"
	"github.com/ralphbot/ralphbot/runner/internal/judge"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/spare"
)

// maxCandidates bounds the snapshots of earlier bases that a loop considers.
const maxCandidates = 8

// snapshot is the one that a Workspace's sandboxes are copies of.
type snapshot struct {
	catalog.Entry
	// chosenFor is the commit that the loop wanted a snapshot of. The snapshot's own may be older.
	chosenFor string
	plan      environment.Plan
	spares    *spare.Pool
	// release lets it be pruned again.
	release func()
}

// recipe names all that a snapshot is made from but its commit. Repositories and base
// branches never share one, and one in which an agent's commit has run is its loop's alone.
func (w *Workspace) recipe(l loop.Loop, plan environment.Plan) string {
	owner := ""
	wasBase := slices.ContainsFunc(l.Commits, func(c loop.Commit) bool { return c.OldBase == l.SnapshotCommit })
	if l.SnapshotCommit != "" && !wasBase {
		owner = l.ID + " " + l.SnapshotCommit
	}
	parts := fmt.Appendf(nil, "%q %q %q %q %q %s", l.Base, owner, cmp.Or(l.Config.Image, w.host.Image), l.Config.Setup, l.Config.Env, w.host.digest)
	parts = fmt.Appendf(parts, " %q %q", plan.Keys(), unchecked.Missing(l.Unchecked))
	return fmt.Sprintf("%s-%.12x", w.repoKey, sha256.Sum256(parts))
}

// chooseSnapshot names the snapshot that the loop has been using, or else one that this
// machine has and that will do, or else the one to make.
func (w *Workspace) chooseSnapshot(ctx context.Context, step *record.Step) (catalog.Entry, error) {
	l := step.Loop
	plan, err := w.layers.ensure(ctx, step)
	if err != nil {
		return catalog.Entry{}, err
	}
	recipe := w.recipe(l, plan)
	w.mu.Lock()
	held := w.held
	w.mu.Unlock()
	if held != nil && held.Recipe == recipe && held.chosenFor == l.SnapshotSource() {
		return held.Entry, nil
	}
	known := w.host.catalog().List(recipe, l.SnapshotSource(), time.Now())
	for _, e := range known[:min(len(known), maxCandidates)] {
		if !w.sameSetup(ctx, l.Config.Setup, e.Commit, l.SnapshotSource()) {
			continue
		}
		if _, err := w.hold(ctx, l, e, plan, false); !errors.Is(err, sandbox.ErrNoSnapshot) {
			return e, err
		}
	}
	return catalog.NewEntry(recipe, l.SnapshotSource(), time.Now()), nil
}

// sameSetup reports whether a commit descends from an earlier one with no change that calls for a new snapshot.
func (w *Workspace) sameSetup(ctx context.Context, setup []string, earlier, commit string) bool {
	if earlier == commit {
		return true
	}
	if descends, _ := w.Clone.Mirror.Contains(ctx, commit, earlier); !descends { // also if the mirror has lost the earlier one
		return false
	}
	changes, err := w.Clone.Mirror.Changes(ctx, earlier, commit)
	changed := Paths(changes)
	// These two decide how files were checked out, and which of setup's count as left behind.
	isRule := func(file string) bool { return path.Base(file) == ".gitattributes" || path.Base(file) == ".gitignore" }
	return err == nil && !judge.FeedsSetup(setup, changed...) && !slices.ContainsFunc(changed, isRule)
}

// A build is the making of a snapshot. results are those of the checks on its commit.
type build struct{ results []judge.Result }

// ensureSnapshot makes a snapshot unless this machine has it, and holds it. The build is nil if it was there.
func (w *Workspace) ensureSnapshot(ctx context.Context, step *record.Step, e catalog.Entry) (*snapshot, *build, error) {
	plan, err := w.layers.ensure(ctx, step)
	if err != nil {
		return nil, nil, err
	}
	session := w.host.Gateway.Session(policyOf(step.Loop))
	spec := specFor(step.Loop, setupLabel)
	spec.Snapshot = e.Key()
	spec.Gateway = w.Clone.WithHistory(session)
	spec.Layers = w.host.installer.Layers(plan)
	var built *build
	err = w.host.Backend.Snapshot(ctx, spec, func(box *sandbox.Sandbox) error {
		s := w.newSandbox(box, session, *step.Loop.Config, e.Commit, plan)
		defer s.TakeReport(step)
		if err := w.fill(ctx, step, s, plan); err != nil {
			return err
		}
		results, err := s.prepareSnapshot(ctx, step, plan.Notes)
		built = &build{results}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if built != nil {
		w.list(step, e, catalog.Green{})
	}
	held, err := w.hold(ctx, step.Loop, e, plan, built != nil)
	return held, built, err
}

// fill gives an empty sandbox its tools, its commit and the browser.
func (w *Workspace) fill(ctx context.Context, step *record.Step, s *Sandbox, plan environment.Plan) error {
	if err := w.host.installer.CopyLayers(ctx, s.Box, requestFor(step), plan); err != nil {
		return err
	}
	if err := s.Box.WriteFiles(ctx, w.host.Files...); err != nil {
		return err
	}
	if err := w.Clone.Create(ctx, s.Box, step.Loop, s.snapshotCommit); err != nil {
		return err
	}
	if err := environment.AddBrowser(ctx, s.Box); err != nil {
		return err
	}
	return s.variables.Reload(ctx, s.Box)
}

// prepareSnapshot runs setup and then the checks, which fills their caches. gaps may explain a failure of setup.
func (s *Sandbox) prepareSnapshot(ctx context.Context, step *record.Step, gaps []string) ([]judge.Result, error) {
	failed, err := s.Shell(step).Setup(ctx)
	if err != nil {
		return nil, err
	}
	if failed != nil {
		s.TakeReport(step)
		return nil, setupFailed(step, gaps, *failed)
	}
	if err := s.Settle(ctx, s.snapshotCommit); err != nil {
		return nil, err
	}
	results, err := s.Shell(step).CheckBase(ctx, baseChecks(step.Loop))
	if err != nil {
		return nil, err
	}
	if err := s.Box.KillAll(ctx); err != nil {
		return nil, err
	}
	return results, s.Settle(ctx, s.snapshotCommit)
}

// hold makes a snapshot the Workspace's. One that it holds already stays, unless it has just been built anew.
func (w *Workspace) hold(ctx context.Context, l loop.Loop, e catalog.Entry, plan environment.Plan, rebuilt bool) (*snapshot, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.held; last != nil && last.Entry == e && last.chosenFor == l.SnapshotSource() && !rebuilt {
		return last, nil
	}
	release, err := w.host.Backend.Keep(ctx, e.Key())
	if err != nil {
		return nil, err
	}
	spares := spare.NewPool(spare.Source{
		Backend: w.host.Backend, Mirror: w.Clone.Mirror, Snapshot: e.Key(), Commit: e.Commit, Base: l.SnapshotSource(), MaxAge: w.host.SpareAge,
	})
	w.replaceSnapshot(&snapshot{Entry: e, chosenFor: l.SnapshotSource(), plan: plan, release: release, spares: spares})
	return w.held, nil
}

// replaceSnapshot gives up the last snapshot in the background. The caller holds w.mu.
func (w *Workspace) replaceSnapshot(next *snapshot) {
	if last := w.held; last != nil {
		w.closing.Go(func() {
			last.spares.Close()
			last.release()
		})
	}
	w.held = next
}

// list enters a snapshot in the catalog. If that fails, the next loop only takes longer.
func (w *Workspace) list(step *record.Step, e catalog.Entry, green catalog.Green) {
	if err := w.host.catalog().Put(e, green); err != nil {
		step.Log.Warn("listing the snapshot", "error", err)
	}
}
