package attempt

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/shlex"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/record"
)

// Agents are those that the operator lets loops use on this machine.
type Agents struct {
	// Default is used where the config names none. Command replaces every agent.
	Default, Command string
	// ACPCommand starts the agent named acp.
	ACPCommand string
	// Allowed, if it has any, are the only agents that may be chosen.
	Allowed []string
	// PassEnv names the variables that sandboxes are given.
	PassEnv []string
	Gateway *gateway.Gateway
	// InImages means that sandboxes are containers, which have the image's CLIs and not the host's.
	InImages bool

	// started holds each pair of image and agent that has been seen to start.
	started sync.Map
}

// Programs lists what sandboxes need from the host to run an agent: every
// allowed CLI, and the program and script that the operator's command names.
func (as *Agents) Programs() []string {
	var programs []string
	for _, a := range agent.All() {
		if as.allows(a) {
			programs = append(programs, a.Program)
		}
	}
	return slices.Concat(programs, commandPrograms(as.Command), commandPrograms(as.ACPCommand))
}

// commandPrograms lists the program that a command begins with, and its script.
func commandPrograms(command string) []string {
	var programs []string
	for i, word := range strings.Fields(command) {
		word = strings.Trim(word, `"';`)
		if i == 0 && !strings.Contains(word, "/") || i <= 1 && filepath.IsAbs(word) {
			programs = append(programs, word)
		}
	}
	return programs
}

func (as *Agents) allows(a agent.Agent) bool {
	return len(as.Allowed) == 0 || slices.ContainsFunc(as.Allowed, func(name string) bool { return strings.EqualFold(name, a.Name) })
}

// Pick returns the agent of that name, the operator's choice, or the first
// that is installed and has a key. The error says what the operator must do.
func (as *Agents) Pick(name, model string) (agent.Agent, error) {
	if command := as.Command; command != "" {
		var err error
		if as.InImages {
			command, _, err = copyCommand(command)
		}
		return agent.Command(command), err
	}
	name = cmp.Or(name, as.Default)
	if name != "" {
		a, err := agent.Lookup(name)
		if err != nil {
			return a, err
		}
		if !as.allows(a) {
			return agent.Agent{}, fmt.Errorf("%s is not among the agents that are allowed here: %s", a.Name, strings.Join(as.Allowed, ", "))
		}
		if a.Name == agent.ACPName {
			a = agent.ACP(as.ACPCommand)
		}
		a = a.For(model, as.Gateway.HasCredential)
		return a, cmp.Or(as.CheckInstalled(a), as.CheckKey(a))
	}
	if as.ACPCommand != "" {
		return as.Pick(agent.ACPName, model)
	}
	var keyless, missing []string
	for _, a := range agent.All() {
		a = a.For(model, as.Gateway.HasCredential)
		absent := as.CheckInstalled(a)
		unkeyed := as.CheckKey(a)
		switch {
		case !as.allows(a):
		case absent != nil:
			missing = append(missing, absent.Error())
		case unkeyed != nil:
			keyless = append(keyless, unkeyed.Error())
		default:
			return a, nil
		}
	}
	if len(keyless) > 0 {
		missing = keyless
	}
	return agent.Agent{}, fmt.Errorf("no agent is ready; set one up, or pass --agent-command:\n%s", strings.Join(missing, "\n"))
}

// CheckInstalled says why an agent's CLI cannot be run. What an image has is known only once a sandbox has started from it.
func (as *Agents) CheckInstalled(a agent.Agent) error {
	if a.Program == "" && a.Command == "" {
		return errors.New("the agent acp needs the command that starts a CLI with the Agent Client Protocol: pass --acp-command")
	}
	if _, err := exec.LookPath(a.Program); err != nil && a.Program != "" && !as.InImages {
		return fmt.Errorf("%s is not installed: run `%s`", a.Name, a.Install)
	}
	return nil
}

// CheckKey says which key an agent lacks.
func (as *Agents) CheckKey(a agent.Agent) error {
	if a.PassEnv != "" {
		if !slices.Contains(as.PassEnv, a.PassEnv) {
			return fmt.Errorf("%s needs its key inside the sandbox: set %s, and pass `--pass-env %[2]s`", a.Name, a.PassEnv)
		}
		return nil
	}
	switch service := as.Gateway.Service(a.Provider); {
	case as.Gateway.Provider() == upstream.Copilot && a.Name != "copilot":
		return fmt.Errorf("%s cannot use --model-provider copilot, which is for Copilot's own CLI", a.Name)
	case service == nil:
		return fmt.Errorf("%s needs the API %q, which --model-provider %s does not have", a.Name, a.Provider, as.Gateway.Provider())
	case service.NeedsKey && !as.Gateway.HasCredential(a.Provider):
		return fmt.Errorf("%s has no API key: run `export %s=…`, or use your cloud or gateway with --model-provider or --model-url", a.Name, service.KeyName)
	}
	return nil
}

// agentKeyPrefix begins the name under which a loop waits for an agent that cannot be started. The agent and the model follow.
const agentKeyPrefix = "agent:"

// KeyState is the gateway's, and also knows the agents that loops wait for. Those have a fingerprint once they can be started.
func (as *Agents) KeyState(name string) (fingerprint string, lastWorked time.Time) {
	wanted, isAgent := strings.CutPrefix(name, agentKeyPrefix)
	if !isAgent {
		return as.Gateway.KeyState(name)
	}
	agentName, model, _ := strings.Cut(wanted, ":")
	if a, err := as.Pick(agentName, model); err == nil {
		return a.Name + "/" + a.Provider, time.Time{}
	}
	return "", time.Time{}
}

// An Agent is a CLI as one role uses it.
type Agent struct {
	agent.Agent
	Model string
	Args  []string
}

// ForRole returns a role's agent, then the fallbacks that are ready. The issue's label may ask for
// another agent than the config does. The config's model and arguments are for the config's agent alone.
func (as *Agents) ForRole(c config.Config, role roles.Role, model, label string) ([]Agent, error) {
	first := Agent{Model: model}
	wanted := c.Agent.For(string(role))
	var err error
	first.Agent, err = as.Pick(wanted, first.Model)
	if label != "" && label != first.Name && as.Command == "" {
		wanted = label
		first.Model = ""
		first.Agent, err = as.Pick(label, "")
	} else if err == nil {
		first.Args, err = shlex.Split(c.Args.For(string(role)))
		if err != nil {
			return nil, record.Obstacle{Cause: questions.ByConfig, Title: "the config's `args` cannot be read.", Quote: err.Error()}
		}
	}
	if err != nil {
		key := questions.Key{Name: agentKeyPrefix + wanted + ":" + first.Model}
		return nil, record.Obstacle{Cause: questions.ByOperator, Title: "the agent cannot be started.", Quote: err.Error(), Key: key}
	}
	agents := []Agent{first}
	for _, name := range c.FallbackAgents {
		if a, err := as.Pick(name, ""); err == nil && a.Name != first.Name {
			agents = append(agents, Agent{Agent: a})
		}
	}
	return agents, nil
}

// A Choice is the agent that is to run now, among those that could.
type Choice struct {
	Agent
	candidates []string
}

// Choose returns the agent for an iteration: the config's, or a fallback while that is at its usage limit.
func (as *Agents) Choose(l loop.Loop, action loop.Action) (Choice, error) {
	agents, err := as.ForRole(*l.Config, action.Role, loop.ModelFor(l, action), l.Issue.Agent)
	if err != nil {
		return Choice{}, err
	}
	names := make([]string, len(agents))
	for i, a := range agents {
		names[i] = a.Name
	}
	return Choice{Agent: agents[loop.ChooseAgent(l, names, time.Now())], candidates: names}, nil
}
