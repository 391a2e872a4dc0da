package attempt

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// A container sees nothing of the host, so its agent is the image's, or a script that is copied in.

const (
	copiedDir      = "/tmp/ralphbot-agent"
	maxCopiedBytes = 32 << 20
)

var systemProgram = regexp.MustCompile(`^/(usr/)?s?bin/`)

// copyCommand returns the operator's command as it runs in a container, and the host's files that it names.
func copyCommand(command string) (string, []sandbox.File, error) {
	var files []sandbox.File
	for i, program := range commandPrograms(command) {
		if !filepath.IsAbs(program) || systemProgram.MatchString(program) {
			continue
		}
		if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() {
			continue // it is the image's own
		}
		data, err := readUpTo(program, maxCopiedBytes)
		if err != nil {
			return "", nil, fmt.Errorf("--agent-command: %w", err)
		}
		inside := path.Join(copiedDir, strconv.Itoa(i), filepath.Base(program))
		command = strings.Replace(command, program, inside, 1)
		files = append(files, sandbox.File{Path: inside, Data: data, Executable: true})
	}
	return command, files, nil
}

func readUpTo(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over %d MiB, too large to copy into each sandbox: put it in the image", name, limit>>20)
	}
	return data, err
}

// equip makes sure that the agent can start in a container, so that an image which lacks it costs no attempt.
func (as *Agents) equip(ctx context.Context, box *sandbox.Sandbox, a agent.Agent, image string) error {
	if !as.InImages {
		return nil
	}
	if a.Name == agent.ACPName {
		return nil // its command is the image's
	}
	if a.Program == "" {
		_, files, err := copyCommand(as.Command)
		if err != nil {
			return err
		}
		return box.WriteFiles(ctx, files...)
	}
	pair := [2]string{image, a.Name}
	if _, known := as.started.Load(pair); known {
		return nil
	}
	output, starts, err := AskVersion(ctx, box, a)
	if err != nil {
		return err
	}
	if !starts {
		return BadImage(image, fmt.Sprintf("%s does not start in the sandbox's image.", a.Name), output)
	}
	as.started.Store(pair, true)
	return nil
}

// AskVersion shows whether an agent's CLI starts in a sandbox.
func AskVersion(ctx context.Context, box *sandbox.Sandbox, a agent.Agent) (output string, starts bool, err error) {
	out := clip.NewBuffer(1 << 10)
	exit, err := box.Run(ctx, sandbox.Command{Args: []string{a.Program, "--version"}, Stdout: out, Stderr: out})
	return out.String(), exit == 0, err
}

// BadImage is a question for whoever chose the sandbox's image. image is the config's, if it names one.
func BadImage(image, title, quote string) record.Obstacle {
	o := record.Obstacle{Cause: questions.ByOperator, Title: title, Quote: clip.Text(clip.Plain(quote), 2000)}
	if image != "" {
		o.Cause = questions.ByConfig
		o.Detail = "The config's `image` names it."
	}
	return o
}
