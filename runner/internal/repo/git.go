package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/space"
)

// call is one run of git.
type call struct {
	// settings go before the command.
	settings []string
	args     []string
	env      []string
	stdin    io.Reader
	stdout   io.Writer
}

// gitError keeps git's stderr, which says more than its exit status.
type gitError struct {
	command, stderr string
	err             error
}

func (e *gitError) Error() string {
	if e.stderr == "" {
		return fmt.Sprintf("git %s: %v", e.command, e.err)
	}
	return fmt.Sprintf("git %s: %s", e.command, e.stderr)
}

func (e *gitError) Unwrap() error { return e.err }

// cutShort reports whether git was killed, was never started, or ran out of memory, threads or open files.
func (e *gitError) cutShort() bool {
	exit, ran := errors.AsType[*exec.ExitError](e.err)
	return !ran || !exit.Exited() || outOfResources.MatchString(e.stderr)
}

var outOfResources = regexp.MustCompile(`(?m)^(fatal|error): (Out of memory|unable to create thread|.*(Cannot allocate memory|Too many open files( in system)?|died of signal 9)$)`)

// hostSettings override the operator's git config, which otherwise stays in
// force for its proxy and CA settings.
var hostSettings = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "credential.helper=", "-c", "core.quotePath=false",
	"-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120", "-c", "gc.autoDetach=false",
	// These would change the commits, trees and counts that git makes of the same input.
	"-c", "i18n.commitEncoding=UTF-8", "-c", "core.attributesFile=/dev/null", "-c", "core.ignoreCase=false",
	// These would start a daemon, or leave files in the mirror, for an index that is used once.
	"-c", "core.fsmonitor=", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false",
}

// command prepares git to work on the mirror, with none of the inherited variables that would point it elsewhere.
func (m *Mirror) command(ctx context.Context, c call) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(hostSettings, c.settings, c.args)...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_SSL_")
	})
	cmd.Env = slices.Concat(inherited, []string{"GIT_DIR=" + m.dir, "GIT_TERMINAL_PROMPT=0", "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C"}, c.env)
	cmd.Stdin = c.stdin
	cmd.Stdout = c.stdout
	// SIGINT lets git remove its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

func (m *Mirror) run(ctx context.Context, c call) error {
	var stderr bytes.Buffer
	cmd := m.command(ctx, c)
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return m.failed(c.args[0], stderr.String(), err)
	}
	return nil
}

// failed gives the error for a git that did not succeed. It is [Refused] only if git ran to its end on a sound host.
func (m *Mirror) failed(command, stderr string, err error) error {
	failure := &gitError{command: command, stderr: strings.TrimSpace(stderr), err: err}
	fault := m.blame(failure)
	if Refused(fault) && failure.cutShort() {
		return fmt.Errorf("git %s could not finish on the runner: %s", command, strings.TrimSpace(err.Error()+" "+failure.stderr))
	}
	return fault
}

// blame returns the host's fault if the disk is full or the mirror is gone, and otherwise git's error.
// The two must not be confused, because callers take git's error to mean that the objects are bad.
func (m *Mirror) blame(failure *gitError) error {
	fault := space.Of(m.dir).Full()
	switch {
	case m.Gone():
		fault = errGone
	case fault == nil && noSpace.MatchString(failure.stderr):
		fault = space.ErrFull
	case fault == nil:
		return failure
	}
	return fmt.Errorf("%w: %s", fault, failure.Error())
}

var noSpace = regexp.MustCompile(`(?m)^(fatal|error): .*(No space left on device|Disk quota exceeded|Out of diskspace)$`)

// Refused reports whether git turned down what it was given, through no fault of the host's.
func Refused(err error) bool { return errors.As(err, new(*gitError)) }

func (m *Mirror) output(ctx context.Context, c call) (string, error) {
	var out strings.Builder
	c.stdout = &out
	err := m.run(ctx, c)
	return out.String(), err
}

// git runs a command whose output is one line.
func (m *Mirror) git(ctx context.Context, args ...string) (string, error) {
	out, err := m.output(ctx, call{args: args})
	return strings.TrimSpace(out), err
}

// saidNo reports whether git ended with the status 1, by which it reports no match, no ancestor or a conflict.
func saidNo(err error) bool {
	exit := new(exec.ExitError)
	return errors.As(err, &exit) && exit.ExitCode() == 1
}

// diskFault names the cause of a failure to write in the mirror.
func (m *Mirror) diskFault(activity string, err error) error {
	switch {
	case m.Gone():
		return fmt.Errorf("%w: %s: %w", errGone, activity, err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: %s: %w", space.ErrFull, activity, err)
	}
	return fmt.Errorf("%s: %w", activity, err)
}
