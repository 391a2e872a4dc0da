package agent

import (
	"cmp"
	"fmt"

	"github.com/google/shlex"

	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

var codex = Agent{
	Name:         "codex",
	Program:      "codex",
	Install:      "npm install -g @openai/codex",
	Provider:     openAI,
	defaultModel: "gpt-6.3-astra",
	stopHook:     true,
	launch:       launchCodex,
	newReader: func(_ Request, emit func(Event)) reader {
		return &codexReader{stream{emit: emit, tools: codexTools}}
	},
}

// codexConfig defines the gateway as a provider, because Codex ignores OPENAI_BASE_URL. It turns
// image generation off, because token prices do not cover its cost.
const codexConfig = `model_provider = "gateway"
check_for_update_on_startup = false
web_search = %q
analytics.enabled = false
features = { plugins = false, image_generation = false, unbounded_connection_retries = false }
shell_environment_policy.ignore_default_excludes = true

[model_providers.gateway]
name = "gateway"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
`

// codexInstructions makes Codex read CLAUDE.md as well as AGENTS.md. Codex reads only one
// instruction file in each folder, so CLAUDE.md is copied to its home folder.
const codexInstructions = `rm -f "$HOME/.codex/AGENTS.md"
if [ -f CLAUDE.md ] && ! cmp -s CLAUDE.md AGENTS.md; then cp CLAUDE.md "$HOME/.codex/AGENTS.md"; fi`

func launchCodex(j job) launch {
	search := "disabled"
	if j.WebTools {
		search = "live"
	}
	config := fmt.Sprintf(codexConfig, search, gateway.BaseURL(openAI))
	if j.RepoTools {
		config += fmt.Sprintf("\n[projects.%q]\ntrust_level = \"trusted\"\n", sandbox.Workspace)
	}
	l := launch{
		args:   []string{"codex", "exec", "--json", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check"},
		before: codexInstructions,
		files: []sandbox.File{
			homeFile(".codex/config.toml", config),
			homeFile(".codex/hooks.json", object{"hooks": j.hooks("Stop", hookSeconds)}.String()),
		},
	}
	if j.hooked || j.RepoTools {
		l.add("--dangerously-bypass-hook-trust") // an untrusted repository's hooks still stay unloaded
	}
	l.option("--model", j.Model)
	l.add(j.Args...)
	if j.Resume != "" {
		l.add("resume", "--", j.Resume, "-")
	}
	return l
}

var codexTools = map[string]ToolKind{
	"command_execution": Shell, "file_change": Write, "web_search": Web, "todo_list": Todo, "mcp_tool_call": Other,
}

type codexLine struct {
	Type, Message string
	Thread        string `json:"thread_id"`
	Error         struct{ Message string }
	Item          codexItem
}

type codexItem struct {
	ID, Type, Status, Text, Message, Command, Query string

	Output  string `json:"aggregated_output"`
	Changes []struct{ Path string }
}

type codexReader struct{ stream }

func (c *codexReader) line(text []byte, cut bool) {
	switch l := decode[codexLine](&c.stream, text, cut); l.Type {
	case "thread.started":
		c.session = l.Thread
	case "turn.started":
		c.ended = false
	case "item.started":
		c.start(l.Item)
	case "item.completed":
		c.complete(l.Item)
	case "error": // often a mere warning
		c.notice(l.Message)
	case "turn.completed":
		c.ended = true
	case "turn.failed":
		c.ended = true
		c.failure = cmp.Or(l.Error.Message, "the turn failed")
	}
}

func (c *codexReader) start(item codexItem) {
	if _, isTool := codexTools[item.Type]; !isTool {
		return
	}
	in := toolInput{Command: item.Command, Query: item.Query}
	// The model's command comes wrapped, as in: /bin/bash -lc 'go test'.
	if words, err := shlex.Split(item.Command); err == nil && len(words) == 3 && (words[1] == "-lc" || words[1] == "-c") {
		in.Command = words[2]
	}
	if len(item.Changes) > 0 {
		in.Path = item.Changes[0].Path
	}
	c.called(item.ID, item.Type, in)
}

func (c *codexReader) complete(item codexItem) {
	switch item.Type {
	case "agent_message":
		c.final = item.Text
		c.say(Text, item.Text)
	case "reasoning":
		c.say(Thinking, item.Text)
	case "error":
		c.notice(item.Message)
	case "command_execution", "file_change", "web_search", "mcp_tool_call":
		c.returned(item.ID, item.Output, item.Status == "failed")
	}
}
