package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/standin/model"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
)

const (
	anthropicTurn = `{"model":"claude-sonnet-5-6","tools":[{"name":"Bash"}],"messages":[{"role":"user","content":"hello"}]}`
	geminiTurn    = `{"tools":[{"functionDeclarations":[{"name":"bash"}]}],"contents":[{"role":"user","parts":[{"text":"hello"}]}]}`
)

func withAccount(t *testing.T, account model.Account, env map[string]string) *Gateway {
	server := serve(t, account.Serve(func(model.Request) model.Turn { return model.Turn{Text: "hi"} }))
	return build(t, nil, Options{Models: upstream.Options{URLs: []string{server.URL}}, Getenv: func(name string) string { return env[name] }})
}

func TestAKeyThatNeedsItsWorkspace(t *testing.T) {
	env := map[string]string{"ANTHROPIC_API_KEY": testKey}
	g := withAccount(t, model.Account{Workspace: "wrkspc_right"}, env)
	seen := map[string]bool{}
	for _, workspace := range []string{"", "wrkspc_wrong", "wrkspc_\nright", " wrkspc_right\r\n"} {
		env["ANTHROPIC_WORKSPACE_ID"] = workspace
		right := workspace == " wrkspc_right\r\n"
		s := g.Session(Policy{Model: true})
		if w := send(s, messages, anthropicTurn); (w.Code == http.StatusOK) != right || halted(s) == right {
			t.Errorf("%q: got %d %s, and halted is %v", workspace, w.Code, w.Body, halted(s))
		}
		if f := s.Take().Failure; !right && (f == nil || f.Kind != BadWorkspace && !strings.Contains(f.Message, WorkspaceName)) {
			t.Errorf("%q: got %+v", workspace, f)
		}
		if refusal := g.Try(t.Context(), Probe{API: "anthropic", Model: "claude-haiku-4-5"}); (refusal == nil) != right {
			t.Errorf("%q: trying the key gave %+v", workspace, refusal)
		}
		// A waiting loop goes on when the fingerprint changes.
		fingerprint, worked := g.KeyState("ANTHROPIC_API_KEY")
		if seen[fingerprint] || worked.IsZero() == right {
			t.Errorf("%q: got the fingerprint %q, which worked at %v", workspace, fingerprint, worked)
		}
		seen[fingerprint] = true
	}
}

func TestA400AboutTheAccountHaltsAtOnce(t *testing.T) {
	for message, want := range map[string]FailureKind{
		"This organization has been disabled.":                                          BadKey,
		"Your organization must be verified to stream this model.":                      BadKey,
		"Your account is not active, please check your billing details.":                BadKey,
		"This credential is only authorized for use with Claude Code.":                  BadKey,
		"User location is not supported for the API use.":                               BadKey,
		"API Key not found. Please pass a valid API key.":                               BadKey,
		"Gemini API free tier is not available in your country. Please enable billing.": BadKey,
		"tools.0: the property 'account' of /workspace/api_key.json is not valid":       Other,
	} {
		g := withAccount(t, model.Account{Refusal: message}, nil)
		if refusal := g.Try(t.Context(), Probe{API: "gemini", Model: "gemini-3.8-flash"}); refusal == nil || refusal.Kind != want {
			t.Errorf("%s: trying the key gave %+v", message, refusal)
		}
		s := g.Session(Policy{Model: true})
		send(s, messages, anthropicTurn)
		wasHalted := halted(s)
		if f := s.Take().Failure; f == nil || f.Kind != want || wasHalted != (want == BadKey) {
			t.Errorf("%s: got %+v, and halted is %v", message, f, wasHalted)
		}
	}
}

func TestAQuotaOfZeroIsNotWaitedFor(t *testing.T) {
	const pro = "/gemini/v1beta/models/gemini-3.1-pro-preview:generateContent"
	s := withAccount(t, model.Account{FreeTier: true}, nil).Session(Policy{Model: true})
	send(s, pro, `{"contents":[{"role":"user","parts":[{"text":"a title, please"}]}]}`)
	if w := send(s, "/gemini/v1beta/models/gemini-3.8-flash:generateContent", geminiTurn); w.Code != http.StatusOK {
		t.Errorf("after a side request with no quota, another model got %d", w.Code)
	}
	send(s, pro, geminiTurn)
	wasHalted := halted(s)
	if f := s.Take().Failure; !wasHalted || f == nil || f.Kind != NoQuota || !f.RetryAt.IsZero() {
		t.Errorf("got %+v, and halted is %v", f, wasHalted)
	}
}
