//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"
)

func benchMemory(t *testing.T) {
	const agents = 50
	// No agent prints until all run.
	var arrived atomic.Int32
	all := make(chan struct{})
	gate := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == agents {
			close(all)
		}
		select {
		case <-all:
		case <-time.After(waitTimeout):
		}
	}))
	t.Cleanup(gate.Close)
	s := newServer(t, `set -e
			curl -sSf -d '{"model": "claude-haiku-4-5"}' "$ANTHROPIC_BASE_URL/v1/messages"
			yes "$(seq -f 'test %g is going through' -s ', ' 100 136)" | head -c 100000000
			echo; `+instant, noRateLimits, fmt.Sprint("--concurrency=", agents), "--model-url="+gate.URL)
	repo := s.addRepo(sources(10, 1))
	idle := s.memory("VmRSS")
	var issues []int
	for range agents {
		number, _ := s.label(repo, checklist(1))
		issues = append(issues, number)
	}
	for _, number := range issues {
		s.awaitReady(repo, number)
	}
	if n := arrived.Load(); n != agents {
		t.Fatalf("%d agents ran, want %d", n, agents)
	}
	peak := s.memory("VmHWM")
	report(row{
		what: "`serve`'s peak memory, with 50 agents each printing 100 MB", ours: fmt.Sprintf("%.0f MB", peak),
		beside: fmt.Sprintf("idle: %.0f MB", idle), target: "200 MB at most", holds: peak <= 200,
	})
}

// memory takes a field of the kernel's account of the process, which includes the pages of its binary. It returns megabytes.
func (s *server) memory(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	must(s.t, err)
	return number(s.t, string(status), field+`:\s+(\d+) kB`) * 1024 / 1e6
}
