package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/runner/internal/environment"
	"github.com/ralphbot/ralphbot/runner/internal/record"
)

// OpenScratch starts a sandbox in which an agent tries recipes. It has the base and the recipe's tools.
// No setup has run in it, so the agent meets what a clean sandbox will.
func (w *Workspace) OpenScratch(ctx context.Context, step *record.Step, agent AgentNeeds) (*Sandbox, error) {
	step.Doing(activity.Waiting, "")
	plan, err := w.layers.ensure(ctx, step)
	if err != nil && !errors.As(err, new(SetupError)) { // that is what the agent is here to mend
		return nil, err
	}
	l := step.Loop
	spec, policy := agent.equip(l)
	policy.Ecosystems = slices.Concat(policy.Ecosystems, environment.Registries)
	session := w.host.Gateway.Session(policy)
	spec.Gateway = w.Clone.WithHistory(session)
	spec.Layers = w.host.installer.Layers(plan)
	box, err := w.host.Backend.Start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("starting a sandbox: %w", err)
	}
	trying, files := plan.ForTrying()
	s := w.newSandbox(box, session, *l.Config, l.SnapshotSource(), trying)
	err = w.fill(ctx, step, s, plan)
	if err == nil {
		err = box.WriteFiles(ctx, files...)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}
