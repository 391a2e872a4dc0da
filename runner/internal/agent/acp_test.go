package agent

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/standin/model"
)

const openCodeInACP = `OPENCODE_DISABLE_MODELS_FETCH=1 ANTHROPIC_BASE_URL=$ANTHROPIC_BASE_URL/v1 OPENCODE_CONFIG_CONTENT='{"permission":{"bash":"ask"}}' opencode acp --pure`

func TestACPWithARealCLI(t *testing.T) {
	r := newRig(t, func(req model.Request) model.Turn {
		switch {
		case req.Model != "claude-sonnet-4-6":
			return model.Turn{Text: "asked of " + req.Model}
		case req.Step > 0:
			return model.Turn{Text: "Done with: " + req.Prompt}
		}
		return model.Turn{Text: "First a command.", Shell: "echo '" + req.Prompt + "' | tee -a said.txt"}
	})
	var finals []string
	got := r.run(ACP(openCodeInACP), Request{Prompt: "begin", Model: "anthropic/claude-sonnet-4-6", OnStop: func(_ context.Context, final string) string {
		finals = append(finals, final)
		return "again"
	}})
	if got != (Result{Final: "Done with: again"}) || !slices.Equal(finals, []string{"Done with: begin", "Done with: again"}) {
		t.Errorf("got %+v after %q", got, finals)
	}
	r.wantEvent(Event{Kind: Text, Text: "First a command."})
	r.wantEvent(Event{Kind: ToolResult, Tool: Shell, Text: "begin\n"})
	if said := r.shell("cat said.txt"); said != "begin\nagain\nagain" {
		t.Errorf("the commands wrote %q", said)
	}
}

func TestACPWithACommandThatDoesNotSpeakIt(t *testing.T) {
	r := newRig(t, nil)
	for command, want := range map[string]string{"no-such-cli": "not found", "echo hello; true": "does not answer in the Agent Client Protocol"} {
		if got := r.run(ACP(command), Request{Prompt: "begin"}); got.Final != "" || !strings.Contains(got.Failure, want) {
			t.Errorf("%s: got %+v", command, got)
		}
	}
}
