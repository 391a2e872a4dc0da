package agent

import (
	"cmp"
	"strings"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

var gemini = Agent{
	Name:         "gemini",
	Program:      "gemini",
	Install:      "npm install -g @google/gemini-cli",
	Provider:     google,
	defaultModel: "gemini-3.1-pro-preview",
	stopHook:     true,
	launch:       launchGemini,
	newReader: func(_ Request, emit func(Event)) reader {
		return &geminiReader{stream: stream{emit: emit, tools: geminiTools}}
	},
}

// geminiNoWeb disables Gemini's web tools. They run at the provider, where the sandbox's lack of a
// network does not stop them.
const geminiNoWeb = `[[rule]]
toolName = ["google_web_search", "web_fetch"]
decision = "deny"
priority = 999
`

func launchGemini(j job) launch {
	settings := object{
		"security": object{"auth": object{"selectedType": "gemini-api-key"}},
		"privacy":  object{"usageStatisticsEnabled": false},
		"advanced": object{"ignoreLocalEnv": true},
		"general":  object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"context":  object{"fileName": []string{"GEMINI.md", "AGENTS.md", "CLAUDE.md"}},
		"hooks":    j.hooks("AfterAgent", hookSeconds*1000),
	}
	policy := geminiNoWeb
	if j.WebTools {
		policy = ""
	}
	l := launch{
		// Without a model, each turn costs one more request to choose one.
		args: []string{"gemini", "--yolo", "--output-format=stream-json", "--model=" + cmp.Or(j.Model, "pro")},
		env:  []string{"GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_CLI_TRUST_WORKSPACE="},
		files: []sandbox.File{
			homeFile(".gemini/settings.json", settings.String()),
			homeFile(".gemini/policies/ralphbot.toml", policy),
		},
	}
	if j.RepoTools {
		l.env = append(l.env, "GEMINI_CLI_TRUST_WORKSPACE=true")
	} else {
		l.add("--skip-trust") // works in the folder without loading its settings
	}
	l.option("--resume", j.Resume)
	l.add(j.Args...)
	return l
}

var geminiTools = map[string]ToolKind{
	"run_shell_command": Shell, "read_file": Read, "read_many_files": Read, "list_directory": Search, "grep_search": Search, "glob": Search,
	"write_file": Write, "replace": Write, "google_web_search": Web, "web_fetch": Web, "write_todos": Todo,
}

type geminiLine struct {
	Type, Role, Content, Status, Output, Message string

	Session    string `json:"session_id"`
	Tool       string `json:"tool_name"`
	Call       string `json:"tool_id"`
	Parameters toolInput
	Error      struct{ Message string }
}

type geminiReader struct {
	stream
	unshown string // words that came in pieces, up to the end of their line
}

func (g *geminiReader) line(text []byte, cut bool) {
	l := decode[geminiLine](&g.stream, text, cut)
	if l.Type == "message" && l.Role == "assistant" {
		g.extend(l.Content)
		g.unshown += l.Content
		if !strings.HasSuffix(l.Content, "\n") && len(g.unshown) < maxEvent/2 {
			return
		}
	}
	g.say(Text, g.unshown)
	g.unshown = ""
	switch l.Type {
	case "init":
		g.session = l.Session
	case "tool_use":
		g.called(l.Call, l.Tool, l.Parameters)
	case "tool_result":
		g.returned(l.Call, cmp.Or(l.Output, l.Error.Message), l.Status != "success")
	case "error":
		if g.notice(l.Message); strings.HasPrefix(l.Message, "Agent execution blocked") {
			g.final = "" // a stop hook sent it back
		}
	case "result":
		g.ended = true
		if l.Status != "success" {
			g.failure = cmp.Or(l.Error.Message, "the run failed")
		}
	}
}

func (g *geminiReader) finalMessage(in hookInput) (string, bool) {
	said := strings.TrimSpace(g.final)
	return g.final, said != "" && strings.HasSuffix(strings.TrimSpace(in.All), said)
}
