package wire

import (
	"encoding/binary"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"
)

// SSH lets a sender be 2 MB ahead of the reader, and the host would hold that much for each command that prints
// faster than it reads. So the guest stops after every paceBytes, until the host says that it has read them.
const paceBytes = 128 << 10

// PaceRequest goes from the guest to the host, with the number of bytes that have been sent.
const PaceRequest = "pace"

// A Pacer is the guest's side of that, for both streams of one channel.
type Pacer struct {
	Channel ssh.Channel

	mu          sync.Mutex
	sent, asked uint64
}

// Writer paces one of the channel's streams.
func (p *Pacer) Writer(stream io.Writer) io.Writer { return pacedWriter{p, stream} }

type pacedWriter struct {
	*Pacer
	stream io.Writer
}

func (w pacedWriter) Write(data []byte) (int, error) {
	n, err := w.stream.Write(data)
	w.mu.Lock()
	w.sent += uint64(n)
	sent := w.sent
	due := sent-w.asked >= paceBytes
	if due {
		w.asked = sent
	}
	w.mu.Unlock()
	if due && err == nil {
		_, err = w.Channel.SendRequest(PaceRequest, true, binary.BigEndian.AppendUint64(nil, sent))
	}
	return n, err
}

// Progress is the host's side. It counts what has been read of a channel. Its zero value is ready to use.
type Progress struct {
	mu      sync.Mutex
	read    uint64
	waiting *ssh.Request
}

// Write counts bytes as read.
func (p *Progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read += uint64(len(data))
	p.replyIfRead()
	return len(data), nil
}

// Answer replies to a PaceRequest once that much has been read. It does not wait.
func (p *Progress) Answer(request *ssh.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = request
	p.replyIfRead()
}

func (p *Progress) replyIfRead() {
	if r := p.waiting; r != nil && (len(r.Payload) != 8 || binary.BigEndian.Uint64(r.Payload) <= p.read) {
		_ = r.Reply(true, nil) // a channel that has closed needs no answer
		p.waiting = nil
	}
}
