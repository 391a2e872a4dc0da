package repo

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// idleTimeout is how long a git cat-file runs on after its last use. It is short,
	// so that a loop holds no process on the host while its agent works.
	idleTimeout = 2 * time.Second
	// maxName bounds the name of an object, such as a ref's.
	maxName = 1 << 10
	// maxSkipped is the most that is read and dropped of an object that was asked for
	// in part. For more than that, it is faster to end git and start it again.
	maxSkipped = 1 << 20
)

var objectID = regexp.MustCompile(`^[0-9a-f]{40}$`)

// object is what git cat-file says of one object. It has no id if there is no such object.
type object struct {
	id, kind string
	size     int
	// data is the start of the contents, as far as they were asked for.
	data string
}

// catFile is a git cat-file in batch mode, through which any number of objects are read
// without a process for each. It starts when it is needed, and serves one caller at a time.
type catFile struct {
	mu       sync.Mutex
	cmd      *exec.Cmd // nil while none runs
	requests io.Writer
	answers  *bufio.Reader
	stderr   bytes.Buffer
	idle     *time.Timer
}

// batchMode is the option of git cat-file that says what it prints.
type batchMode string

const (
	withContents batchMode = "--batch"
	headerOnly   batchMode = "--batch-check"
)

// lookUp returns an object's id and size. The id is empty if the mirror has no such object.
func (m *Mirror) lookUp(ctx context.Context, name string) (object, error) {
	return m.headers.ask(ctx, m, headerOnly, name, 0)
}

// resolve is lookUp for an object that must exist.
func (m *Mirror) resolve(ctx context.Context, name string) (object, error) {
	o, err := m.lookUp(ctx, name)
	if err == nil && o.id == "" {
		return o, m.missing(name)
	}
	return o, err
}

// read returns an object with at most limit bytes of its contents.
func (m *Mirror) read(ctx context.Context, name string, limit int) (object, error) {
	o, err := m.contents.ask(ctx, m, withContents, name, limit)
	if err == nil && o.id == "" {
		return o, m.missing(name)
	}
	return o, err
}

func (m *Mirror) missing(name string) error {
	return m.blame(&gitError{command: "cat-file", stderr: fmt.Sprintf("the mirror does not hold %q", name)})
}

func (c *catFile) ask(ctx context.Context, m *Mirror, mode batchMode, name string, limit int) (object, error) {
	if len(name) > maxName || strings.ContainsAny(name, "\x00\r\n") {
		return object{}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	wasRunning := c.cmd != nil
	o, err := c.exchange(ctx, m, mode, name, limit)
	if err != nil && wasRunning {
		// The process may have been ended while it was idle, as by Ctrl-C in a terminal.
		return c.exchange(ctx, m, mode, name, limit)
	}
	return o, err
}

// exchange sends one name and reads the answer. It ends the process unless the whole answer was read.
func (c *catFile) exchange(ctx context.Context, m *Mirror, mode batchMode, name string, limit int) (object, error) {
	if ctx.Err() != nil {
		return object{}, context.Cause(ctx)
	}
	if c.cmd == nil {
		if err := c.start(m, mode); err != nil {
			return object{}, m.failed("cat-file", "", err)
		}
	}
	c.idle.Reset(idleTimeout)
	process := c.cmd.Process
	cancelKill := context.AfterFunc(ctx, func() { _ = process.Kill() })
	_, _ = io.WriteString(c.requests, name+"\n") // if git has ended, reading the answer fails too
	o, whole, err := readAnswer(c.answers, mode, limit)
	if cancelKill() && whole {
		return o, nil
	}
	exit := c.stop()
	switch {
	case ctx.Err() != nil:
		return object{}, context.Cause(ctx)
	case err != nil && exit != nil:
		return object{}, m.failed("cat-file", c.stderr.String(), exit)
	case err != nil:
		return object{}, m.failed("cat-file", c.stderr.String(), err)
	}
	return o, nil
}

// readAnswer reads one object, and reports whether the next answer can be read after it.
func readAnswer(answers *bufio.Reader, mode batchMode, limit int) (o object, whole bool, err error) {
	line, err := answers.ReadString('\n')
	if err != nil {
		return object{}, false, err
	}
	o = parseHeader(line)
	if o.id == "" || mode == headerOnly {
		return o, true, nil
	}
	data := make([]byte, min(o.size, limit))
	if _, err := io.ReadFull(answers, data); err != nil {
		return object{}, false, err
	}
	o.data = string(data)
	rest := o.size - len(data)
	if rest > maxSkipped {
		return o, false, nil
	}
	_, err = answers.Discard(rest + len("\n"))
	return o, err == nil, err
}

// parseHeader reads "ID TYPE SIZE". Any other line, such as "NAME missing", gives no object.
func parseHeader(line string) object {
	fields := strings.Fields(line)
	if len(fields) != 3 || !objectID.MatchString(fields[0]) {
		return object{}
	}
	size, err := strconv.Atoi(fields[2])
	if err != nil || size < 0 {
		return object{}
	}
	return object{id: fields[0], kind: fields[1], size: size}
}

func (c *catFile) start(m *Mirror, mode batchMode) error {
	cmd := m.command(context.Background(), call{args: []string{"cat-file", string(mode)}})
	c.stderr.Reset()
	cmd.Stderr = &c.stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		_ = requests.Close()
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cmd = cmd
	c.requests = requests
	c.answers = bufio.NewReader(answers)
	c.idle = time.AfterFunc(idleTimeout, c.close)
	return nil
}

func (c *catFile) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.stop() // nobody waits for an answer
}

// stop ends the process, if one runs, and returns how it ended.
func (c *catFile) stop() error {
	if c.cmd == nil {
		return nil
	}
	c.idle.Stop()
	_ = c.cmd.Process.Kill() // safe, because it writes nothing to the mirror
	err := c.cmd.Wait()
	c.cmd = nil
	return err
}
