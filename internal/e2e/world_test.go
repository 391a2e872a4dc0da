package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ralphbot/ralphbot/internal/clitest"
	"github.com/ralphbot/ralphbot/internal/dbtest"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
	"github.com/ralphbot/ralphbot/internal/standin/hubtest"
)

const (
	modelKey = "sk-ant-test-key-that-stays-outside"
	apiToken = "test-api-token"
)

// world is a stand-in GitHub and what `serve` needs to work for it.
type world struct {
	t      *testing.T
	hub    *hub.Server
	agents *agents
	// flags and env go to every process.
	flags, env []string
	// database is empty for embedded Postgres.
	database string
	// app is the process that takes the webhooks.
	app      *server
	projects atomic.Int64
}

// setup says how a world differs from the usual one.
type setup struct {
	embeddedPostgres bool
	// model makes Claude Code the agent, in place of the projects' scripts.
	model http.Handler
}

// newWorld starts no process: see serve.
func newWorld(t *testing.T, s setup) *world {
	t.Helper()
	w := &world{t: t, hub: hubtest.Start(t), agents: &agents{}}
	keyFile := filepath.Join(t.TempDir(), "app.pem")
	must(t, os.WriteFile(keyFile, w.hub.PrivateKeyPEM, 0o600))
	agent := "--agent=claude"
	if s.model == nil {
		agent = "--agent-command=" + agentScript
		s.model = w.agents
	}
	model := httptest.NewServer(s.model)
	t.Cleanup(model.Close)
	if !s.embeddedPostgres {
		w.database = dbtest.URL(t)
	}
	// A scripted agent's reports are free, and a million tokens from askingWorld's model cost $1.
	prices := filepath.Join(t.TempDir(), "prices.yml")
	must(t, os.WriteFile(prices, []byte("reports: {input: 0, output: 0}\ntest-model: {input: 0, output: 1}\n"), 0o600))
	w.flags = []string{
		"serve", "--listen=127.0.0.1:0", "--github-url=" + w.hub.URL, fmt.Sprint("--app-id=", w.hub.AppID),
		"--private-key-file=" + keyFile, "--webhook-secret=" + w.hub.WebhookSecret, "--api-token=" + apiToken,
		"--database-url=" + w.database, "--model-url=" + model.URL, "--prices=" + prices, agent,
		// On a busy machine fewer syncs coalesce, and a test of many loops would wait for GitHub's next minute.
		"--github-limit-factor=100",
	}
	return w
}

// servedWorld is the usual world, with one process.
func servedWorld(t *testing.T, flags ...string) *world {
	t.Helper()
	w := newWorld(t, setup{})
	w.serve(flags...)
	return w
}

// server is a `ralphbot serve` that takes requests.
type server struct {
	*process
	world *world
	flags []string
	url   string
}

var listening = regexp.MustCompile(`msg=listening address=(\S+) role=(\w+)`)

// serve starts a process with an empty data folder.
func (w *world) serve(flags ...string) *server {
	w.t.Helper()
	return w.launch(slices.Concat(w.flags, []string{"--data-dir=" + clitest.TempDir(w.t)}, flags))
}

// restart replaces a process that has ended by one with the same flags and data folder.
func (s *server) restart() {
	s.t.Helper()
	*s = *s.world.launch(s.flags)
}

func (w *world) launch(flags []string) *server {
	w.t.Helper()
	cmd := clitest.Command(w.t, flags...)
	cmd.Env = slices.Concat(cmd.Env, []string{"ANTHROPIC_API_KEY=" + modelKey}, w.env)
	s := &server{process: start(w.t, cmd), world: w, flags: flags}
	var match []string
	await(w.t, "serve to listen", func() bool {
		if s.exited() {
			w.t.Fatal("serve has exited")
		}
		match = listening.FindStringSubmatch(s.output())
		return match != nil
	})
	s.url = "http://" + match[1]
	if match[2] != "runner" {
		w.app = s
		w.hub.SetWebhookURL(s.url + "/webhook")
	}
	return s
}

// listedLoop is an entry of /api/v1/loops.
type listedLoop struct {
	ID, Repo, Status  string
	Issue, Iterations int
	CostUSD           float64 `json:"cost_usd"`
	EstimatedUSD      float64 `json:"estimated_usd"`
}

func (w *world) loops(t *testing.T) []listedLoop {
	t.Helper()
	status, body := w.request(t, http.MethodGet, "/api/v1/loops?limit=100", "", http.Header{"Authorization": {"Bearer " + apiToken}})
	var page struct{ Loops []listedLoop }
	if err := json.Unmarshal([]byte(body), &page); err != nil || status != http.StatusOK {
		t.Fatalf("listing the loops: status %d, error %v: %s", status, err, body)
	}
	return page.Loops
}

func (w *world) request(t *testing.T, method, path, body string, header http.Header) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, w.app.url+path, strings.NewReader(body))
	must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(data)
}

// awaitRow waits for what shows nowhere but in the database: until the query says true.
func (w *world) awaitRow(t *testing.T, what, query string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), w.database)
	must(t, err)
	defer conn.Close(t.Context())
	await(t, what, func() (holds bool) {
		must(t, conn.QueryRow(t.Context(), query).Scan(&holds))
		return holds
	})
}

// digest waits until every webhook so far has had its effect, so that a test can see that it had none.
func (w *world) digest(t *testing.T) {
	t.Helper()
	must(t, w.hub.Flush(t.Context()))
	w.awaitRow(t, "the webhooks to be handled", `SELECT NOT EXISTS (SELECT FROM deliveries WHERE status = 'pending')`)
}

// awaitCatchUp waits for the sweep that a server makes at its start, which would find what a lost or held webhook says.
func (w *world) awaitCatchUp(t *testing.T) {
	t.Helper()
	w.awaitRow(t, "the first sweep", `SELECT count(*) > 0 AND coalesce(bool_and(done_at > 'epoch'), false) FROM catch_up_targets`)
}
