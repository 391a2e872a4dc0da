package runner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/runner/internal/branch"
	"github.com/ralphbot/ralphbot/runner/internal/clone"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/space"
	"github.com/ralphbot/ralphbot/runner/internal/verify"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// A lease is a runner's exclusive hold on one loop, with what the loop needs on this machine meanwhile.
// It lasts until the loop has to wait. Its methods are the steps of the loop.
type lease struct {
	runner       *Runner
	store        Store
	origin       Origin
	ceilings     loop.Ceilings
	copilotToken CopilotToken
	onlyPlans    bool
	// budget is shared by the iterations that run at once.
	budget *gateway.Budget

	// branch and workspace are nil until open. They change only while no step runs.
	branch    *branch.Branch
	workspace *workspace.Workspace
}

func newLease(r *Runner, store Store, from Origin, watch Watch, l loop.Loop) *lease {
	return &lease{
		runner: r, store: store, origin: from, ceilings: watch.Ceilings, copilotToken: watch.CopilotToken, onlyPlans: watch.OnlyPlans,
		budget: gateway.NewBudget(l.Budget(), l.Usage.CostUSD),
	}
}

// isOpen is false before open, and after somebody has removed the mirror.
func (l *lease) isOpen() bool { return l.branch != nil && !l.branch.Mirror.Gone() }

// open makes sure that the disk has space for an action, and that the mirror is there. No other step may run meanwhile.
func (l *lease) open(ctx context.Context, step *record.Step, action loop.ActionKind) error {
	// A push writes next to nothing here, so finished work gets out even when the disk is full.
	pushes := action == loop.Push || action == loop.PushPreview || action == loop.ReadBranch
	if !pushes && l.diskCramped() != nil {
		if l.workspace != nil {
			l.workspace.AwaitRemovals()
		}
		l.runner.tidy(ctx)
		if err := l.diskCramped(); err != nil {
			return err
		}
	}
	if l.isOpen() {
		return nil
	}
	l.close()
	key := repoKey(step.Loop.Issue)
	opened, err := branch.Open(ctx, step, l.origin, filepath.Join(l.runner.mirrorsDir(), key+".git"))
	if err != nil {
		return err
	}
	l.branch = opened
	l.workspace = workspace.New(l.runner.host, clone.Clone{Mirror: opened.Mirror, Source: l.origin}, key)
	return nil
}

// close gives up all that the lease holds on this machine.
func (l *lease) close() {
	if l.branch == nil {
		return
	}
	l.workspace.Close()
	l.branch.Close()
	l.workspace = nil
	l.branch = nil
}

func (l *lease) diskCramped() error { return space.Of(l.runner.options.Dir).Cramped() }

func (l *lease) verifier(step *record.Step) *verify.Verifier {
	return &verify.Verifier{Step: step, Workspace: l.workspace, Mirror: l.branch.Mirror, Author: l.branch.Author, Secrets: l.runner.passed}
}

// repoKey names a repository on this machine, the same after a rename.
func repoKey(issue loop.Issue) string {
	name := issue.Repo
	if issue.RepoID != 0 {
		name = fmt.Sprint(issue.RepoID)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(name)))
}
