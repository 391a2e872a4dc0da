// Package wire is the protocol between the host and the guest.
//
// They speak SSH over the guest's stdin and stdout, the host as the client. Each operation is one
// channel: the host sends a [Request], the two exchange the operation's data, and the guest ends
// with a [Result]. The only channel that the guest opens is [GatewayChannel].
package wire

import (
	"encoding/gob"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// Version is both sides' SSH version line. It changes with any change that is not additive.
const Version = "SSH-2.0-ralphbot_guest_3"

// Channel types and channel requests.
const (
	OperationChannel = "operation"
	GatewayChannel   = "gateway"
	CancelRequest    = "cancel" // host to guest
	ResultRequest    = "result" // guest to host
)

// Op names an operation.
type Op string

// The operations.
const (
	OpRun     Op = "run"     // the channel carries stdin, stdout and stderr
	OpWrite   Op = "write"   // writes Request.Files
	OpRead    Op = "read"    // the channel carries a tar archive of Request.Paths
	OpKillAll Op = "killall" // ends every process but the guest
	OpEnviron Op = "environ" // the channel carries the guest's environment, NUL between variables
	OpArchive Op = "archive" // the channel carries the folders of Request.Paths, in the guest's own format
	OpRestore Op = "restore" // the host sends that back, to fill the same folders
	OpListen  Op = "listen"  // forwards connections to Request.Addr to the host
)

// Request starts an operation. Relative paths are under Dir.
type Request struct {
	Op           Op
	Dir          string
	Args, Env    []string
	MergeOutput  bool   // stdout and stderr share one pipe, which keeps their order
	MaxFileBytes uint64 // bounds each file that this and later commands write; 0 leaves the bound as it is
	Files        []File
	Paths        []string
	Addr         string
}

// File is a file to write.
type File struct {
	Path       string
	Data       []byte
	Executable bool
}

// Result ends an operation.
type Result struct {
	Status uint32
	Error  string
	// OutOfMemory means that the kernel killed a process of the sandbox's cgroup while the command ran.
	OutOfMemory bool
}

// Send writes the request. It is gob, because arguments and paths need not be UTF-8.
func (r Request) Send(w io.Writer) error { return gob.NewEncoder(w).Encode(r) }

// ByteStream is a reader from which gob takes no more than its message.
type ByteStream interface {
	io.Reader
	io.ByteReader
}

// Receive reads a request and leaves what follows it in the stream.
func Receive(stream ByteStream) (Request, error) {
	var r Request
	err := gob.NewDecoder(stream).Decode(&r)
	return r, err
}

// Algorithms returns the fastest ones. The pipe is private, and SSH is used only for its channels.
func Algorithms() ssh.Config {
	return ssh.Config{KeyExchanges: []string{ssh.KeyExchangeCurve25519}, Ciphers: []string{ssh.CipherAES128GCM}}
}

// Pipe is a process's stdin and stdout as the net.Conn that SSH asks for. It has no deadlines.
type Pipe struct {
	io.Reader
	io.WriteCloser
}

func (Pipe) LocalAddr() net.Addr              { return &net.UnixAddr{Net: "pipe"} }
func (Pipe) RemoteAddr() net.Addr             { return &net.UnixAddr{Net: "pipe"} }
func (Pipe) SetDeadline(time.Time) error      { return nil }
func (Pipe) SetReadDeadline(time.Time) error  { return nil }
func (Pipe) SetWriteDeadline(time.Time) error { return nil }

// Duplex is a stream whose sending half can close alone.
type Duplex interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Splice copies both ways until both have ended, then closes a and b.
func Splice(a, b Duplex) {
	defer a.Close()
	defer b.Close()
	forward := func(to, from Duplex) {
		_, _ = io.Copy(to, from) // an error ends this direction as EOF does
		_ = to.CloseWrite()
	}
	var both sync.WaitGroup
	both.Go(func() { forward(a, b) })
	forward(b, a)
	both.Wait()
}
