package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox/wire"
)

// cancelGrace is how long a guest may take to end a cancelled operation before its sandbox is ended.
const cancelGrace = 10 * time.Second

// Instance is what a back end hands over: a started guest.
type Instance struct {
	Pipe io.ReadWriteCloser
	// Path is PATH inside. If it is empty, commands start from the guest's own environment, which is its image's.
	Path    string
	Stop    func() string // ends every process and gives the back end's stderr; safe twice
	Release func() error  // frees the sandbox's storage, after Stop
	Limits  Limits
	// CheckHost finds a fault of the host's. It is asked after each operation, and may be nil.
	CheckHost func() error
	// Exceeded gives the limit that the engine has enforced since it was last asked, if any. It is
	// asked when a command was killed, and before Stop when the pipe broke. It may be nil.
	Exceeded func() *Excess
}

// Sandbox is the host's end of the connection to a running guest. It trusts nothing that the
// guest sends, and stops a guest that breaks the protocol. Its methods may be called concurrently.
type Sandbox struct {
	in Instance
	failures
	env   []string        // what commands start from
	life  context.Context // ends with Close
	conn  ssh.Conn
	close func() error
}

// Connect opens the SSH connection to the guest and serves its gateway. It owns the instance, even when it fails.
func Connect(ctx context.Context, in Instance, spec Spec) (*Sandbox, error) {
	keep := context.AfterFunc(ctx, func() { in.Stop() })
	conn, channels, requests, err := ssh.NewClientConn(wire.Pipe{Reader: in.Pipe, WriteCloser: in.Pipe}, "guest", &ssh.ClientConfig{
		Config:          wire.Algorithms(),
		ClientVersion:   wire.Version,
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), // the pipe has no other end than the guest
	})
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = withOutput(err, in.Stop())
		return nil, errors.Join(err, in.Release())
	}
	go ssh.DiscardRequests(requests)
	go serveGateway(channels, spec.Gateway)
	life, end := context.WithCancel(context.Background())
	s := &Sandbox{in: in, conn: conn, life: life}
	s.close = sync.OnceValue(func() error {
		end()
		in.Stop()
		return in.Release()
	})
	if version := string(conn.ServerVersion()); version != wire.Version {
		err = fmt.Errorf("the guest speaks %q and the host %q: use one version of ralphbot for both", version, wire.Version)
	} else {
		s.env, err = s.baseEnvironment(ctx)
		if err == nil && spec.Gateway != nil {
			_, err = s.call(ctx, wire.Request{Op: wire.OpListen, Addr: GatewayAddr}, nil)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// KillAll returns when every process but the guest is gone.
func (s *Sandbox) KillAll(ctx context.Context) error {
	if _, err := s.call(ctx, wire.Request{Op: wire.OpKillAll}, nil); err != nil {
		return fmt.Errorf("ending the sandbox's processes: %w", err)
	}
	return nil
}

// Close ends every process and removes the sandbox's files. It is safe twice.
func (s *Sandbox) Close() error { return s.close() }

// Stop ends every process and keeps the files, for a back end that freezes them.
func (s *Sandbox) Stop() { s.in.Stop() }

// Life returns a context that is cancelled when the sandbox is closed.
func (s *Sandbox) Life() context.Context { return s.life }

// call performs one operation. exchange, if any, moves its data and returns when the guest has sent all.
func (s *Sandbox) call(ctx context.Context, request wire.Request, exchange func(ssh.Channel) error) (int, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(cancelGrace):
			s.Stop()
		}
	})()
	status, err := s.roundTrip(ctx, request, exchange)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if s.life.Err() == nil {
		err = cmp.Or(s.HostFault(), err)
	}
	return status, err
}

func (s *Sandbox) roundTrip(ctx context.Context, request wire.Request, exchange func(ssh.Channel) error) (int, error) {
	channel, requests, err := s.conn.OpenChannel(wire.OperationChannel, nil)
	if err != nil {
		return 0, s.broken(err)
	}
	defer channel.Close()
	results := make(chan *wire.Result, 1)
	counted := &countedChannel{Channel: channel}
	go func() { results <- lastResult(requests, &counted.progress) }()
	defer context.AfterFunc(ctx, func() { _, _ = channel.SendRequest(wire.CancelRequest, false, nil) })()
	if err := request.Send(channel); err != nil {
		return 0, s.broken(err)
	}
	if exchange != nil {
		if err := exchange(counted); err != nil {
			return 0, err
		}
	}
	switch result := <-results; {
	case result == nil:
		return 0, s.broken(io.ErrUnexpectedEOF)
	case result.Error != "":
		return 0, fmt.Errorf("in the sandbox: %.2000s", result.Error)
	case result.OutOfMemory && request.Op == wire.OpRun:
		s.Exceed(Excess{Resource: "memory", Limit: s.in.Limits.Memory})
		return int(result.Status), nil
	default:
		return int(result.Status), nil
	}
}

// countedChannel counts what is read of its two streams.
type countedChannel struct {
	ssh.Channel
	progress wire.Progress
}

func (c *countedChannel) Read(data []byte) (int, error) {
	return io.TeeReader(c.Channel, &c.progress).Read(data)
}

func (c *countedChannel) Stderr() io.ReadWriter {
	stderr := c.Channel.Stderr()
	return struct {
		io.Reader
		io.Writer
	}{io.TeeReader(stderr, &c.progress), stderr}
}

// lastResult reads until the channel closes, since an unread request would stall the whole pipe.
func lastResult(requests <-chan *ssh.Request, progress *wire.Progress) *wire.Result {
	var last *wire.Result
	for request := range requests {
		var result wire.Result
		if request.Type == wire.PaceRequest {
			progress.Answer(request)
		} else if request.Type == wire.ResultRequest && ssh.Unmarshal(request.Payload, &result) == nil {
			last = &result
		}
	}
	return last
}

// broken ends a sandbox whose guest no longer keeps to the protocol.
func (s *Sandbox) broken(cause error) error {
	if excess := s.fatalExcess(); excess != nil {
		cause = *excess
	}
	return withOutput(fmt.Errorf("the sandbox has ended: %w", cause), s.in.Stop())
}

func withOutput(err error, output string) error {
	if output == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, output)
}

// FirstBytes keeps the start of a stream, for an error message.
type FirstBytes struct{ kept []byte }

func (f *FirstBytes) Write(p []byte) (int, error) {
	f.kept = append(f.kept, p[:min(len(p), 2000-len(f.kept))]...)
	return len(p), nil
}

func (f *FirstBytes) String() string { return strings.TrimSpace(string(f.kept)) }
