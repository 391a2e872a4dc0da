package attempt

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// A Sandbox is an agent's. It is kept from one attempt at a task to the next, so that the agent keeps its conversation.
// The zero value is not open.
type Sandbox struct {
	*workspace.Sandbox
	// task is the one being built here on top of head, or "" for any other role than the builder.
	task, head string
	// conversation is the agent's, and can be resumed while this sandbox lives.
	agent, conversation string
	// restored means that earlier work was laid on the head, perhaps with conflicts.
	restored bool
	// lost means that there was earlier work, which could not be restored.
	lost bool
	// kept means that an earlier attempt worked here.
	kept bool
	// given holds the notes as the agent got them, by name, and laidOut all that ralphbot wrote for it, by path.
	given, laidOut map[string][]byte
	// omitted is what the agent changed and the tree that was last read does not hold.
	omitted omissions
	// saving lets one goroutine at a time read the working tree.
	saving sync.Mutex
}

// Task returns the one whose next attempt can go on here, or "".
func (s *Sandbox) Task() string { return s.task }

// Close removes the sandbox, if it is open.
func (s *Sandbox) Close() {
	if s.Sandbox != nil {
		s.Sandbox.Close()
		s.Sandbox = nil
	}
}

// prepareSandbox gives the attempt a sandbox in which the config's services run until stop is called.
func (a *Attempt) prepareSandbox(ctx context.Context) (stop func(), err error) {
	task := ""
	if a.Step.Iteration.Role == roles.Builder {
		task = a.Step.Iteration.TaskID
	}
	if a.box.Sandbox != nil && task != "" && a.box.task == task && a.box.head == a.Head && a.box.agent == a.Agent.Name {
		a.box.kept = true
		stop, failed, err := a.box.Shell(a.Step).Serve(ctx)
		if failed == nil {
			return stop, err
		}
		// What a service left in the last attempt, such as initdb's folder, can keep it from starting again.
		stop()
	}
	a.box.Close()
	if err := a.openSandbox(ctx, task); err != nil {
		return nil, err
	}
	stop, _, err = a.box.Shell(a.Step).Serve(ctx) // a service that fails in a fresh sandbox is for the judge to report
	return stop, err
}

// openSandbox starts a sandbox at the attempt's head, with the task's earlier work on top.
func (a *Attempt) openSandbox(ctx context.Context, task string) error {
	c := *a.Step.Loop.Config
	unfinished, err := a.loadUnfinished(ctx, task)
	lost := errors.Is(err, errWorkLost)
	if err != nil && !lost {
		return err
	}
	needs := workspace.AgentNeeds{Name: a.Agent.Name, Hosts: a.Agent.Hosts, CLIs: a.Agents.Command == ""}
	repairs := a.Step.Iteration.Role == roles.Setup
	var box *workspace.Sandbox
	if repairs {
		box, err = a.Workspace.OpenScratch(ctx, a.Step, needs)
	} else {
		box, err = a.Workspace.Open(ctx, a.Step, workspace.Request{Commit: a.Head, Unfinished: unfinished, Config: c, Agent: &needs})
	}
	if err != nil {
		return err
	}
	*a.box = Sandbox{Sandbox: box, task: task, head: a.Head, agent: a.Agent.Name, restored: unfinished != "", lost: lost, laidOut: map[string][]byte{}}
	if err := a.Agents.equip(ctx, box.Box, a.Agent.Agent.Agent, c.Image); err != nil || repairs {
		return err
	}
	// If setup fails here, the agent will meet the cause and can mend it.
	_, _, err = box.RerunSetup(ctx, a.Step, cmp.Or(unfinished, a.Head))
	return err
}
