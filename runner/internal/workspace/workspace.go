// Package workspace gives a loop fresh sandboxes, each at the commit that is asked for.
//
// A snapshot is a commit of the base after setup and one run of the checks, frozen with its
// caches. A Workspace finds one on this machine or makes it, and every Sandbox that it opens is a
// throwaway copy of it. No agent ever runs in a snapshot, and a Sandbox is never used for a second
// purpose, so nothing that an agent does can reach the judge or another loop.
//
// Start reading at Workspace.Open. snapshot.go says which loops may share a snapshot.
package workspace

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/runner/internal/clone"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// A Workspace holds one loop's snapshot, which keeps it from being pruned, and the spare sandboxes of that
// snapshot. Steps that run at once share it.
type Workspace struct {
	// Clone moves the repository into sandboxes and out of them.
	Clone clone.Clone

	host   *Host
	layers layers
	// repoKey names the repository on this machine.
	repoKey string
	// closing counts the sandboxes and spares that are being removed in the background.
	closing sync.WaitGroup

	mu   sync.Mutex
	held *snapshot
	// lastAgent is the kind of sandbox that the last agent had, and so the kind of spare that the next will want.
	lastAgent sandbox.Spec
}

// New returns a Workspace that has started nothing yet.
func New(host *Host, from clone.Clone, repoKey string) *Workspace {
	return &Workspace{Clone: from, host: host, layers: layers{installer: host.installer}, repoKey: repoKey}
}

// Close gives up the snapshot, and returns when its spares and the sandboxes that were closed are gone.
func (w *Workspace) Close() {
	w.mu.Lock()
	w.replaceSnapshot(nil)
	w.mu.Unlock()
	w.AwaitRemovals()
	w.layers.release()
}

// AwaitRemovals returns when the sandboxes that were closed no longer take up the disk.
func (w *Workspace) AwaitRemovals() { w.closing.Wait() }

// A Request says what a sandbox is for.
type Request struct {
	Commit string
	// Unfinished is a commit of earlier work, to be laid on top as uncommitted changes. It may be empty.
	Unfinished string
	Config     config.Config
	// Agent is nil for the judge, whose sandbox cannot reach the model.
	Agent *AgentNeeds
}

// AgentNeeds is what an agent's sandbox has beyond the judge's.
type AgentNeeds struct {
	Name string
	// Hosts are opened for the agent's CLI.
	Hosts []string
	// CLIs is false for the operator's own command, which needs none of the agents' CLIs.
	CLIs bool
}

// equip returns the spec and the policy of the agent's sandbox.
func (n AgentNeeds) equip(l loop.Loop) (sandbox.Spec, gateway.Policy) {
	spec := specFor(l, n.Name)
	spec.Agents = n.CLIs
	policy := policyOf(l)
	policy.Model = true
	policy.WebTools = l.Config.WebTools
	policy.Hosts = append(policy.Hosts, n.Hosts...)
	return spec, policy
}

// Open starts a fresh sandbox, and makes the snapshot first if this machine has none that will do.
func (w *Workspace) Open(ctx context.Context, step *record.Step, r Request) (*Sandbox, error) {
	step.Doing(activity.Waiting, "")
	chosen, err := w.chooseSnapshot(ctx, step)
	if err != nil {
		return nil, err
	}
	from, _, err := w.ensureSnapshot(ctx, step, chosen)
	if err != nil {
		return nil, err
	}
	spec := specFor(step.Loop, judgeLabel)
	policy := policyOf(step.Loop)
	if r.Agent != nil {
		spec, policy = r.Agent.equip(step.Loop)
	}
	spec.Layers = w.host.installer.Layers(from.plan)
	session := w.host.Gateway.Session(policy)
	connected := spec
	connected.Gateway = w.Clone.WithHistory(session)
	box, err := from.spares.Take(ctx, connected, r.Commit, r.Unfinished)
	if err != nil {
		return nil, err
	}
	if step.Iteration.Number != 0 {
		from.spares.Want(step.Loop.Head, w.sparesAfter(step, spec)...)
	}
	s := w.newSandbox(box, session, r.Config, from.Commit, from.plan)
	if err := cmp.Or(w.Clone.Update(ctx, box, step.Loop, from.Commit, r.Commit, r.Unfinished), s.variables.Reload(ctx, box)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// The labels of the sandboxes that no agent uses.
const (
	judgeLabel = "judge"
	setupLabel = "setup"
)

func specFor(l loop.Loop, user string) sandbox.Spec {
	project := path.Base(filepath.ToSlash(cmp.Or(l.Issue.Repo, "project")))
	return sandbox.Spec{Image: l.Config.Image, Label: sandbox.Label{Agent: user, Project: project, Loop: l.ID}}
}

// policyOf is what all of a loop's sandboxes may reach.
func policyOf(l loop.Loop) gateway.Policy {
	p := gateway.Policy{Hosts: slices.Concat(l.Config.Network.Allow, l.Granted.Hosts), Ecosystems: l.Ecosystems}
	if len(p.Ecosystems) == 0 && l.NoChecks == questions.AddChecks {
		p.Ecosystems = gateway.Ecosystems // the project has yet to choose its language
	}
	return p
}

// maxSpares bounds the sandboxes that wait for agents, and those that wait for the judge.
const maxSpares = 4

// sparesAfter lists the sandboxes that will be needed soon, after the one that the step has just taken.
func (w *Workspace) sparesAfter(step *record.Step, taken sandbox.Spec) []sandbox.Spec {
	l := step.Loop
	pending := 0
	for _, task := range l.Tasks {
		if task.State == loop.Pending {
			pending++
		}
	}
	forJudge := specFor(l, judgeLabel)
	forJudge.Layers = taken.Layers
	judges := pending
	agents := pending - len(l.Running)
	w.mu.Lock()
	defer w.mu.Unlock()
	if taken == forJudge {
		judges--
	} else {
		w.lastAgent = taken
	}
	switch role := step.Iteration.Role; {
	case role == roles.Planner:
		judges = 0
		agents = 1
	case role == roles.Builder && l.Config.Review:
		agents = max(agents, 1)
	}
	if len(l.Config.Checks) == 0 {
		judges = 0
	}
	repeat := func(spec sandbox.Spec, n int) []sandbox.Spec {
		return slices.Repeat([]sandbox.Spec{spec}, max(0, min(n, max(1, l.Config.Parallel), maxSpares)))
	}
	return slices.Concat(repeat(forJudge, judges), repeat(w.lastAgent, agents))
}
