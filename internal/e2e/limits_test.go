package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ralphbot/ralphbot/internal/standin/model"
)

// askModel gives a scripted agent `ask`, which makes one real request of the model.
const askModel = `ask() {
	curl -fsS -o /dev/null -H 'Content-Type: application/json' "$ANTHROPIC_BASE_URL/v1/messages" \
		-d '{"model": "test-model", "tools": [{"name": "Bash"}], "messages": [{"role": "user", "content": "'"$project"'"}]}'
}
`

// askingWorld has scripted agents, and a model that answers their `ask`. A million output tokens cost $1.
func askingWorld(t *testing.T, script func(model.Request) model.Turn) *world {
	t.Helper()
	var w *world
	scripted := model.New(script)
	w = newWorld(t, setup{model: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // either handler refuses a part of one
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"test-model"`)) {
			scripted.ServeHTTP(rw, r)
		} else {
			w.agents.ServeHTTP(rw, r)
		}
	})})
	w.flags = slices.DeleteFunc(w.flags, func(flag string) bool { return flag == "--agent=claude" })
	return w
}

func TestAUsageLimitParksTheLoop(t *testing.T) {
	t.Parallel()
	var limited atomic.Bool
	limited.Store(true)
	w := askingWorld(t, func(model.Request) model.Turn {
		if limited.Load() {
			return model.Turn{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}}
		}
		return model.Turn{Text: "ok"}
	})
	w.serve("--concurrency=1", "--agent-command="+agentScript)
	p := w.project(t, askModel+`build() { ask; finish; }`)
	i := p.start(oneTask)
	i.status("**Paused:** model usage limit. Resumes by itself at")
	equal(t, "the loop's status", i.loop().Status, "sleeping")

	// There is one slot, so this finishes only if the parked loop holds none.
	// And its words are not a rate limit.
	other := w.project(t, `build() { echo "429 rate limit exceeded, try again at 3pm"; finish; }`)
	other.start(oneTask).ready("TASK-1")
	other.ran("TASK-1/1 review/1")

	limited.Store(false)
	w.awaitRow(t, "the hour to pass", `WITH due AS (UPDATE loops SET wake_at = now() WHERE status = 'sleeping' RETURNING 1) SELECT count(*) = 1 FROM due`)
	i.ready("TASK-1")
	p.ran("TASK-1/1 TASK-1/1 review/1")
}

func TestAModelThatIsNotFoundCostsNoAttempt(t *testing.T) {
	t.Parallel()
	var found atomic.Bool
	w := askingWorld(t, func(model.Request) model.Turn {
		if !found.Load() {
			return model.Turn{Status: http.StatusNotFound, Message: "model: test-model"}
		}
		return model.Turn{Text: "ok"}
	})
	w.serve("--agent-command=" + agentScript)
	p := w.project(t, askModel+`build() { ask || exit 1; finish; }`)
	i := p.start(oneTask)
	i.question(1, "BLOCKED", "the model was not found", "model: test-model")
	found.Store(true)
	i.reply("retry")
	i.ready("TASK-1")
	p.ran("TASK-1/1 TASK-1/1 review/1")
}

func TestARefusedKeyIsAskedAboutOnceInEachLoop(t *testing.T) {
	t.Parallel()
	const newKey = "sk-ant-the-key-that-replaces-it"
	var accepted atomic.Value
	accepted.Store("none")
	w := askingWorld(t, func(r model.Request) model.Turn {
		if r.Key != accepted.Load() {
			return model.Turn{Status: http.StatusUnauthorized, Message: "invalid key " + r.Key}
		}
		return model.Turn{Text: "ok"}
	})
	serve := w.serve("--agent-command=" + strings.Replace(agentScript, "report start", "", 1))
	p := w.project(t, askModel+`build() { ask || exit 0; finish; }`)
	blocked := func(n int) (issues []*issue) {
		for range n {
			issues = append(issues, p.start(oneTask))
		}
		for _, i := range issues {
			i.question(1, "BLOCKED", "ANTHROPIC_API_KEY")
			lacks(t, "the question", i.said()["question-1"], modelKey, newKey)
		}
		return issues
	}
	goOn := func(issues []*issue) {
		for _, i := range issues {
			i.goesOn()
		}
	}

	// The operator replaces the key and restarts.
	issues := blocked(5)
	accepted.Store(newKey)
	serve.kill()
	w.env = []string{"ANTHROPIC_API_KEY=" + newKey}
	serve.restart()
	goOn(issues)

	// The same key is mended at the provider, and ralphbot finds that out.
	accepted.Store("none")
	issues = blocked(2)
	accepted.Store(newKey)
	goOn(issues)
}

func TestAKeyThatNeedsItsWorkspaceAsksAtOnceAndGoesOn(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	provider := model.Account{Workspace: "wrkspc_1"}.Serve(func(r model.Request) model.Turn {
		if r.Step == 0 {
			return model.Turn{Shell: "echo finished >step.txt"}
		}
		return model.Turn{Text: "<promise>TASK-1:DONE</promise>"}
	})
	w := newWorld(t, setup{model: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/messages" {
			requests.Add(1)
		}
		provider.ServeHTTP(rw, r)
	})})
	serve := w.serve()
	config := usualConfig + "review: false\nmodel: claude-with-no-price\nlimits: {attempts_per_task: 1, iterations: 1}\n"
	i := w.projectFrom(t, seed{files: map[string]string{configPath: config}}).start(oneTask)
	i.question(1, "BLOCKED", "ANTHROPIC_WORKSPACE_ID", "anthropic-workspace-id is required")
	equal(t, "requests", requests.Load(), 1)

	serve.kill()
	w.env = []string{"ANTHROPIC_WORKSPACE_ID=wrkspc_1"}
	serve.restart()
	await(t, "the loop to finish", func() bool { return strings.HasPrefix(i.said()["status"], "**Ready") })
	contains(t, "the pull request", i.ready("TASK-1").Body, "(estimated)")
	equal(t, "the API has an estimate", i.loop().EstimatedUSD > 0, true)
	w.awaitRow(t, "the month's spending", `SELECT sum(cost_usd) > 0 FROM spending`)
}

func TestARefusalInUnknownWordsCostsAnAttemptOnlyAfterAnAnswer(t *testing.T) {
	t.Parallel()
	var answers atomic.Int64
	w := askingWorld(t, func(model.Request) model.Turn {
		if answers.Add(-1) < 0 {
			return model.Turn{Status: http.StatusBadRequest, Message: "not today"}
		}
		return model.Turn{Text: "ok"}
	})
	w.serve("--agent-command=" + strings.Replace(agentScript, "report start", "", 1)) // a report would be an answer
	p := w.project(t, askModel+`build() { [ "$RALPH_ATTEMPT" = 2 ] || { ask && ask; } || exit 1; finish; }`)
	i := p.start(oneTask)
	i.question(1, "BLOCKED", "first request to the model was refused", "not today")
	answers.Store(1)
	i.reply("retry")
	i.ready("TASK-1")
	equal(t, "iterations: the refunded one, two attempts and the review", i.loop().Iterations, 4)
}

func TestTheBudgetStopsAnIterationAndCanBeRaisedUpToTheCeiling(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	w := askingWorld(t, func(model.Request) model.Turn {
		requests.Add(1)
		return model.Turn{Text: "ok", OutputTokens: 1_000_000}
	})
	w.serve("--max-cost-usd=3", "--agent-command="+agentScript)
	p := w.projectFrom(t, seed{
		agent: askModel + `build() { while ask; do :; done; sleep 600; }`,
		files: map[string]string{configPath: usualConfig + "limits: {cost_usd: 2}\n"},
	})
	i := p.start(oneTask)
	i.question(1, "LIMIT", "$2 is spent", "Allow $1 more")
	equal(t, "requests at $1 each", requests.Load(), 2)
	i.reply("1")
	i.question(2, "LIMIT", "$3 is spent", "Only whoever runs ralphbot")
	equal(t, "requests at $1 each", requests.Load(), 3)
	p.ran("TASK-1/1 TASK-1/1")
}

// countingModel plays Claude Code's model for one task that goes wrong before it goes right.
type countingModel struct {
	mu sync.Mutex
	// first holds the requests of the first attempt, and resumed the one that begins the second.
	first   []model.Request
	resumed model.Request
	answers int
}

func (m *countingModel) answer(r model.Request) model.Turn {
	m.mu.Lock()
	defer m.mu.Unlock()
	told := func(words string) bool { return strings.Contains(r.Prompt, words) }
	turn := model.Turn{InputTokens: 1000, OutputTokens: 10, Text: "<promise>TASK-1:DONE</promise>"}
	switch {
	case told("You are the reviewer"):
		turn.Text = "<promise>COMPLETE</promise>"
	case told("This is attempt 3") && told("outgrew"):
		if r.Step == 0 && !strings.Contains(r.Transcript, "I think that is all.") {
			turn.Text = ""
			turn.Shell = "echo finished >step.txt"
		}
	case told("You are one iteration"):
		m.first = append(m.first, r)
		switch r.Step {
		case 0:
			turn.Text = "I think that is all."
		case 1:
			turn.Text = ""
			turn.Shell = "echo broken >step.txt"
		}
	default: // the second attempt, and whatever the CLI tries to shorten it
		if m.resumed.Prompt == "" {
			m.resumed = r
		}
		return model.Turn{Status: http.StatusBadRequest, Message: "prompt is too long: 250000 tokens > 200000 maximum"}
	}
	m.answers++
	return turn
}

func TestAnAgentIsSentBackResumedAndRestarted(t *testing.T) {
	t.Parallel()
	script := &countingModel{}
	w := newWorld(t, setup{model: model.New(script.answer)})
	w.serve()
	i := w.project(t, "").start(oneTask)
	i.ready("TASK-1")

	equal(t, "requests in the first attempt", len(script.first), 4)
	contains(t, "the first send-back", script.first[1].Transcript, "without a claim")
	contains(t, "the second send-back", script.first[3].Transcript, "step.txt:broken")
	contains(t, "the second attempt", script.resumed.Prompt, "step.txt:broken")
	contains(t, "the second attempt's conversation", script.resumed.Transcript, "I think that is all.")
	equal(t, "iterations: three attempts and the review", i.loop().Iterations, 4)
	// The CLI reports running totals after a resume. The gateway counts each answer once.
	w.awaitRow(t, "the tokens to add up", fmt.Sprintf(`SELECT (state::json #>> '{usage,output_tokens}')::int = %d FROM loops`, 10*script.answers))
}

func TestAgentsAreChosenByLabelAndByLimit(t *testing.T) {
	t.Parallel()
	const openAIKey = "sk-openai-key-that-stays-outside"
	w := newWorld(t, setup{model: model.New(func(r model.Request) model.Turn {
		switch {
		case r.Key != openAIKey:
			return model.Turn{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}}
		case r.Model == "a-model-for-claude":
			return model.Turn{Status: http.StatusNotFound}
		case r.Step == 0:
			return model.Turn{Shell: "echo finished >step.txt"}
		}
		return model.Turn{Text: "<promise>TASK-1:DONE</promise>"}
	})})
	w.env = []string{"OPENAI_API_KEY=" + openAIKey}
	w.serve("--allow-agent=claude,codex")
	config := usualConfig + "review: false\nmodel: a-model-for-claude\n"
	labelled := func(p *project, label string) *issue {
		i := p.open(oneTask)
		must(t, p.maintainer.Label(i.number, label, "ralph"))
		return i
	}
	p := w.projectFrom(t, seed{files: map[string]string{configPath: config}})
	chosen := labelled(p, "ralph:Codex")
	barred := labelled(p, "ralph:gemini")
	fallen := w.projectFrom(t, seed{files: map[string]string{configPath: config + "fallback_agents: [codex]\n"}}).start(oneTask)

	contains(t, "the pull request", chosen.ready("TASK-1").Body, "Written by codex")
	equal(t, "iterations", chosen.loop().Iterations, 1)
	barred.question(1, "BLOCKED", "gemini is not among the agents that are allowed here: claude, codex")
	contains(t, "the pull request", fallen.ready("TASK-1").Body, "codex")
	equal(t, "iterations", fallen.loop().Iterations, 2)
}

func TestACrashDoesNotHideWhatWasSpent(t *testing.T) {
	t.Parallel()
	w := askingWorld(t, func(model.Request) model.Turn { return model.Turn{Text: "ok", OutputTokens: 1_000_000} })
	serve := w.serve("--agent-command=" + agentScript)
	p := w.project(t, askModel+`build() { ask; pause; ask; finish; }`)
	i := p.start(oneTask)
	costs := func(dollars int) {
		w.awaitRow(t, "the cost", fmt.Sprintf(`SELECT (state::json #>> '{usage,cost_usd}')::float = %d FROM loops`, dollars))
	}
	p.paused()
	costs(1)
	serve.kill()
	serve.restart()
	second := p.paused()
	costs(2)
	close(second.resume)
	i.ready("TASK-1")
	costs(3)
}

func TestTheChecksOfAStopHookAreNotTheAgentsTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: model.New(func(r model.Request) model.Turn {
		if r.Step == 0 {
			return model.Turn{Shell: "echo finished >step.txt"}
		}
		return model.Turn{Text: "<promise>TASK-1:DONE</promise>"}
	})})
	w.serve()
	i := w.projectFrom(t, seed{files: map[string]string{
		configPath: "review: false\nlimits: {iteration_timeout: 20s}\nchecks: ['test ! -e step.txt || sleep 21']\n",
	}}).start(oneTask)
	i.ready("TASK-1")
	equal(t, "iterations", i.loop().Iterations, 1)
}
