package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// exitGrace is how long a CLI may take to exit after it has given its result.
const exitGrace = 5 * time.Second

var errLingered = errors.New("the agent gave its result and did not exit")

// Run runs the agent in the sandbox's workspace until it ends. Silence is no
// reason to end it; only ctx sets a time limit.
//
// The error is non-nil only if ctx ended or the sandbox broke, and the Result
// then holds what was seen. Processes that the agent left behind are the
// caller's to kill.
func (a Agent) Run(ctx context.Context, box *sandbox.Sandbox, r Request) (Result, error) {
	j := job{Request: r, provider: a.Provider, hooked: a.stopHook && r.OnStop != nil}
	l := a.launch(j)
	defer l.cleanUp(ctx, box)
	if err := l.prepare(ctx, box); err != nil {
		return Result{}, fmt.Errorf("preparing %s: %w", a.Name, err)
	}
	runCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out := a.watch(r, func() { stop(errLingered) })
	endHook := func() {}
	if j.hooked {
		endHook = serveStopHook(runCtx, box, out, r.OnStop)
	}
	command := sandbox.Command{
		Args:   l.command(),
		Dir:    sandbox.Workspace,
		Env:    environment(r, l),
		Stdin:  strings.NewReader(r.Prompt),
		Stdout: &out.stdout,
		Stderr: &out.stderr,
	}
	var exit int
	var err error
	if a.converse != nil {
		exit, err = a.converse(runCtx, box, command, j, out)
	} else {
		exit, err = box.Run(runCtx, command)
	}
	endHook()
	if err != nil && errors.Is(context.Cause(runCtx), errLingered) {
		exit = 0
		err = nil
	}
	result := out.end(exit)
	result.Resumed = r.Resume != ""
	if err != nil {
		return result, fmt.Errorf("running %s: %w", a.Name, err)
	}
	return result, nil
}

// environment returns the CLI's variables. Of two with the same name the later one is used, so
// ralphbot's own come last.
func environment(r Request, l launch) []string {
	return slices.Concat(r.Env, gateway.Env(), l.env, []string{
		"IS_SANDBOX=1", // without it Claude Code, wrapped or not, refuses to run as root
		"RALPH_ROLE=" + r.Role,
		"RALPH_TASK_ID=" + r.TaskID,
		"RALPH_ITERATION=" + strconv.Itoa(r.Iteration),
		"RALPH_ATTEMPT=" + strconv.Itoa(r.Attempt),
		"RALPH_MODEL=" + r.Model,
	})
}

// An output receives the standard output and standard error of one run, and turns them into events
// and a Result.
type output struct {
	stdout, stderr lineWriter
	onEvent        func(Event)
	onLinger       func()

	mu         sync.Mutex // the streams are written concurrently
	reader     reader
	stderrTail string // the end of standard error
	grace      *time.Timer
	read       chan struct{} // holds a value once another line has been read
}

// watch returns the output for a new run. It calls onLinger if the CLI is still running exitGrace
// after it gave its result.
func (a Agent) watch(r Request, onLinger func()) *output {
	o := &output{onEvent: r.OnEvent, onLinger: onLinger, read: make(chan struct{}, 1)}
	o.reader = a.newReader(r, o.emit)
	o.stdout = lineWriter{limit: maxLine, onLine: o.stdoutLine}
	o.stderr = lineWriter{limit: maxEvent, onLine: o.stderrLine}
	return o
}

func (o *output) emit(e Event) {
	if o.onEvent != nil {
		e.Text = head(e.Text, maxEvent)
		o.onEvent(e)
	}
}

func (o *output) stdoutLine(text []byte, cut bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reader.line(text, cut)
	select {
	case o.read <- struct{}{}:
	default:
	}
	switch {
	case !o.reader.finished():
		o.stopGrace()
	case o.grace == nil:
		o.grace = time.AfterFunc(exitGrace, o.onLinger)
	}
}

func (o *output) stopGrace() {
	if o.grace != nil {
		o.grace.Stop()
		o.grace = nil
	}
}

func (o *output) stderrLine(text []byte, _ bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.emit(Event{Kind: Notice, Text: string(text)})
	o.stderrTail = tail(o.stderrTail+string(text)+"\n", maxFailure)
}

// end returns the run's Result. It must be called only after the last write to the streams.
func (o *output) end(exit int) Result {
	o.stdout.flush()
	o.stderr.flush()
	o.stopGrace()
	r := o.reader.result()
	r.Exit = exit
	r.Final = clean(r.Final)
	r.Session = clean(r.Session)
	r.Failure = head(r.Failure, maxFailure)
	if exit != 0 {
		r.Failure = cmp.Or(r.Failure, strings.TrimSpace(clean(o.stderrTail)), fmt.Sprintf("exit status %d", exit))
	}
	return r
}
