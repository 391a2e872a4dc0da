package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// ACPName is the name of the agent that [ACP] returns.
const ACPName = "acp"

// ACP returns an agent that runs a shell command, and talks to it in the Agent Client Protocol.
func ACP(shell string) Agent {
	return Agent{
		Name: ACPName, Command: shell, Provider: anthropic, providers: []string{anthropic, openAI, google},
		launch: func(j job) launch {
			return launch{args: append([]string{"sh", "-c", shell + ` "$@"`, "sh"}, j.Args...)}
		},
		newReader: func(_ Request, emit func(Event)) reader {
			return &acpReader{stream: stream{emit: emit, tools: acpTools}}
		},
		converse: converseInACP,
	}
}

var acpTools = map[string]ToolKind{
	string(acp.ToolKindExecute): Shell, string(acp.ToolKindRead): Read, string(acp.ToolKindSearch): Search, string(acp.ToolKindFetch): Web,
	string(acp.ToolKindEdit): Write, string(acp.ToolKindDelete): Write, string(acp.ToolKindMove): Write,
}

// An acpReader is given the protocol's updates, and no lines.
type acpReader struct {
	stream
	// unshown holds words of one kind that came in pieces, up to the end of their line.
	unshown Event
}

func (*acpReader) line([]byte, bool) {}

func (r *acpReader) update(u acp.SessionUpdate) {
	switch {
	case u.AgentMessageChunk != nil:
		r.extend(textOf(u.AgentMessageChunk.Content))
		r.gather(Text, textOf(u.AgentMessageChunk.Content))
	case u.AgentThoughtChunk != nil:
		r.gather(Thinking, textOf(u.AgentThoughtChunk.Content))
	case u.ToolCall != nil:
		r.flush()
		var in toolInput
		_ = json.Unmarshal(u.ToolCall.RawInput, &in) // the protocol leaves its shape open, and the title stands in
		in.Folder = cmp.Or(in.Folder, u.ToolCall.Title)
		r.called(string(u.ToolCall.ToolCallId), string(u.ToolCall.Kind), in)
		r.toolEnded(u.ToolCall.ToolCallId, u.ToolCall.Status, u.ToolCall.Content)
	case u.ToolCallUpdate != nil:
		status, _ := u.ToolCallUpdate.Status.Value()
		content, _ := u.ToolCallUpdate.Content.Value()
		r.toolEnded(u.ToolCallUpdate.ToolCallId, status, content)
	}
}

func textOf(block acp.ContentBlock) string {
	if block.Text == nil {
		return ""
	}
	return block.Text.Text
}

func (r *acpReader) gather(kind EventKind, text string) {
	if kind != r.unshown.Kind {
		r.flush()
	}
	r.unshown = Event{Kind: kind, Text: r.unshown.Text + text}
	if strings.HasSuffix(text, "\n") || len(r.unshown.Text) > maxEvent/2 {
		r.flush()
	}
}

func (r *acpReader) flush() {
	r.say(r.unshown.Kind, r.unshown.Text)
	r.unshown = Event{}
}

func (r *acpReader) toolEnded(id acp.ToolCallId, status acp.ToolCallStatus, content []acp.ToolCallContent) {
	if status != acp.ToolCallStatusCompleted && status != acp.ToolCallStatusFailed {
		return
	}
	var output []string
	for _, part := range content {
		if part.Content != nil {
			output = append(output, textOf(part.Content.Content))
		}
	}
	r.flush()
	r.final = ""
	r.returned(string(id), strings.Join(output, "\n"), status == acp.ToolCallStatusFailed)
}

// An acpClient is ralphbot's side of one conversation. It offers no files and no terminal, so the agent uses its own.
type acpClient struct {
	connection *acp.Connection
	out        *output
	reader     *acpReader
}

// converseInACP runs the command for as long as the conversation lasts.
func converseInACP(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command, j job, out *output) (int, error) {
	stdin, toAgent := io.Pipe()
	fromAgent, stdout := io.Pipe()
	command.Stdin = stdin
	command.Stdout = stdout
	c := &acpClient{out: out, reader: out.reader.(*acpReader)} //nolint:forcetypeassert // ACP pairs the two
	c.connection = acp.NewConnection(c.handle, toAgent, fromAgent)
	c.connection.SetLogger(slog.New(slog.DiscardHandler))

	talking, hangUp := context.WithCancel(ctx)
	failed := make(chan error, 1)
	go func() {
		failed <- c.converse(talking, j)
		// An agent exits at the end of its input. One that does not is ended.
		_ = toAgent.Close()
		_ = fromAgent.Close()
		select {
		case <-talking.Done():
		case <-time.After(exitGrace):
			out.onLinger()
		}
	}()
	exit, err := box.Run(ctx, command)
	_ = stdin.Close()
	_ = stdout.Close()
	if err == nil {
		<-c.connection.Done() // all that the agent wrote has been read
	}
	failure := <-failed
	hangUp()

	out.mu.Lock()
	defer out.mu.Unlock()
	c.reader.flush()
	c.reader.emit = func(Event) {} // the connection may still hold updates, and the run is over
	c.reader.ended = failure == nil
	if failure == nil {
		return 0, err
	}
	c.reader.failure = strings.TrimSpace(failure.Error() + "\n" + clean(out.stderrTail))
	return exit, err
}

func (c *acpClient) converse(ctx context.Context, j job) error {
	_, err := acp.SendRequest[acp.InitializeResponse](c.connection, ctx, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	if err != nil {
		return fmt.Errorf("the command of --acp-command does not answer in the Agent Client Protocol: %w", err)
	}
	session, err := acp.SendRequest[acp.NewSessionResponse](c.connection, ctx, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: sandbox.Workspace, McpServers: []acp.McpServer{}})
	if err != nil {
		return fmt.Errorf("starting a session: %w", err)
	}
	if err := c.chooseModel(ctx, session, j.Model); err != nil {
		return fmt.Errorf("choosing the model %s: %w", j.Model, err)
	}
	// The protocol has no stop hook, and needs none: what would send the agent back is simply the next prompt.
	for prompt, left := j.Prompt, maxSendBacks; prompt != ""; left-- {
		answer, err := acp.SendRequest[acp.PromptResponse](c.connection, ctx, acp.AgentMethodSessionPrompt,
			acp.PromptRequest{SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock(prompt)}})
		if err != nil {
			return err
		}
		if answer.StopReason != acp.StopReasonEndTurn {
			return errors.New("the agent stopped early: " + string(answer.StopReason))
		}
		prompt = ""
		if left > 0 && j.OnStop != nil {
			prompt = c.askToStop(ctx, j.OnStop)
		}
	}
	return nil
}

// chooseModel uses the session's option for the model. An agent that has none can read RALPH_MODEL.
func (c *acpClient) chooseModel(ctx context.Context, session acp.NewSessionResponse, model string) error {
	i := slices.IndexFunc(session.ConfigOptions, func(o acp.SessionConfigOption) bool {
		return o.Select != nil && o.Select.Category != nil && *o.Select.Category == acp.SessionConfigOptionCategoryModel
	})
	if model == "" || i < 0 {
		return nil
	}
	choice := &acp.SetSessionConfigOptionValueId{SessionId: session.SessionId, ConfigId: session.ConfigOptions[i].Select.Id, Value: acp.SessionConfigValueId(model)}
	return c.connection.SendRequestNoResult(ctx, acp.AgentMethodSessionSetConfigOption, acp.SetSessionConfigOptionRequest{ValueId: choice})
}

func (c *acpClient) askToStop(ctx context.Context, onStop func(context.Context, string) string) string {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.reader.flush()
	sendBack := onStop(ctx, clean(c.reader.final))
	if sendBack != "" {
		c.reader.final = ""
	}
	return sendBack
}

// handle answers what the agent sends. Its result is an any, because the SDK's handler has that type.
func (c *acpClient) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	switch method {
	case acp.ClientMethodSessionUpdate:
		var notification acp.SessionNotification
		if json.Unmarshal(params, &notification) == nil { // a kind of update that is newer than the SDK is left out
			c.out.mu.Lock()
			defer c.out.mu.Unlock()
			c.reader.update(notification.Update)
		}
		return nil, nil
	case acp.ClientMethodSessionRequestPermission:
		var request acp.RequestPermissionRequest
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, acp.NewInvalidParams(err.Error())
		}
		return allow(request.Options), nil
	}
	return nil, acp.NewMethodNotFound(method)
}

// allow permits whatever is asked, since the sandbox is what limits the agent.
func allow(options []acp.PermissionOption) acp.RequestPermissionResponse {
	for _, kind := range []acp.PermissionOptionKind{acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowAlways} {
		if i := slices.IndexFunc(options, func(o acp.PermissionOption) bool { return o.Kind == kind }); i >= 0 {
			return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(options[i].OptionId)}
		}
	}
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}
}
