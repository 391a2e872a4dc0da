package config

import (
	"fmt"
	"strings"
)

func (p *PerRole) expand(text string) { *p = PerRole{Plan: text, Build: text, Review: text} }

func (m *Models) expand(text string) { *m = Models{Plan: text, Build: text, Review: text} }

func (c *Check) expand(text string)        { c.Command = text }
func (c *Check) setDefaults()              { c.Required = true }
func (c *Check) complete()                 {}
func (c *Check) naming() (*string, string) { return &c.Name, c.Command }

func (c *Check) problems() []string {
	if c.Threshold != nil && c.ValuePattern == "" {
		return []string{"threshold needs a value_pattern to find the number in the output"}
	}
	return nil
}

type located struct {
	entry
	line int
}

// finishEntries validates each entry as a whole. It then gives each unnamed entry a unique name,
// made from its command.
func (d *decoder) finishEntries(entries []located, at place) {
	firstLine := map[string]int{}
	for _, e := range entries {
		e.complete()
		name, command := e.naming()
		if strings.TrimSpace(command) == "" {
			d.report(e.line, "%s: this entry has no command", at)
		}
		for _, problem := range e.problems() {
			d.report(e.line, "%s: %s", at, problem)
		}
		*name = strings.Join(strings.Fields(*name), " ")
		if first, taken := firstLine[strings.ToLower(*name)]; taken {
			d.report(e.line, "%s: the name %s is already used on line %d", at, quote(*name), first)
		} else if *name != "" {
			firstLine[strings.ToLower(*name)] = e.line
		}
	}
	repeats := map[string]int{}
	for _, e := range entries {
		name, command := e.naming()
		if *name != "" {
			continue
		}
		base := shorten(command)
		for *name = base; firstLine[strings.ToLower(*name)] != 0; {
			repeats[base]++
			*name = fmt.Sprintf("%s (%d)", base, repeats[base]+1)
		}
		firstLine[strings.ToLower(*name)] = e.line
	}
}
