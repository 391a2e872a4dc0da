package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ralphbot/ralphbot/runner"
)

// agentFlags are shared by every command that runs an agent.
type agentFlags struct {
	Agent        string   `short:"a" env:"RALPHBOT_AGENT" placeholder:"NAME" help:"The coding agent. Default: the first that is installed and has a key."`
	AgentCommand string   `env:"RALPHBOT_AGENT_COMMAND" placeholder:"CMD" help:"Use this shell command as the agent. It gets the prompt on standard input."`
	ACPCommand   string   `name:"acp-command" env:"RALPHBOT_ACP_COMMAND" placeholder:"CMD" help:"The shell command of the agent acp: any CLI that speaks the Agent Client Protocol."`
	AllowAgent   []string `env:"RALPHBOT_ALLOW_AGENT" placeholder:"NAME" help:"The only agents that a config or a label may choose."`
	PassEnv      []string `env:"RALPHBOT_PASS_ENV" placeholder:"NAME" help:"Give sandboxes this variable. The agent, and any code that it writes, can read it."`
	Prices       string   `env:"RALPHBOT_PRICES" type:"path" placeholder:"FILE" help:"Model prices that override and add to the built-in ones."`
	AllowHost    []string `env:"RALPHBOT_ALLOW_HOST" placeholder:"HOST" help:"A host that every sandbox may reach, even on a private address."`
	Registry     []string `env:"RALPHBOT_REGISTRY" sep:" " placeholder:"ECOSYSTEM=URL[,TOKEN_VARIABLE]" help:"A package mirror or private registry. Its token stays outside the sandbox."`
	Sandbox      string   `env:"RALPHBOT_SANDBOX" enum:"auto,bubblewrap,docker,kubernetes" default:"auto" help:"What isolates agents and checks. auto takes bubblewrap, or else Docker."`
	SandboxImage string   `env:"RALPHBOT_SANDBOX_IMAGE" placeholder:"IMAGE" help:"A container's image where the config names none, and the source of the agents. Docker builds one by default."`

	SandboxMemory byteSize `env:"RALPHBOT_SANDBOX_MEMORY" default:"8GiB" help:"The most memory that one sandbox's processes and /tmp may use together."`
	SandboxDisk   byteSize `env:"RALPHBOT_SANDBOX_DISK" default:"20GiB" help:"The most that one sandbox may add to the disk."`

	Model      modelFlags      `embed:"" prefix:"model-" envprefix:"RALPHBOT_MODEL_" group:"Model access"`
	Kubernetes kubernetesFlags `embed:"" prefix:"kubernetes-" envprefix:"RALPHBOT_KUBERNETES_" group:"With --sandbox kubernetes"`
}

type modelFlags struct {
	Provider   runner.ModelProvider `env:"PROVIDER" placeholder:"NAME" help:"Reach models through bedrock, vertex, azure or copilot, instead of with their makers' keys."`
	URLs       []string             `name:"url" env:"URL" sep:" " placeholder:"[API=]URL" help:"Send model requests here instead of to the provider. API is anthropic, openai or gemini. Default: all three."`
	Headers    []string             `name:"header" env:"HEADER" sep:"\n" placeholder:"NAME=VALUE" help:"Add this header to them. Its value is kept secret."`
	Names      []string             `name:"name" env:"NAME" placeholder:"MODEL=NAME" help:"What the service calls a model, such as a deployment or an inference profile."`
	Token      string               `env:"TOKEN" placeholder:"TOKEN" help:"The service's bearer token."`
	KeyCommand string               `env:"KEY_COMMAND" placeholder:"CMD" help:"A shell command that prints the service's key. It runs again when that expires or is refused."`
}

type kubernetesFlags struct {
	Namespace    string            `env:"NAMESPACE" placeholder:"NAME" help:"Where sandboxes' pods run. Default: that of the kubeconfig, or of this pod."`
	GuestImage   string            `env:"GUEST_IMAGE" placeholder:"IMAGE" help:"The image of this version of ralphbot. With it, auto takes Kubernetes."`
	RuntimeClass string            `env:"RUNTIME_CLASS" placeholder:"NAME" help:"The pods' runtime class, such as gvisor."`
	PullSecrets  []string          `name:"pull-secret" env:"PULL_SECRET" placeholder:"NAME" help:"A secret for pulling images."`
	NodeSelector map[string]string `env:"NODE_SELECTOR" mapsep:"," placeholder:"LABEL=VALUE" help:"The nodes that pods may run on."`
	Deadline     time.Duration     `env:"DEADLINE" placeholder:"DURATION" help:"How long a pod may live. Default: 12h."`
}

func (f agentFlags) runnerOptions(dataDir string, log *slog.Logger) runner.Options {
	return runner.Options{
		Dir: dataDir, Sandbox: f.Sandbox, Agent: f.Agent, AgentCommand: f.AgentCommand, ACPCommand: f.ACPCommand, Models: runner.Models(f.Model),
		AllowAgents: f.AllowAgent, PassEnv: f.PassEnv, PricesFile: f.Prices, AllowHosts: f.AllowHost, Registries: f.Registry,
		SandboxImage: f.SandboxImage, Kubernetes: runner.Kubernetes(f.Kubernetes),
		SandboxMemory: int64(f.SandboxMemory), SandboxDisk: int64(f.SandboxDisk), Getenv: os.Getenv, Log: log,
	}
}

// byteSize is a flag's value for a size in bytes, such as 8GiB.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	// The minimum also catches a number whose unit was forgotten.
	if err != nil || size < 32<<20 || size > 1<<60 {
		return fmt.Errorf("%q is not a size from 32MiB to 1EiB: write it like 8GiB", text)
	}
	*b = byteSize(size)
	return nil
}

type dataFlag struct {
	DataDir string `env:"RALPHBOT_DATA_DIR" type:"path" placeholder:"DIR" help:"Where ralphbot keeps its files. Default: ~/.local/share/ralphbot."`
}

// path returns the data folder, which may not exist.
func (f dataFlag) path() (string, error) {
	dir := f.DataDir
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_DATA_HOME") == "" {
			return "", usageError("there is no home folder: pass --data-dir")
		}
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "ralphbot")
	}
	return dir, nil
}

// dir returns the data folder, and creates it if needed.
func (f dataFlag) dir() (string, error) {
	dir, err := f.path()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("making the data folder: %w", err)
	}
	return dir, nil
}

func (f agentFlags) usesCopilot() bool {
	return strings.EqualFold(strings.TrimSpace(string(f.Model.Provider)), "copilot")
}
