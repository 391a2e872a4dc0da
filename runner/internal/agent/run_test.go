package agent

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ralphbot/ralphbot/internal/standin/model"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox/bubblewrap"
)

const testKey = "sk-test-stays-outside"

var keyNames = map[string]string{anthropic: "ANTHROPIC_API_KEY", openAI: "OPENAI_API_KEY", google: "GEMINI_API_KEY"}

// tested are the agents whose CLIs are pinned in testdeps.
var tested = []Agent{claude, codex, gemini, openCode, copilot}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == sandbox.GuestArg {
		os.Exit(sandbox.GuestMain())
	}
	// The key is where an operator's would be, so that a leak of the host's environment shows.
	for _, name := range keyNames {
		os.Setenv(name, testKey)
	}
	os.Exit(m.Run())
}

type script func(model.Request) model.Turn

// A rig is a real sandbox whose gateway leads to a scripted model.
type rig struct {
	t       *testing.T
	box     *sandbox.Sandbox
	gateway *gateway.Gateway
	session atomic.Pointer[gateway.Session]
	script  atomic.Pointer[script]
	account atomic.Pointer[model.Account]
	env     []string
	events  []Event
}

func newRig(t *testing.T, play script) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t}
	r.script.Store(&play)
	r.account.Store(&model.Account{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.account.Load().Serve(*r.script.Load()).ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	g, err := gateway.New(gateway.Options{Models: upstream.Options{URLs: []string{server.URL}}, Getenv: os.Getenv})
	must(t, err)
	var tools []string
	for _, a := range tested {
		path, err := filepath.Abs("../../../testdeps/node_modules/.bin/" + a.Program)
		must(t, err)
		if _, err := os.Stat(path); err != nil {
			t.Fatalf("run `npm ci` in testdeps: %v", err)
		}
		tools = append(tools, path)
	}
	backend, err := bubblewrap.Open(t.Context(), bubblewrap.Options{Dir: t.TempDir(), Tools: tools})
	must(t, err)
	r.gateway = g
	r.session.Store(g.Session(gateway.Policy{Model: true}))
	serve := func(w http.ResponseWriter, req *http.Request) { r.session.Load().ServeHTTP(w, req) }
	r.box, err = backend.Start(t.Context(), sandbox.Spec{Gateway: http.HandlerFunc(serve)})
	must(t, err)
	t.Cleanup(func() { must(t, r.box.Close()) })
	env, files := g.Surroundings()
	r.env = env
	must(t, r.box.WriteFiles(t.Context(), files...))
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var errHalted = errors.New("the gateway halted the run")

// run ends the agent when the gateway halts, as the runner does.
func (r *rig) run(a Agent, req Request) Result {
	r.t.Helper()
	r.events = nil
	req.OnEvent = func(e Event) { r.events = append(r.events, e) }
	req.Env = append(req.Env, r.env...)
	ctx, cancel := context.WithCancelCause(r.t.Context())
	defer cancel(nil)
	halted := r.session.Load().Halted()
	go func() {
		select {
		case <-halted:
			cancel(errHalted)
		case <-ctx.Done():
		}
	}()
	result, err := a.Run(ctx, r.box, req)
	if !errors.Is(err, errHalted) {
		must(r.t, err)
	}
	return result
}

func (r *rig) shell(command string) string {
	r.t.Helper()
	return r.run(Command(command), Request{}).Final
}

func (r *rig) wantEvent(want Event) {
	r.t.Helper()
	if !slices.Contains(r.events, want) {
		r.t.Errorf("no %+v among %+.300v", want, r.events)
	}
}

func TestCommandGetsItsRequest(t *testing.T) {
	r := newRig(t, nil)
	got := r.run(Command(`cat; echo " $PWD $RALPH_ROLE $RALPH_TASK_ID $RALPH_ITERATION $RALPH_ATTEMPT $RALPH_MODEL $EXTRA $1"; echo careful >&2`), Request{
		Prompt: "hello", Role: "build", TaskID: "TASK-2", Iteration: 3, Attempt: 1, Model: "small",
		Args: []string{"a; b"}, Env: []string{"EXTRA=yes", "RALPH_ROLE=other"},
	})
	const want = "hello /workspace build TASK-2 3 1 small yes a; b"
	if got != (Result{Final: want}) {
		t.Errorf("got %+v", got)
	}
	r.wantEvent(Event{Kind: Text, Text: want})
	r.wantEvent(Event{Kind: Notice, Text: "careful"})
}

func TestCommandEndings(t *testing.T) {
	r := newRig(t, nil)
	for command, want := range map[string]Result{
		"echo some; echo broke >&2; exit 3": {Final: "some", Exit: 3, Failure: "broke"},
		"exit 2":                            {Exit: 2, Failure: "exit status 2"},
		"sleep 1000 & printf left":          {Final: "left"},
	} {
		// None of them reads its prompt, which is more than a pipe holds.
		if got := r.run(Command(command), Request{Prompt: strings.Repeat("x", 3<<20)}); got != want {
			t.Errorf("%s: got %+v", command, got)
		}
	}
	got := r.run(Command("seq 50000; seq 50000 >&2; exit 1"), Request{})
	if len(r.events) != 100_000 || len(got.Failure) > maxFailure || !strings.HasSuffix(got.Failure, "49999\n50000") {
		t.Errorf("got %d events and a failure of %d bytes", len(r.events), len(got.Failure))
	}
}

func TestCommandCanWrapACLI(t *testing.T) {
	r := newRig(t, func(req model.Request) model.Turn { return model.Turn{Text: "heard " + req.Prompt} })
	got := r.run(Command("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude -p --dangerously-skip-permissions"), Request{Prompt: "hello"})
	if got != (Result{Final: "heard hello"}) {
		t.Errorf("got %+v", got)
	}
}

func TestCancelKeepsWhatWasSeen(t *testing.T) {
	r := newRig(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	got, err := Command("trap '' TERM; echo started; sleep 1000").Run(ctx, r.box, Request{OnEvent: func(Event) { cancel() }})
	if !errors.Is(err, context.Canceled) || got.Final != "started" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestResultWithoutExit(t *testing.T) {
	r := newRig(t, nil)
	lingers := claude
	lingers.launch = Command(`echo '{"type":"result","result":"bye"}'; sleep 1000`).launch
	if got := r.run(lingers, Request{}); got != (Result{Final: "bye"}) {
		t.Errorf("got %+v", got)
	}
}
