//go:build bench && linux

package bench

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/clitest"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

// waitTimeout bounds every wait. Only a run that fails waits that long.
const waitTimeout = 4 * time.Minute

// server is `ralphbot serve` with its private Postgres, and a stand-in GitHub that validates nothing, to save time.
type server struct {
	t        *testing.T
	hub      *hub.Server
	process  *os.Process
	url, dir string
}

// noRateLimits lifts GitHub's rate limits, which would hold back or hide what a row measures.
const noRateLimits = "--github-limit-factor=1000"

func newServer(t *testing.T, agent string, flags ...string) *server {
	t.Helper()
	github, err := hub.Start(hub.Options{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(github.Close)
	key := filepath.Join(t.TempDir(), "app.pem")
	must(t, os.WriteFile(key, github.PrivateKeyPEM, 0o600))
	s := &server{t: t, hub: github, dir: clitest.TempDir(t)}
	if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--model-url=") }) {
		flags = append(flags, "--model-url="+noModel(t))
	}
	cmd := clitest.Command(t, slices.Concat([]string{
		"serve", "--listen=127.0.0.1:0", "--github-url=" + github.URL, fmt.Sprint("--app-id=", github.AppID), "--private-key-file=" + key,
		"--webhook-secret=" + github.WebhookSecret, "--data-dir=" + s.dir, "--agent-command=" + agent,
	}, flags)...)
	cmd.Env = slices.Concat(cmd.Env, npmSettings(t), []string{"ANTHROPIC_API_KEY=dummy-key"})
	s.url = "http://" + startListening(t, cmd, regexp.MustCompile(`msg=listening address=(\S+)`))
	s.process = cmd.Process
	github.SetWebhookURL(s.url + "/webhook")
	return s
}

// noModel is for agents that call none.
func noModel(t *testing.T) string {
	model := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(model.Close)
	return model.URL
}

// startListening runs a server until the test ends, and returns what announcement captures of its standard error.
func startListening(t *testing.T, cmd *exec.Cmd, announcement *regexp.Regexp) string {
	t.Helper()
	log, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	address := make(chan string, 1)
	ended := make(chan struct{})
	var tail []string
	go func() {
		defer close(ended)
		defer close(address)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			tail = append(tail[max(0, len(tail)-40):], lines.Text())
			if match := announcement.FindStringSubmatch(lines.Text()); match != nil {
				address <- match[1]
			}
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		<-ended
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("the end of its log:\n%s", strings.Join(tail, "\n"))
		}
	})
	found, ok := <-address
	if !ok {
		t.Fatalf("%s ended before it listened", cmd.Path)
	}
	return found
}

func (s *server) addRepo(files map[string]string) *hub.Repo {
	s.t.Helper()
	return s.addClone("project", newCheckout(s.t, files))
}

func (s *server) addClone(name, checkout string) *hub.Repo {
	s.t.Helper()
	repo, err := s.hub.AddRepo(s.hub.Install("acme"), name, hub.Seed{Clone: checkout})
	must(s.t, err)
	return repo
}

// label opens an issue that carries its plan, and returns its number and the moment before it was labelled.
func (s *server) label(repo *hub.Repo, plan string) (int, time.Time) {
	s.t.Helper()
	maintainer := repo.As(hub.Maintainer)
	number, err := maintainer.OpenIssue("Move ahead", plan)
	must(s.t, err)
	at := time.Now()
	must(s.t, maintainer.Label(number, "ralph"))
	return number, at
}

// awaitReady waits until the issue's status says that its loop is complete.
func (s *server) awaitReady(repo *hub.Repo, number int) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), waitTimeout)
	defer cancel()
	err := s.hub.Wait(ctx, func() bool {
		return slices.ContainsFunc(repo.Comments(number), func(c hub.Comment) bool { return strings.Contains(c.Body, "**Ready") })
	})
	if err != nil {
		s.t.Fatalf("waiting for the pull request: %v\n%v", err, repo.Comments(number))
	}
}

// finish takes an issue of that many tasks to its pull request, and returns when it was labelled.
func (s *server) finish(repo *hub.Repo, tasks int) time.Time {
	s.t.Helper()
	number, labelled := s.label(repo, checklist(tasks))
	s.awaitReady(repo, number)
	return labelled
}

// lastStamp is the time that the agent of the newest pull request left in work.txt.
func (s *server) lastStamp(repo *hub.Repo) time.Time {
	s.t.Helper()
	pulls := repo.Pulls()
	text, err := repo.Git("show", pulls[len(pulls)-1].HeadSHA+":work.txt")
	must(s.t, err)
	return stamped(s.t, text)
}
