package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

var claude = Agent{
	Name:         "claude",
	Program:      "claude",
	Install:      "npm install -g @anthropic-ai/claude-code",
	Provider:     anthropic,
	defaultModel: "claude-opus-5-6",
	stopHook:     true,
	launch:       launchClaude,
	newReader:    newClaudeReader,
}

func launchClaude(j job) launch {
	l := launch{
		args: []string{"claude", "-p", "--output-format=stream-json", "--verbose", "--dangerously-skip-permissions"},
		env: []string{
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			// Background work keeps the CLI alive and gives several results.
			"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
			// They begin each conversation with the latest commits, ahead of all that stays the same, and teach how to commit.
			"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS=1",
		},
		files: []sandbox.File{homeFile(".claude/CLAUDE.md", "@"+sandbox.Workspace+"/AGENTS.md\n")},
	}
	l.option("--settings", object{"enableAllProjectMcpServers": j.RepoTools, "hooks": j.hooks("Stop", hookSeconds)}.String())
	if !j.RepoTools {
		// --add-dir and the variable restore CLAUDE.md, which --setting-sources drops.
		l.add("--setting-sources=user", "--strict-mcp-config", "--add-dir="+sandbox.Workspace)
		l.env = append(l.env, "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1")
	}
	if !j.WebTools {
		l.add("--disallowedTools=WebSearch")
	}
	l.option("--model", j.Model)
	l.option("--resume", j.Resume)
	l.add(j.Args...)
	return l
}

var claudeTools = map[string]ToolKind{
	"Bash": Shell, "Read": Read, "Grep": Search, "Glob": Search,
	"Write": Write, "Edit": Write, "NotebookEdit": Write, "WebFetch": Web, "WebSearch": Web,
	"TodoWrite": Todo, "TaskCreate": Todo, "TaskUpdate": Todo,
}

type claudeLine struct {
	Type, Subtype string
	Session       string `json:"session_id"`
	Message       struct{ Content []claudeBlock }
	APIError      bool `json:"is_api_error_message"`

	Attempt int
	Error   string

	Result  string
	Errors  []string
	IsError bool `json:"is_error"`
}

type claudeBlock struct {
	Type, Text, Thinking string

	ID, Name string
	Input    toolInput

	Call    string          `json:"tool_use_id"`
	Content json.RawMessage // a string or blocks
	IsError bool            `json:"is_error"`
}

type claudeReader struct {
	stream
	last *claudeLine // the result, unless the agent went on after it
}

func newClaudeReader(_ Request, emit func(Event)) reader {
	return &claudeReader{stream: stream{emit: emit, tools: claudeTools}}
}

func (c *claudeReader) line(text []byte, cut bool) {
	l := decode[claudeLine](&c.stream, text, cut)
	c.session = cmp.Or(l.Session, c.session)
	switch {
	case l.Type == "result":
		c.last = &l
	case l.Subtype == "api_retry":
		c.emit(Event{Kind: Notice, Text: fmt.Sprintf("model request failed (%s); retry %d", l.Error, l.Attempt)})
	case l.Type == "assistant", l.Type == "user":
		c.last = nil
		for _, b := range l.Message.Content {
			c.block(&l, b)
		}
	}
}

func (c *claudeReader) block(l *claudeLine, b claudeBlock) {
	switch {
	case b.Type == "text" && l.APIError:
		c.emit(Event{Kind: Notice, Text: b.Text})
	case b.Type == "text" && l.Type == "assistant":
		c.emit(Event{Kind: Text, Text: b.Text})
	case b.Type == "thinking" && b.Thinking != "":
		c.emit(Event{Kind: Thinking, Text: b.Thinking})
	case b.Type == "tool_use":
		c.called(b.ID, b.Name, b.Input)
	case b.Type == "tool_result":
		c.returned(b.Call, claudeText(b.Content), b.IsError)
	}
}

func claudeText(content json.RawMessage) string {
	var text string
	if json.Unmarshal(content, &text) == nil {
		return text
	}
	var blocks []struct{ Text string }
	_ = json.Unmarshal(content, &blocks) // other content has no text to show
	var texts []string
	for _, b := range blocks {
		texts = append(texts, b.Text)
	}
	return strings.Join(texts, "\n")
}

func (c *claudeReader) finished() bool { return c.last != nil }

func (c *claudeReader) result() Result {
	r := Result{Session: c.session}
	switch l := c.last; {
	case l == nil:
	case l.IsError: // the subtype says "success" even for an API error
		r.Failure = cmp.Or(l.Result, strings.Join(l.Errors, "\n"), "the agent reported an error: "+l.Subtype)
	default:
		r.Final = l.Result
	}
	return r
}
