// Package agent runs a coding agent's CLI in a sandbox and parses its output.
//
// An [Agent] knows how to start one CLI and how to read what it prints. [Agent.Run] gives it a
// prompt, reports its work as events and returns its final message. [ParseClaim] finds the claim in
// that message. A claim is only the agent's word. Nothing here decides that a task is done, and the
// reason that a model request failed comes from the gateway, never from the agent's output.
//
// A CLI's settings are written to the sandbox's home before each run, so they add no file to a
// commit. They point the CLI at the gateway, with a placeholder for the key.
//
// # Adding an agent
//
//  1. Write a file like codex.go that declares an Agent. Its launch function returns the command
//     line, variables and settings files for one run. Its reader turns each line of output into
//     events. For a CLI that prints JSON lines, embed stream and write only the method line.
//  2. If the CLI has a stop hook, set stopHook and have the hook run hookCommand. See stop.go.
//  3. List the Agent in [All], in agent.go. The runner takes the names of the agents from there.
//  4. Pin the CLI in testdeps/package.json, add the Agent to tested in run_test.go, and record a
//     good run and a 401 as testdata/NAME-ok.jsonl and testdata/NAME-401.jsonl.
//  5. Add it to the table in docs/agents.md. To ship the CLI in the default sandbox image, add it
//     to package.json and assemble.sh in deploy/sandbox.
//
// The contract test runs the real CLI against a scripted model. It covers a finished task, the stop
// hook, instruction files, repo_tools, web_tools, resuming, a bad key, rate limits and a spent
// budget:
//
//	go test ./runner/internal/agent -run TestContract/NAME
package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// An Agent describes how to run one coding agent's CLI. It is a plain value with no state, so any
// number of runs can share it.
type Agent struct {
	Name string
	// Program is the executable that must be installed.
	Program string
	// Command is the operator's shell command, for an agent made by [Command] or [ACP]. Those have no Program.
	Command string
	// Install is the command that installs Program.
	Install string
	// Provider is the gateway's name for the model API that the CLI uses. It is empty for an agent
	// made by [Command], and for a CLI that can only reach its maker's own service.
	Provider string
	// PassEnv and Hosts are for a CLI that cannot use the gateway's model route. PassEnv names the
	// variable with its key, which the operator must pass into the sandbox. Hosts are the hosts
	// that it must reach.
	PassEnv string
	Hosts   []string

	// providers lists, in order of preference, the APIs of a CLI that can use more than one.
	providers []string
	stopHook  bool
	launch    func(job) launch
	newReader func(r Request, emit func(Event)) reader
	// converse runs the command of a CLI that is talked to, instead of being given one prompt. It is nil for the others.
	converse func(context.Context, *sandbox.Sandbox, sandbox.Command, job, *output) (exit int, err error)
	// defaultModel is what the CLI asks for when it is given no model, if it has a default of its own.
	defaultModel string
}

// A reader parses the standard output of one run.
type reader interface {
	// line handles one line, without its line ending. cut is set if the line was too long, and text
	// is only its start.
	line(text []byte, cut bool)
	// finished reports whether the agent has said that it has no more to do.
	finished() bool
	// result returns the run's Result, except for the exit status.
	result() Result
}

// All returns the built-in agents, in order of preference.
func All() []Agent {
	return []Agent{claude, codex, gemini, openCode, copilot, cursor, codeBuddy}
}

// Lookup returns the agent of that name. The ACP agent has no command yet.
func Lookup(name string) (Agent, error) {
	var known []string
	for _, a := range append(All(), ACP("")) {
		if strings.EqualFold(a.Name, strings.TrimSpace(name)) {
			return a, nil
		}
		known = append(known, a.Name)
	}
	return Agent{}, fmt.Errorf("unknown agent %q; the agents are: %s", name, strings.Join(known, ", "))
}

// For returns a copy of the agent with Provider set for a model: to the provider that the model's
// name indicates, or else to the first that has a key. An agent with only one provider is returned
// unchanged.
func (a Agent) For(model string, hasKey func(provider string) bool) Agent {
	if named, _ := splitModel(model); slices.Contains(a.providers, named) {
		a.Provider = named
	} else if i := slices.IndexFunc(a.providers, hasKey); i >= 0 {
		a.Provider = a.providers[i]
	}
	return a
}

// A Request is the input of one run of an agent.
type Request struct {
	// Prompt goes to standard input. It must not start with "/", which some CLIs
	// take for a command.
	Prompt string
	// These four reach every agent as RALPH_ROLE, RALPH_TASK_ID,
	// RALPH_ITERATION and RALPH_ATTEMPT.
	Role, TaskID       string
	Iteration, Attempt int
	// Model is optional. A command finds it in RALPH_MODEL.
	Model string
	// Args are extra arguments. A command finds them in "$@".
	Args []string
	// Resume is the Session of an earlier Result in the same sandbox, or empty
	// for a fresh conversation.
	Resume string
	// Env holds extra NAME=value pairs. They cannot override ralphbot's own variables.
	Env []string
	// RepoTools loads the repository's hooks, plugins and MCP servers.
	RepoTools bool
	// WebTools leaves the provider's own web search on.
	WebTools bool
	// OnStop is called with the final message when the agent tries to stop, if
	// its CLI has a stop hook. An answer other than "" goes to the model, which
	// carries on. After two such answers the agent stops without a call. OnStop
	// may take long, but must return when ctx ends. It never overlaps itself or
	// OnEvent, and is not called after Run returns. It may be nil.
	OnStop func(ctx context.Context, final string) (sendBack string)
	// OnEvent is never called concurrently, nor after Run returns. It may be nil.
	OnEvent func(Event)
}

// Result is how a run ended. Its texts are valid UTF-8 without NUL.
type Result struct {
	// Final is the agent's final message alone, or the end of a very long one.
	Final string
	// Session resumes the conversation; empty if the agent cannot.
	Session string
	// Resumed is whether the run went on with an earlier conversation.
	Resumed bool
	Exit    int
	// Failure is the CLI's own error or the end of its standard error. It is
	// empty if the agent ended normally.
	Failure string
}

// Event is one step of an agent's work.
type Event struct {
	Kind EventKind
	// Text is the text, or a tool call's command, path or query. It is valid
	// UTF-8 without NUL, and shortened if long.
	Text string
	// Tool is set for ToolCall and ToolResult.
	Tool ToolKind
	// Failed marks a ToolResult that is an error.
	Failed bool
}

// EventKind says what an Event is.
type EventKind string

// The kinds of event.
const (
	Text       EventKind = "text"
	Thinking   EventKind = "thinking"
	ToolCall   EventKind = "tool_call"
	ToolResult EventKind = "tool_result"
	Notice     EventKind = "notice" // from the CLI, not the model: standard error, retries
)

// ToolKind says what a tool does, whatever its agent calls it.
type ToolKind string

// The kinds of tool.
const (
	Shell  ToolKind = "shell"
	Read   ToolKind = "read"
	Search ToolKind = "search"
	Write  ToolKind = "write"
	Web    ToolKind = "web"
	Todo   ToolKind = "todo"
	Other  ToolKind = "other"
)
