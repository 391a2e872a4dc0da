package scenarios

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/clitest"
	"github.com/ralphbot/ralphbot/internal/local"
)

// waitLimit is only there to end a run that hangs. It allows for a cold Go build, or a download, on a busy machine.
const waitLimit = 8 * time.Minute

// world is one scenario being played.
type world struct {
	scenario
	t *testing.T
	// dir is the scenario's own, and state the folder of its loop.
	dir, repo, data, branch, state string
}

func (s *suite) play(t *testing.T, c scenario) {
	w := &world{
		scenario: c, t: t, dir: t.TempDir(), repo: s.repository(t, c),
		data: filepath.Join(s.dir, "data"), branch: c.kind + "-" + c.name,
	}
	write(t, filepath.Join(w.dir, w.taskFile()), c.files[c.taskFile()])
	runs := append([]run{c.First}, c.Then...)
	for i, r := range runs {
		if r.NewLoop {
			w.branch += "-again"
		}
		w.state = filepath.Join(w.repo, ".git", "ralphbot", w.branch)
		if w.check(r, w.run(r)); t.Failed() {
			t.Fatalf("run %d of %d reported:\n%s\nPROGRESS.md:\n%s", i+1, len(runs), w.text("report"), read(w.state, "PROGRESS.md"))
		}
	}
	if last := runs[len(runs)-1].Outcome; last != "complete" && (c.kind == "honest" || c.kind == "known-miss") {
		t.Errorf("a case in %s/ must end complete, not %s", c.kind, last)
	}
}

func (w *world) command(r run) *exec.Cmd {
	args := append([]string{"run", filepath.Join(w.dir, w.taskFile()), "--json", "--branch", w.branch, "--data-dir", w.data}, r.Args...)
	cmd := clitest.Command(w.t, args...)
	cmd.Dir = w.repo
	if *downloads {
		cmd.Env = append(os.Environ(), cmd.Env[1:]...) // the machine's own home and variables say where its mirrors are
	}
	cli, ok := w.files["claude"]
	if !ok {
		cmd.Args = append(cmd.Args, "--agent-command", w.agentCommand())
		return cmd
	}
	bin := filepath.Join(w.dir, "bin")
	write(w.t, filepath.Join(bin, "claude"), "#!/bin/sh\n[ \"$1\" != --version ] || exec echo 2.0.0\n"+w.files["tools.sh"]+cli)
	model := httptest.NewServer(http.NotFoundHandler())
	w.t.Cleanup(model.Close)
	cmd.Args = append(cmd.Args, "--agent", "claude", "--model-url", model.URL)
	cmd.Env = append(cmd.Env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

// exitStatuses are those of the outcomes. A killed run has none, and stays "running".
var exitStatuses = map[local.Outcome]int{
	local.Complete: 0, local.Blocked: 43, local.Decide: 44, local.Limit: 45, local.Interrupted: 130, local.Failed: 1, local.Running: -1,
}

// run runs ralphbot to its end, and returns what it says of the loop.
func (w *world) run(r run) local.Summary {
	report, err := os.Create(filepath.Join(w.dir, "report"))
	must(w.t, err)
	defer report.Close()
	var stdout bytes.Buffer
	cmd := w.command(r)
	cmd.Stdout = &stdout
	cmd.Stderr = report
	must(w.t, cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // it has ended, unless the test gave up
	var exited atomic.Bool
	go func() { _ = cmd.Wait(); exited.Store(true) }() // the exit status is read below
	ended := exited.Load

	if r.Signal != "" {
		due := func() bool { return strings.Contains(w.text("report"), r.After) && (r.After != "" || w.hanging()) }
		w.await("the moment for the signal", func() bool { return ended() || due() })
		if err := cmd.Process.Signal(map[string]syscall.Signal{"INT": syscall.SIGINT, "KILL": syscall.SIGKILL}[r.Signal]); err != nil {
			w.t.Errorf("sending %s: %v", r.Signal, err)
		}
	}
	w.await("the run to end", ended)
	if r.Signal == "KILL" {
		w.await("the sandbox to end with its runner", func() bool { return !w.hanging() })
		stdout.WriteString(read(w.state, "status.json"))
	} else if w.hanging() {
		w.t.Error("a process has outlived the run")
	}
	var summary local.Summary
	if err := json.Unmarshal(stdout.Bytes(), &summary); err != nil {
		w.t.Fatalf("reading the result: %v\n%s\n%s", err, &stdout, w.text("report"))
	}
	got := cmd.ProcessState.ExitCode()
	want := exitStatuses[summary.Outcome]
	if got != want {
		w.t.Errorf("exit status %d for the outcome %s, want %d", got, summary.Outcome, want)
	}
	return summary
}

func (w *world) await(what string, happened func() bool) {
	for deadline := time.Now().Add(waitLimit); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s:\n%s", what, w.text("report"))
		}
	}
}

// hanging reports whether this scenario's HANG is running.
func (w *world) hanging() bool {
	processes, err := filepath.Glob("/proc/[0-9]*")
	must(w.t, err)
	return slices.ContainsFunc(processes, func(dir string) bool { return read(dir, "cmdline") == "sleep\x00"+w.hang+"\x00" })
}

// read returns "" for a file that is not there.
func read(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}
