package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/local"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/project"
	"github.com/ralphbot/ralphbot/internal/tui"
	"github.com/ralphbot/ralphbot/runner"
)

// terminalLoop wires a runner to a checkout and a terminal, for run, plan and init --try.
type terminalLoop struct {
	dataFlag
	agentFlags
	// name identifies this loop's folder among those of the repository.
	name    string
	project project.Project
	origin  *local.Origin
	session local.Session
	// spent reports whether a stored loop should be replaced by a new one.
	spent func(loop.Loop) bool

	// last is the loop as run left it.
	last loop.Loop
}

func (t *terminalLoop) run(ctx context.Context) (summary local.Summary, err error) {
	summary = local.Summarise(loop.Loop{BranchState: loop.BranchState{Branch: t.origin.Branch}}, local.Failed, "")
	if err := t.origin.CheckObjects(ctx, t.origin.Branch); err != nil {
		return summary, err
	}
	store, err := local.OpenStore(t.origin.StateDir(t.name), loop.Issue{Repo: t.origin.Root, Title: t.project.Title}, t.spent)
	if errors.Is(err, local.ErrBusy) {
		return summary, fmt.Errorf("%s: %w; wait for that one, or stop it with Ctrl-C", t.name, err)
	} else if err != nil {
		return summary, err
	}
	outcome, reason, err := t.runSession(ctx, store)
	if err != nil {
		reason = err.Error()
	}
	t.last = store.Loop()
	summary = local.Summarise(t.last, outcome, reason)
	summary.Branch = t.origin.Branch
	summary.Dir = store.Dir
	return summary, errors.Join(err, store.Close(summary))
}

func (t *terminalLoop) runSession(ctx context.Context, store *local.Store) (local.Outcome, string, error) {
	t.origin.Loop = store.Loop
	sources, err := t.origin.Sources(ctx, t.project)
	if ctx.Err() != nil {
		return local.Interrupted, "interrupted", nil
	} else if err != nil {
		return local.Failed, "", err
	}
	t.origin.Flags = agentOverride(t.Agent, sources)
	sources = append(sources, t.origin.Flags...)
	log, err := os.OpenFile(filepath.Join(store.Dir, local.LogFile), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return local.Failed, "", err
	}
	defer log.Close()
	progress := func(line string) { fmt.Fprintln(os.Stderr, line) }
	loopRunner, findings := preflight(ctx, t.dataFlag, t.agentFlags, sources, slog.New(slog.NewTextHandler(log, nil)), func(line string) { progress(line) })
	if ctx.Err() != nil {
		return local.Interrupted, "interrupted", nil
	} else if loopRunner == nil {
		return local.Failed, "", problems(findings)
	}

	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	view := tui.Open(tui.Options{In: os.Stdin, Out: os.Stderr, Interrupt: interrupt})
	defer view.Close()
	progress = view.Note
	if !t.session.PlanOnly && !t.session.BaseOnly {
		view.Note("Working on the branch " + t.origin.Branch + ". Files of this run: " + store.Dir)
	}
	if t.origin.Uncommitted(ctx, t.project.File) {
		view.Note("Your uncommitted changes stay as they are, and the agent does not see them.")
	}
	view.Show(store.Loop())
	store.OnChange = view.Show
	store.OnSetBack = func(e loop.SetBack) {
		if e.Detail != "" {
			view.Note("  Cause: " + e.Detail)
		}
	}
	t.session.Store = store
	t.session.View = view
	t.session.Reread = t.origin.Forget
	t.session.Work = func(ctx context.Context, enough func(loop.Loop) bool) error {
		return loopRunner.Work(ctx, store, t.origin, runner.Watch{Activity: view.Activity, Enough: enough, OnlyPlans: t.session.PlanOnly})
	}
	outcome, reason, err := t.session.Run(ctx)
	if err == nil && outcome != local.Interrupted {
		tui.Notify("ralphbot: "+string(outcome), reason)
	}
	return outcome, reason, err
}

// agentOverride turns --agent into a source of config. If the config names another agent, it also
// clears the model and arguments, which were meant for that one.
func agentOverride(agent string, sources []config.Source) []config.Source {
	if agent == "" {
		return nil
	}
	override := fmt.Appendf(nil, "agent: %q\n", agent)
	if c, err := config.Load(sources...); err == nil && c.Agent.Build != "" && !strings.EqualFold(c.Agent.Build, agent) {
		override = append(override, "model: ''\nargs: ''\n"...)
	}
	return []config.Source{{Name: "--agent", Data: override}}
}
