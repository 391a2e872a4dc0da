package agent

import "strings"

// Command returns an agent that runs a shell command, whose standard output is
// its final message.
func Command(shell string) Agent {
	return Agent{
		Name: "command", Command: shell,
		launch: func(j job) launch { return launch{args: append([]string{"sh", "-c", shell, "sh"}, j.Args...)} },
		newReader: func(r Request, emit func(Event)) reader {
			return &commandReader{prompt: r.Prompt, emit: emit}
		},
	}
}

type commandReader struct {
	prompt string
	emit   func(Event)
	output []byte
}

func (c *commandReader) line(text []byte, cut bool) {
	c.emit(Event{Kind: Text, Text: string(text)})
	c.output = append(c.output, text...)
	if cut {
		c.output = append(c.output, ellipsis...)
	}
	c.output = append(c.output, '\n')
	if keep := maxFinal + len(c.prompt); len(c.output) > 2*keep {
		// Remove any echo of the prompt before cutting the output. Half an echo would not be
		// recognized, and its tags would be read as claims.
		c.output = append(c.output[:0], tail(withoutEcho(string(c.output), c.prompt), keep)...)
	}
}

func (c *commandReader) finished() bool { return false }

func (c *commandReader) result() Result {
	return Result{Final: strings.TrimRight(string(c.output), "\n")}
}
