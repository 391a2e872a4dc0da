// Package runner works on a loop: it does what loop.Schedule says, and records what
// came of it, until the loop must wait.
//
// It knows neither Postgres nor GitHub. A Store keeps the loop and its files,
// and an Origin is where the repository lives. Two invariants hold throughout.
// A commit is recorded only after the judge passed exactly its tree, in a
// sandbox that no agent has touched. And whatever matters is recorded before it
// is acted on, so a runner may die at any line.
//
// Start reading at steps.go, which has the steps of a loop on one screen. They are
// carried out by four packages: workspace (fresh sandboxes), attempt (one run of an
// agent), verify (guards, checks and proof) and branch (commits, pushes and merges).
// scheduler.go starts what loop.Schedule names, and fault.go records what goes wrong.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/memory"
	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/attempt"
	"github.com/ralphbot/ralphbot/runner/internal/branch"
	"github.com/ralphbot/ralphbot/runner/internal/clone"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/redact"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// Store keeps one loop and its named files. Like an Origin, it is used by several goroutines.
type Store interface {
	record.Store
	// KeptRecipe returns the recipe of the repository's latest loop whose Repair is kept for that digest, or nil.
	KeptRecipe(ctx context.Context, digest string) (*config.Recipe, error)
	// UseFacts returns those that choose picks from the repository's memory, and keeps them from expiring.
	UseFacts(ctx context.Context, choose func([]memory.Fact) ([]memory.Fact, error)) ([]memory.Fact, error)
}

// RecipeFile is the stored file that holds a repaired recipe, ready to be the repository's config.
const RecipeFile = record.Recipe

// Origin is where one loop's repository lives.
type Origin interface {
	Start(ctx context.Context) (origin.Start, error)
	branch.Origin
	clone.Source
	// Edited reports whether Start would now say something new. It is asked between iterations.
	Edited() bool
}

// Watch is for a caller who follows one loop closely. Its functions may be nil.
type Watch struct {
	// Activity is told of each step and each line of output, from several goroutines.
	Activity func(activity.Activity)
	// Enough is asked before each iteration. If it says so, Work returns.
	Enough func(loop.Loop) bool
	// OnlyPlans means that Enough will say so once there is a plan, so the planner is to build nothing.
	OnlyPlans bool
	// Slot is asked for room before each task that would run beside another. It must not wait for any.
	Slot func() (release func(), ok bool)
	// Ceilings are the operator's as they are now. A loop takes them whenever it is configured.
	Ceilings loop.Ceilings
	// CopilotToken is nil unless the loop is the App's.
	CopilotToken CopilotToken
}

// A CopilotToken mints a token that bills Copilot to the owner of a repository.
type CopilotToken = func(context.Context) (token string, expires time.Time, err error)

// Models says which service answers the agents' requests, and with what credential.
type Models = upstream.Options

// A ModelProvider sells other makers' models.
type ModelProvider = upstream.Provider

// Options configure a Runner.
type Options struct {
	// Dir holds mirrors and snapshots. All of it can be made again.
	Dir string
	// Sandbox names a back end; empty is "auto". SandboxImage is a container's image where the config names none.
	Sandbox, SandboxImage string
	Kubernetes            Kubernetes
	// Progress, if set, is told of slow preparations, such as the building of an image.
	Progress func(line string)
	// SandboxMemory and SandboxDisk bound each sandbox, in bytes. Zero means the default.
	SandboxMemory, SandboxDisk int64
	// Agent is used where the config names none. AgentCommand replaces every agent.
	Agent, AgentCommand string
	// ACPCommand starts the agent named acp.
	ACPCommand string
	// AllowAgents, if it has any, are the only agents that may be chosen.
	AllowAgents []string
	// PassEnv names the variables that sandboxes are given.
	PassEnv []string
	// These four are the gateway's.
	Models                 Models
	PricesFile             string
	AllowHosts, Registries []string
	// Getenv is where the models' keys come from.
	Getenv func(string) string
	Log    *slog.Logger
}

// A Runner works on any number of loops at once. It holds what they share on this machine.
type Runner struct {
	options  Options
	gateway  *gateway.Gateway
	redactor *redact.Redactor
	agents   *attempt.Agents
	// host is nil until a back end for sandboxes has been opened.
	host *workspace.Host
	// largeFiles bounds how many are in memory on their way to a store.
	largeFiles *semaphore.Weighted
	// passed holds the values of Options.PassEnv.
	passed []string
}

// New returns a Runner, having made sure that a sandbox can start.
func New(ctx context.Context, o Options) (*Runner, error) {
	r, err := configured(o)
	if err != nil {
		return nil, err
	}
	_, err = r.openSandboxes(ctx)
	return r, err
}

func configured(o Options) (*Runner, error) {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	for _, name := range strings.Fields(o.Agent + " " + strings.Join(o.AllowAgents, " ")) {
		if _, err := agent.Lookup(name); err != nil {
			return nil, err
		}
	}
	g, err := gateway.New(gateway.Options{
		Models: o.Models, Getenv: o.Getenv, PricesFile: o.PricesFile, AllowHosts: o.AllowHosts, Registries: o.Registries,
	})
	if err != nil {
		return nil, err
	}
	r := &Runner{options: o, gateway: g, largeFiles: semaphore.NewWeighted(2)}
	r.agents = &attempt.Agents{
		Default: o.Agent, Command: o.AgentCommand, Allowed: o.AllowAgents, PassEnv: o.PassEnv, Gateway: g, ACPCommand: o.ACPCommand,
	}
	for _, name := range o.PassEnv {
		value := o.Getenv(name)
		if value == "" {
			return nil, fmt.Errorf("--pass-env takes the name of a variable that is set, and %q is not", strings.SplitN(name, "=", 2)[0])
		}
		r.passed = append(r.passed, value)
	}
	r.redactor = redact.New(append(g.Secrets(), r.passed...)...)
	return r, nil
}

// Work carries a loop on until it waits, sleeps or is complete, or ctx ends.
// Faults are recorded in the loop. An error means that the store failed, or that a step panicked.
func (r *Runner) Work(ctx context.Context, store Store, from Origin, watch Watch) error {
	writer, err := record.Open(ctx, store, r.options.Log, watch.Activity)
	if err != nil {
		return err
	}
	if err := failOrphans(ctx, writer); err != nil {
		return err
	}
	l := newLease(r, store, from, watch, writer.Latest())
	defer l.close()
	return newScheduler(l, writer, watch).run(ctx)
}

// RunGuest makes this process the guest of a sandbox, if it was started as one,
// and then never returns. Call it first in main.
func RunGuest() {
	if len(os.Args) > 1 && os.Args[1] == sandbox.GuestArg {
		os.Exit(sandbox.GuestMain())
	}
}
