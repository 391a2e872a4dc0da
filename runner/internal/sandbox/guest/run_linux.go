package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox/wire"
)

// The shell's exit statuses for a command that did not start.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// oomEvery is how often a running command's sandbox is checked for processes killed for lack of memory.
const oomEvery = 200 * time.Millisecond

var (
	errNotFound    = errors.New("command not found")
	errOutOfMemory = errors.New("out of memory") // comes with the command's status
)

func (g *guest) run(ctx context.Context, request wire.Request, input io.Reader, channel ssh.Channel) (int, error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	defer feed.Close()
	go func() {
		_, _ = io.Copy(feed, input)
		_ = feed.Close()
	}()
	pacer := &wire.Pacer{Channel: channel}
	stdout, err := newOutput(pacer.Writer(channel))
	if err != nil {
		return 0, err
	}
	defer stdout.finish()
	stderr := stdout
	if !request.MergeOutput {
		stderr, err = newOutput(pacer.Writer(channel.Stderr()))
		if err != nil {
			return 0, err
		}
		defer stderr.finish()
	}
	kills, counted := oomKills()
	child, err := g.start(request, stdin, stdout.write, stderr.write)
	if err != nil {
		fmt.Fprintln(stderr.write, err)
		if errors.Is(err, errNotFound) || errors.Is(err, syscall.ENOENT) {
			return statusNotFound, nil
		}
		return statusCannotRun, nil
	}
	var poll <-chan time.Time
	if counted {
		preferAsVictim(child.pid)
		poll = time.Tick(oomEvery)
	}
	for {
		select {
		case status := <-child.status:
			if counted && g.ooms.newSince(kills) {
				return status, errOutOfMemory
			}
			return status, nil
		case <-poll:
			// The kernel kills one process, and the others might wait for it for ever.
			if g.ooms.newSince(kills) {
				child.killTree()
				return <-child.status, errOutOfMemory
			}
		case <-ctx.Done():
			child.killTree()
			return <-child.status, nil
		}
	}
}

func (g *guest) start(request wire.Request, stdin, stdout, stderr *os.File) (process, error) {
	if len(request.Args) == 0 {
		return process{}, errNotFound
	}
	name := request.Args[0]
	if info, err := os.Stat(request.Dir); err != nil || !info.IsDir() {
		return process{}, fmt.Errorf("%.200s: cannot run in %.500s: no such folder", name, request.Dir)
	}
	path, err := lookPath(name, request)
	if err != nil {
		return process{}, fmt.Errorf("%.200s: %w", name, err)
	}
	if err := limitFileSize(request.MaxFileBytes); err != nil {
		return process{}, fmt.Errorf("limiting the size of files: %w", err)
	}
	child, err := g.processes.start(path, request.Args, &syscall.ProcAttr{
		Dir:   request.Dir,
		Env:   request.Env,
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return process{}, fmt.Errorf("%.200s: %w", name, err)
	}
	return child, nil
}

// limitFileSize lowers the guest's own hard limit, which commands inherit and cannot raise.
func limitFileSize(size uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil || size == 0 {
		return err
	}
	size = min(size, limit.Cur)
	return unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: size})
}

// lookPath searches the command's PATH; exec.LookPath would search the guest's.
func lookPath(name string, request wire.Request) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	var folders []string
	for _, variable := range request.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			folders = filepath.SplitList(value)
		}
	}
	problem := errNotFound
	for _, folder := range folders {
		path := resolve(request.Dir, filepath.Join(folder, name))
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		problem = fs.ErrPermission
	}
	return "", problem
}

// output forwards a pipe for as long as its command runs.
type output struct {
	read, write *os.File
	forwarded   chan struct{}
}

func newOutput(to io.Writer) (*output, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &output{read: read, write: write, forwarded: make(chan struct{})}
	go func() {
		defer read.Close()
		if _, err := io.Copy(to, read); errors.Is(err, os.ErrDeadlineExceeded) {
			_ = read.SetReadDeadline(time.Time{})
			_, _ = io.CopyN(to, read, o.buffered())
		}
		close(o.forwarded)
		// A background child that still writes must not die of SIGPIPE.
		_, _ = io.Copy(io.Discard, read)
	}()
	return o, nil
}

// finish forwards what has been written so far, and does not wait for other writers to close.
func (o *output) finish() {
	_ = o.read.SetReadDeadline(time.Now())
	_ = o.write.Close()
	<-o.forwarded
}

func (o *output) buffered() int64 {
	var n uint32
	if raw, err := o.read.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) })
	}
	return int64(n)
}
