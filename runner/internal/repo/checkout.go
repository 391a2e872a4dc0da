package repo

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// MaxPack bounds what one task may add to the repository, compressed. It is also GitHub's limit for one file.
const MaxPack = 100 << 20

// HistoryPath is the route of the gateway at which a sandbox's git asks for the blobs that it lacks.
const HistoryPath = "/history"

//go:embed checkout.sh
var checkoutScript string

// Checkout is the working tree in a sandbox.
type Checkout struct {
	Mirror *Mirror
	Box    *sandbox.Sandbox
}

// Unusable is a working tree that cannot become a commit. The agent has to fix it.
type Unusable struct {
	Reason string
	// Broken means that git fails in the sandbox, so more work there would be lost too.
	Broken bool
}

func (u *Unusable) Error() string { return u.Reason }

// script runs one function of checkout.sh.
func (c Checkout) script(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	stderr := clip.NewBuffer(4 << 10)
	excesses := len(c.Box.Excesses())
	exit, err := c.Box.Run(ctx, sandbox.Command{
		Args:  append([]string{"sh", "-c", checkoutScript, "checkout"}, args...),
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
	})
	switch {
	case err != nil || exit == 0:
		return err
	case exit == exitKilled && len(c.Box.Excesses()) == excesses:
		return fmt.Errorf("git was killed in the sandbox (%s), which was within its limits", args[0])
	}
	return &Unusable{Broken: true, Reason: fmt.Sprintf("git failed in the sandbox (%s, exit %d): %s", args[0], exit, strings.TrimSpace(stderr.String()))}
}

// exitKilled is the status of a command that SIGKILL ended, as when the host runs out of memory.
const exitKilled = 128 + 9

// Create fills an empty sandbox with a commit, its history and its names.
func (c Checkout) Create(ctx context.Context, commit string, names Names) error {
	history := func(w io.Writer) error {
		return History{c.Mirror}.write(ctx, w, append(slices.Collect(maps.Values(names.Tags)), commit), "", commit)
	}
	if err := c.withPack(ctx, history, "create", c.shallow(), commit, names.Base, names.URL, "http://"+sandbox.GatewayAddr+HistoryPath); err != nil || len(names.Tags) == 0 {
		return err
	}
	return c.Box.WriteFiles(ctx, sandbox.File{Path: ".git/packed-refs", Data: []byte(names.packedRefs())})
}

// shallow says where the mirror's history is cut off. It is not, unless a remote is a shallow clone.
func (c Checkout) shallow() string {
	ends, _ := os.ReadFile(filepath.Join(c.Mirror.dir, "shallow"))
	return string(ends)
}

// withPack runs a function of checkout.sh on the pack that write gives.
func (c Checkout) withPack(ctx context.Context, write func(io.Writer) error, args ...string) error {
	pack, sink := io.Pipe()
	written := make(chan error, 1)
	go func() {
		written <- write(sink)
		_ = sink.Close()
	}()
	err := c.script(ctx, pack, nil, args...)
	var failed error
	select {
	case failed = <-written: // it is the cause, if the pack was cut short
	default:
	}
	_ = pack.Close()
	return cmp.Or(failed, err)
}

// since writes what a sandbox with base checked out needs for the commits.
func (c Checkout) since(ctx context.Context, base string, commits ...string) func(io.Writer) error {
	return func(w io.Writer) error {
		return History{c.Mirror}.write(ctx, w, append(slices.Clone(commits), "^"+base), base, commits...)
	}
}

// Settle undoes changes to tracked files, and keeps whatever else set-up and
// checks left behind out of later commits, unless the agent stages it by force.
func (c Checkout) Settle(ctx context.Context, commit string) error {
	return c.script(ctx, nil, nil, "settle", commit)
}

// MoveTo checks out a commit in a sandbox that has base checked out, unchanged. With
// unfinished, a commit of earlier work, it lays that work on top as uncommitted changes.
func (c Checkout) MoveTo(ctx context.Context, base, commit, unfinished string) error {
	if commit == base && unfinished == "" {
		return nil
	}
	commits := []string{commit}
	if unfinished != "" {
		commits = append(commits, unfinished, unfinished+"^")
	}
	return c.withPack(ctx, c.since(ctx, base, commits...), "move", base, commit, unfinished)
}

// CatchUp is MoveTo for a newer base with the same .gitattributes: it takes the
// commit's line endings as they are, like Create.
func (c Checkout) CatchUp(ctx context.Context, base, commit string) error {
	return c.withPack(ctx, c.since(ctx, base, commit), "catch_up", base, commit)
}

// Undo restores the tracked files that differ from the checked-out commit, and
// returns the first few of their paths.
func (c Checkout) Undo(ctx context.Context) ([]string, error) { return c.paths(ctx, "undo") }

// Unbuild removes what appeared in the workspace between the two calls of Settle,
// except for caches, and returns the first few of its paths.
func (c Checkout) Unbuild(ctx context.Context) ([]string, error) { return c.paths(ctx, "unbuild") }

func (c Checkout) paths(ctx context.Context, function string) ([]string, error) {
	out := clip.NewBuffer(4 << 10)
	if err := c.script(ctx, nil, out, function); err != nil {
		return nil, err
	}
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' }), nil
}

// Take brings the working tree into the mirror and returns its id, whatever was
// done with commits and branches. The sandbox must hold the commit head. What is
// too large is left out, so that the work beside it is kept; LeftOut names it.
func (c Checkout) Take(ctx context.Context, head string) (string, error) {
	tree, err := c.take(ctx, head, Oversized)
	if errors.Is(err, errPackTooLarge) {
		return c.take(ctx, head, Overflow)
	}
	return tree, err
}

var errPackTooLarge = &Unusable{Reason: fmt.Sprintf("the change is over the limit of %d MB; remove large files, or add them to .gitignore", MaxPack>>20)}

func (c Checkout) take(ctx context.Context, head string, leaveOut Reason) (string, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out := &cappedBuffer{limit: MaxPack, full: func() { stop(errPackTooLarge) }}
	if err := c.script(ctx, nil, out, "take", head, strconv.Itoa(MaxPack), string(leaveOut)); err != nil || ctx.Err() != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	tree, pack, _ := bytes.Cut(out.data, []byte("\n"))
	if !objectID.Match(tree) {
		return "", &Unusable{Broken: true, Reason: "git in the sandbox did not name a tree"}
	}
	err := c.Mirror.Import(ctx, pack)
	if err == nil {
		_, err = c.Mirror.boundedTree(ctx, string(tree))
	}
	var refused *gitError
	if errors.As(err, &refused) {
		return "", &Unusable{Reason: "git refuses this tree: " + refused.stderr}
	}
	return string(tree), err
}

// cappedBuffer collects output up to a limit, and calls full past it.
type cappedBuffer struct {
	data  []byte
	limit int
	full  func()
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.limit {
		b.full()
	} else {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}
