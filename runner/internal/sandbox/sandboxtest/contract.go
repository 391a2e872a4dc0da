package sandboxtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"io"
	"strings"
	"sync"
	"testing"
)

// Contract is what every back end must do. Its cases use nothing but the exported API.
func Contract(t *testing.T, b sandbox.Backend) {
	shared := sync.OnceValues(func() (*sandbox.Sandbox, error) { return startFor(t, b) })
	for name, test := range map[string]func(*testing.T, sandbox.Backend){
		"exit statuses": exitStatuses, "environment": environment, "streams": streams,
		"concurrent runs": concurrentRuns, "background child": backgroundChild, "cancel": cancelKillsTree,
		"kill all": killAll, "close": closeEndsAll, "guest survives signals": guestSurvivesSignals,
		"write files": writesFiles, "read files": readsFiles, "isolation": isolation, "limits": limits,
		"gateway streams": gatewayStreams, "gateway hijacks": gatewayHijacks,
		"snapshot copies": snapshotCopies, "failed snapshot": failedSnapshot, "one builder": oneBuilder, "prune": prunes,
	} {
		t.Run(name, func(t *testing.T) {
			if pods, ok := b.(Pods); ok {
				test(t, pods.forCase(t, name, shared))
				return
			}
			test(t, b)
		})
	}
}

func exitStatuses(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	Must(t, s.WriteFiles(t.Context(), sandbox.File{Path: "plain", Data: []byte("#!/bin/sh\n")}))
	for _, c := range []struct {
		command sandbox.Command
		want    int
	}{
		{sandbox.Command{Args: []string{"true"}}, 0},
		{sandbox.Command{Args: Bash("exit 42")}, 42},
		{sandbox.Command{Args: Bash("kill -TERM $$")}, 143},
		{sandbox.Command{Args: Bash("kill -KILL 0")}, 137},
		{sandbox.Command{Args: []string{"no-such-program"}}, 127},
		{sandbox.Command{Args: []string{"./no-such-program"}}, 127},
		{sandbox.Command{}, 127},
		{sandbox.Command{Args: []string{"./plain"}}, 126},
		{sandbox.Command{Args: []string{"plain"}, Env: []string{"PATH=" + sandbox.Workspace}}, 126},
		{sandbox.Command{Args: []string{"true"}, Dir: "missing"}, 126},
	} {
		var stderr strings.Builder
		c.command.Stderr = &stderr
		status, err := s.Run(t.Context(), c.command)
		Must(t, err)
		Equal(t, fmt.Sprint(c.command.Args), status, c.want)
		Equal(t, fmt.Sprint(c.command.Args, " explained"), stderr.Len() > 0, c.want == 126 || c.want == 127)
	}
}

func environment(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	Equal(t, "base", Sh(t, s, `mkdir sub; echo $(id -u) $(whoami) $USER $HOME $PWD $TMPDIR $LANG`),
		"1000 ralph ralph /home/ralph /workspace /tmp C.UTF-8")
	var output strings.Builder
	_, err := s.Run(t.Context(), sandbox.Command{
		Args: append(Bash(`echo $PWD $HOME $A "$0"; grep -zc ^HOME= /proc/$$/environ`), "$x \xff"),
		Dir:  "sub", Env: []string{"HOME=/tmp", "A=b=c"}, Stdout: &output,
	})
	Must(t, err)
	Equal(t, "overridden", output.String(), "/workspace/sub /tmp b=c $x \xff\n1\n")
}

func streams(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	for _, size := range []int{0, 300 << 10, 5 << 20} {
		input := bytes.Repeat([]byte("\x00\xff\r\n"), size/4)
		var stdout, stderr bytes.Buffer
		_, err := s.Run(t.Context(), sandbox.Command{Args: Bash("tee /dev/stderr"), Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr})
		Must(t, err)
		Equal(t, fmt.Sprint(size, " bytes came back"), bytes.Equal(stdout.Bytes(), input) && bytes.Equal(stderr.Bytes(), input), true)
	}
	Equal(t, "one writer keeps the order", Sh(t, s, "echo 1; echo 2 >&2; echo 3"), "1\n2\n3")

	endless, writer := io.Pipe()
	defer writer.Close()
	_, failing := io.Pipe()
	Must(t, failing.Close())
	for name, c := range map[string]sandbox.Command{
		"unread stdin":  {Args: []string{"true"}, Stdin: bytes.NewReader(make([]byte, 5<<20))},
		"endless stdin": {Args: []string{"true"}, Stdin: endless},
		"failed writer": {Args: Bash("head -c 5000000 /dev/zero"), Stdout: failing},
	} {
		status, err := s.Run(t.Context(), c)
		Must(t, err)
		Equal(t, name, status, 0)
	}
}

func concurrentRuns(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	Sh(t, s, "mkfifo meet")
	output, done := Background(t.Context(), s, "cat meet")
	var runs sync.WaitGroup
	for want := range 20 {
		runs.Go(func() {
			status, err := s.Run(t.Context(), sandbox.Command{Args: Bash(fmt.Sprint("exit ", want))})
			Equal(t, "error", err, nil)
			Equal(t, "status", status, want)
		})
	}
	runs.Wait()
	Sh(t, s, "echo met >meet")
	AwaitLine(t, output, "met")
	Must(t, <-done)
}

func backgroundChild(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	output := Sh(t, s, "mkfifo go back; (read <go; seq 100000 && echo alive >back || echo dead >back) & seq 50000")
	Equal(t, "lines before the exit", strings.Count(output, "\n")+1, 50000)
	Equal(t, "the child, after writing", Sh(t, s, "echo >go; cat back"), "alive")
}

// Escape starts children that leave their session, parent and environment, and records their ids.
const Escape = `sleep 1000 & echo $! >>pids
	read pid < <(setsid -f env -i sh -c 'echo $$; exec sleep 1000'); echo $pid >>pids; `

const survivors = `for pid in $(cat pids); do if grep -qs 'State:.[^Z]' /proc/$pid/status; then echo -n x; fi; done`

func cancelKillsTree(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	bystander := Sh(t, s, "sleep 1000 & echo $!")
	ctx, cancel := context.WithCancelCause(t.Context())
	output, done := Background(ctx, s, Escape+"echo $$ >>pids; trap '' TERM; echo ready; wait")
	AwaitLine(t, output, "ready")
	Equal(t, "before", Sh(t, s, survivors), "xxx")
	cause := errors.New("out of time")
	cancel(cause)
	Equal(t, "the cause is wrapped", errors.Is(<-done, cause), true)
	Equal(t, "after", Sh(t, s, survivors), "")
	Sh(t, s, "kill -0 "+bystander)
	_, err := s.Run(ctx, sandbox.Command{Args: []string{"true"}})
	Equal(t, "an ended context", errors.Is(err, cause), true)
}

func killAll(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	Equal(t, "before", Sh(t, s, Escape+survivors), "xx")
	Must(t, s.KillAll(t.Context()))
	Equal(t, "processes, zombies too", Sh(t, s, `cd /proc; for p in [0-9]*; do [ $p = $$ ] || echo $p; done`), "1")
}

func closeEndsAll(t *testing.T, b sandbox.Backend) {
	ctx, cancel := context.WithCancel(t.Context())
	s, err := b.Start(ctx, sandbox.Spec{})
	Must(t, err)
	cancel()
	output, done := Background(t.Context(), s, "echo ready; sleep 1000")
	AwaitLine(t, output, "ready")
	Must(t, s.Close())
	WantError(t, <-done, "the sandbox has ended")
	WantError(t, s.KillAll(t.Context()), "the sandbox has ended")
	Must(t, s.Close())
	_, err = b.Start(ctx, sandbox.Spec{})
	Equal(t, "starting with an ended context", errors.Is(err, context.Canceled), true)
}

func guestSurvivesSignals(t *testing.T, b sandbox.Backend) {
	s := Started(t, b, sandbox.Spec{})
	Sh(t, s, "for n in {1..31} {35..64}; do kill -$n 1; done")
	// A pod's pipe would outlive its relay by 2 s, so the sandbox must still answer after that.
	Sh(t, s, "sleep 1000 & kill -KILL -1; sleep 3")
	// Signals 32 and 33 are libc's own, and make hands one of them down ignored.
	Equal(t, "ignored signals", Sh(t, s, `echo $((0x$(grep SigIgn /proc/self/status | cut -f 2) & ~(3 << 31)))`), "0")
}
