// Package clip limits the size of a command's output, and removes control characters from it. A
// long text loses its middle, because the first error is usually near the start and the summary at
// the end.
package clip

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// A Buffer is a writer that keeps the start and the end of what is written, each up to half of its
// limit. It is safe for concurrent use.
type Buffer struct {
	mu         sync.Mutex
	half       int
	head, tail []byte
	written    int
}

// NewBuffer returns a Buffer that keeps about limit bytes.
func NewBuffer(limit int) *Buffer { return &Buffer{half: limit / 2} }

// Write implements io.Writer, and never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.written += len(p)
	free := min(b.half-len(b.head), len(p))
	b.head = append(b.head, p[:free]...)
	b.tail = append(b.tail, p[max(free, len(p)-b.half):]...)
	if len(b.tail) > 2*b.half {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-b.half:]...)
	}
	return len(p), nil
}

// Clipped reports whether anything was left out.
func (b *Buffer) Clipped() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.written > 2*b.half
}

// String returns what was kept, as valid UTF-8.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	tail := b.tail[max(0, len(b.tail)-b.half):]
	return string(validUTF8(slices.Concat(b.head, []byte(leftOut(b.written-len(b.head)-len(tail))), tail)))
}

func leftOut(missing int) string {
	if missing == 0 {
		return ""
	}
	return fmt.Sprintf("\n[… %d bytes left out …]\n", missing)
}

func validUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

// Text returns text within about limit bytes.
func Text(text string, limit int) string {
	b := NewBuffer(limit)
	_, _ = b.Write([]byte(text))
	return b.String()
}

// Line returns text as one line of at most width columns.
func Line(text string, width int) string {
	return ansi.Truncate(strings.Join(strings.Fields(Plain(text)), " "), width, "…")
}

// Plain removes terminal sequences, and control characters but for newline and tab. A progress line
// that ends in a carriage return becomes a line of its own.
func Plain(text string) string {
	if IsPrintableASCII(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if (r < ' ' && r != '\n' && r != '\t') || (r >= 0x7f && r < 0xa0) {
			return -1
		}
		return r
	}, lineEnds.Replace(ansi.Strip(text)))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// IsPrintableASCII is a quick way to know that text needs no cleaning. It allows newline and tab.
func IsPrintableASCII(text string) bool {
	for i := range len(text) {
		if c := text[i]; c-' ' > '~'-' ' && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}
