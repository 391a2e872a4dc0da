// Package judge runs a repository's own commands in a sandbox, and turns their output into results.
//
// A [Shell] runs setup, services, fix commands and checks. [ForTask], [ForHead] and [ForProof]
// choose which checks apply. A result can be trusted only if the sandbox is fresh, holds exactly
// the tree in question, and has had no agent in it. The caller must ensure that.
//
// A check has passed, has failed, or could not run. It could not run if a program is missing or a
// service does not start. It has failed if it exits with an error, times out, matches its
// error_pattern, misses its threshold or rewrites tracked files.
//
// # Counting tests
//
// Each result says how many tests ran, so that the caller can notice a change that makes tests
// disappear. The number comes from the first of these that applies:
//
//   - A command that is only go test gets -v added, and the extra output is kept out of the log.
//   - The summaries of the usual runners are read by package testcount.
//   - Go packages that passed without naming their tests are asked with go test -list.
//   - Otherwise the JUnit XML reports that the check wrote are counted.
package judge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/excerpt"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/environment"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/testskip"
)

const (
	defaultTimeout = 15 * time.Minute
	setupTimeout   = 30 * time.Minute
	setupName      = "setup"
	maxLog         = 4 << 20
)

// Shell runs the repository's commands in one sandbox, with the config's environment.
type Shell struct {
	repo.Checkout
	Config config.Config
	// Env holds the variables that ralphbot gives every command. The config's variables override
	// them.
	Env []string
	// Variables point commands at what is installed. Setup keeps them up to date.
	Variables *environment.Variables
	// Skipped holds the tests that a check leaves out, by its name.
	Skipped map[string]verdicts.SkippedTests
	// Redact takes secrets out of a command's output.
	Redact func(string) string
	// OnCommand is called as each command starts. It may be nil.
	OnCommand func(name, command string)
	// OnSetupOutput is given each line that setup prints. It may be nil.
	OnSetupOutput func(line string)
	// OnFailure is called when a check has failed, before it is run again. It may be nil.
	OnFailure func(Result) error

	// LeaveAfterRed reports whether a check, and all after it, are left out once a required one has failed. It may be nil.
	LeaveAfterRed func(config.Check) bool
	// servers is set while checks run.
	servers *servers
}

// Result is a check's result with its whole output.
type Result struct {
	verdicts.CheckResult
	Output string
	// uncounted names the Go packages that passed without saying how many tests they ran.
	uncounted []string
	timedOut  bool
}

// Environment returns the variables that the repository's commands get.
func (sh Shell) Environment() []string {
	env := slices.Concat(sh.Env, sh.Variables.Defaults, environment.ServiceVariables(sh.Config.Services), []string{"CI=true"})
	for _, name := range slices.Sorted(maps.Keys(sh.Config.Env)) {
		env = append(env, name+"="+sh.Config.Env[name])
	}
	return append(env, sh.Variables.Exported...)
}

// Setup runs the config's setup commands, and returns the first that fails.
func (sh Shell) Setup(ctx context.Context) (*Result, error) {
	for _, command := range sh.Config.Setup {
		result, err := sh.once(ctx, config.Check{Name: setupName, Command: command, Required: true, Timeout: config.Duration(setupTimeout)})
		if err != nil || result.Outcome != verdicts.Passed {
			return &result, err
		}
		if err := sh.Variables.Reload(ctx, sh.Box); err != nil {
			return nil, err
		}
	}
	if !sh.Variables.Browser || len(sh.Config.Setup) == 0 {
		return nil, nil
	}
	return nil, environment.ShowBrowserToPlaywright(ctx, sh.Box)
}

// Fix runs commands that may rewrite files, whether they succeed or not.
func (sh Shell) Fix(ctx context.Context, commands []string) error {
	for _, command := range commands {
		if _, err := sh.once(ctx, config.Check{Name: "fix", Command: command}); err != nil {
			return err
		}
	}
	return nil
}

// Check starts the services and runs the checks. A failure is run once more,
// and a pass then is marked as flaky.
func (sh Shell) Check(ctx context.Context, checks []config.Check) ([]Result, error) {
	return sh.each(ctx, checks, Shell.withRerun, false)
}

// CheckOnce is Check without the second run.
func (sh Shell) CheckOnce(ctx context.Context, checks []config.Check) ([]Result, error) {
	return sh.each(ctx, checks, Shell.runAndCheckTree, false)
}

// UntilRed runs checks that are expected to fail. It runs each once, and stops at the first that
// does not pass.
func (sh Shell) UntilRed(ctx context.Context, checks []config.Check) ([]Result, error) {
	return sh.each(ctx, checks, Shell.once, true)
}

func (sh Shell) each(ctx context.Context, checks []config.Check, run func(Shell, context.Context, config.Check) (Result, error), stopAtRed bool) ([]Result, error) {
	if len(checks) == 0 {
		return nil, nil
	}
	stop, failed, err := sh.Serve(ctx)
	if err != nil {
		return nil, err
	}
	sh.servers = &servers{stop: stop}
	defer func() { sh.servers.stop() }()
	if failed != nil {
		return []Result{*failed}, nil
	}
	results := make([]Result, len(checks))
	red := false
	for i, check := range checks {
		if red && sh.LeaveAfterRed != nil && sh.LeaveAfterRed(check) {
			return results[:i], nil
		}
		results[i], err = run(sh, ctx, check)
		red = red || check.Required && results[i].Outcome == verdicts.Failed
		if err != nil {
			return nil, err
		}
		if stopAtRed && results[i].Outcome != verdicts.Passed {
			return results[:i+1], nil
		}
	}
	return results, nil
}

func (sh Shell) withRerun(ctx context.Context, check config.Check) (Result, error) {
	first, err := sh.runAndCheckTree(ctx, check)
	if err != nil || first.Outcome != verdicts.Failed {
		return first, err
	}
	return sh.rerun(ctx, check, first)
}

// rerun returns the first, failed result unless the check passes now.
func (sh Shell) rerun(ctx context.Context, check config.Check, first Result) (Result, error) {
	if sh.OnFailure != nil {
		if err := sh.OnFailure(first); err != nil {
			return first, err
		}
	}
	second, err := sh.runAgain(ctx, check)
	if err != nil || second.Outcome != verdicts.Passed {
		return first, err
	}
	second.Flaky = true
	second.Summary = first.Summary
	second.Excerpt = first.Excerpt
	second.Output = first.Output
	return second, nil
}

// runAndCheckTree runs a check, and fails it if it changed tracked files. Such a check has tested a
// different tree from the one that would be committed.
func (sh Shell) runAndCheckTree(ctx context.Context, check config.Check) (Result, error) {
	result, err := sh.runAndCount(ctx, check)
	if err != nil {
		return result, err
	}
	rewritten, err := sh.Undo(ctx)
	var unusable *repo.Unusable
	switch {
	case errors.As(err, &unusable):
		result.Outcome = verdicts.Failed
		result.Summary = "it damaged the checkout"
		result.Excerpt = unusable.Reason
	case err != nil:
		return result, err
	case len(rewritten) > 0 && result.Outcome == verdicts.Passed:
		result.Outcome = verdicts.Failed
		result.Summary = "it rewrote tracked files, so it did not check this tree: " + clip.Line(strings.Join(rewritten, ", "), 200)
		result.Excerpt = "Run it and keep what it writes. A command that always rewrites files belongs under `fix` in the config."
	}
	return result, nil
}

var errTimedOut = errors.New("timed out")

// once runs a check's command and reads its output.
func (sh Shell) once(ctx context.Context, check config.Check) (Result, error) {
	if sh.OnCommand != nil {
		sh.OnCommand(check.Name, check.Command)
	}
	timeout := check.Timeout
	if timeout == 0 {
		timeout = config.Duration(defaultTimeout)
	}
	limited, cancel := context.WithTimeoutCause(ctx, time.Duration(timeout), errTimedOut)
	defer cancel()
	log := clip.NewBuffer(maxLog)
	started := time.Now()
	run := newCountingRun(check, log)
	skipped, skips := sh.Skipped[check.Name]
	run.command = testskip.Command(run.command, skipped)
	if count := run.lines.Each; check.Name == setupName && sh.OnSetupOutput != nil {
		run.lines.Each = func(line string) {
			count(line)
			sh.OnSetupOutput(sh.Redact(line))
		}
	}
	exit, err := sh.Box.Run(limited, sandbox.Command{
		Args: run.args(), Dir: check.Dir, Env: sh.Environment(), Stdout: &run.lines, Stderr: run.stderr,
	})
	count, uncounted := run.finish()
	if err != nil && !errors.Is(err, errTimedOut) {
		return Result{}, fmt.Errorf("running %s: %w", check.Name, err)
	}
	output := sh.Redact(clip.Plain(log.String()))
	result := read(check, exit, output)
	if err != nil {
		result.Summary = "timed out after " + timeout.String()
		result.Outcome = verdicts.Failed
		result.Excerpt = excerpt.Of(output)
	} else if result.Outcome == verdicts.Passed && check.ErrorPattern != "" && log.Clipped() {
		result.Outcome = verdicts.Failed
		result.Summary = fmt.Sprintf("it printed over %d MB, which is more than its error_pattern can be held against", maxLog>>20)
	}
	result.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
	result.Tests = &count
	if skips {
		result.Skipped = &skipped
	}
	return Result{CheckResult: result, Output: output, uncounted: uncounted, timedOut: err != nil}, nil
}
