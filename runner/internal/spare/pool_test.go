package spare

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox/bubblewrap"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var (
	must  = sandboxtest.Must
	judge = sandbox.Spec{Label: sandbox.Label{Agent: "judge"}}
	agent = sandbox.Spec{Label: sandbox.Label{Agent: "claude"}}
)

// counting notes the sandboxes that a back end starts.
type counting struct {
	sandbox.Backend
	mu      sync.Mutex
	started []*sandbox.Sandbox
}

func (c *counting) Start(ctx context.Context, spec sandbox.Spec) (*sandbox.Sandbox, error) {
	box, err := c.Backend.Start(ctx, spec)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started = append(c.started, box)
	return box, err
}

// fixture is a Pool on a snapshot of the first of some commits. Commit n holds just the file dir-n/file.
type fixture struct {
	*Pool
	t       *testing.T
	dir     string
	commits []string
}

func newFixture(t *testing.T, commits int, wrap func(sandbox.Backend) sandbox.Backend) fixture {
	s := fixture{t: t, dir: t.TempDir()}
	remote := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q -b main; for n in $(seq 0 $0); do
		rm -rf dir-*; mkdir dir-$n; echo $n >dir-$n/file; git add -A; git -c user.name=m -c user.email=m@example.com commit -qm $n
		done; git rev-list --reverse main`, fmt.Sprint(commits-1))
	cmd.Dir = remote
	out, err := cmd.Output()
	must(t, err)
	s.commits = strings.Fields(string(out))
	mirror, err := repo.OpenMirror(t.Context(), filepath.Join(t.TempDir(), "mirror.git"), func(context.Context) (origin.Remote, error) { return origin.Remote{URL: remote}, nil })
	must(t, err)
	t.Cleanup(mirror.Close)
	_, err = mirror.At(origin.Remote{URL: remote}).Fetch(t.Context(), "refs/heads/main")
	must(t, err)
	backend, err := bubblewrap.Open(t.Context(), bubblewrap.Options{Dir: s.dir})
	must(t, err)
	must(t, backend.Snapshot(t.Context(), sandbox.Spec{Snapshot: "base"}, func(box *sandbox.Sandbox) error {
		return repo.Checkout{Mirror: mirror, Box: box}.Create(t.Context(), s.commits[0], repo.Names{})
	}))
	s.Pool = NewPool(Source{Backend: wrap(backend), Mirror: mirror, Snapshot: "base", Commit: s.commits[0], Base: s.commits[0], MaxAge: time.Hour})
	t.Cleanup(func() {
		s.Close()
		left, err := os.ReadDir(filepath.Join(s.dir, "scratch"))
		must(t, err)
		sandboxtest.Equal(t, "folders left after Close", len(left), 0)
	})
	return s
}

// take gives a sandbox that has been seen to hold commit n and nothing else.
func (s fixture) take(spec sandbox.Spec, n int) *sandbox.Sandbox {
	s.t.Helper()
	box, err := s.Take(s.t.Context(), spec, s.commits[n], "")
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, box.Close()) })
	got := sandboxtest.Sh(s.t, box, "echo $(git rev-parse HEAD; git status --short; ls; cat */file); touch used")
	sandboxtest.Equal(s.t, "the checkout", strings.TrimSpace(got), fmt.Sprintf("%s dir-%[2]d %[2]d", s.commits[n], n))
	return box
}

func TestSpares(t *testing.T) {
	backend := &counting{}
	s := newFixture(t, 3, func(b sandbox.Backend) sandbox.Backend { backend.Backend = b; return backend })
	prepare := func(spec sandbox.Spec) *sandbox.Sandbox {
		s.Want(s.commits[1], spec)
		s.busy.Wait()
		return backend.started[len(backend.started)-1]
	}
	const ask = `exec 3<>/dev/tcp/127.0.0.1/7311; printf 'GET / HTTP/1.0\r\n\r\n' >&3; read -r _ status _ <&3; echo $status`

	ready := prepare(judge)
	sandboxtest.Equal(t, "wanted again, it is the same spare", prepare(judge), ready)
	sandboxtest.Equal(t, "a spare's gateway", strings.TrimSpace(sandboxtest.Sh(t, ready, ask)), "403")
	sandboxtest.Equal(t, "an agent gets the judge's spare", s.take(agent, 1) == ready, false)
	open := judge
	open.Gateway = http.NotFoundHandler()
	sandboxtest.Equal(t, "the judge's sandbox", s.take(open, 2), ready)
	sandboxtest.Equal(t, "its gateway", strings.TrimSpace(sandboxtest.Sh(t, ready, ask)), "404")
	sandboxtest.Equal(t, "it is handed out twice", s.take(judge, 2) == ready, false)

	ready = prepare(judge)
	ready.Stop()
	sandboxtest.Equal(t, "a dead spare is handed out", s.take(judge, 1) == ready, false)

	ready = prepare(judge)
	s.source.MaxAge = 0
	sandboxtest.Equal(t, "an old spare is handed out", s.take(judge, 0) == ready, false)
	prepare(agent)
	sandboxtest.Equal(t, "an unwanted spare has ended", ready.Life().Err() != nil, true)
}
