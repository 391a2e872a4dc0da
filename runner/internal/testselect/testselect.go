// Package testselect rewrites a check's command so that it runs only the tests in some files.
//
// It knows the usual runners, where a command calls one itself or through a script of package.json.
// The rewritten command may be wrong for a project, so the caller must see it pass before it believes a failure.
package testselect

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"
)

// A runner is a program that can be told which tests to run.
type runner struct {
	// call matches the start of a command that runs it, and files those that it could run.
	call, files *regexp.Regexp
	// arguments select the files. With none, they cannot be selected.
	arguments func(dir fs.FS, files []string) []string
}

const launcher = `^(?:\S*/)?(?:(?:npx|bunx|c8|nyc|yarn|pnpm|uv|poetry|pipenv|bundle|python[\d.]*|coverage)(?: exec| run| -\S+)* )*(?:\S*/)?`

func newRunner(call, files string, arguments func(fs.FS, []string) []string) runner {
	return runner{regexp.MustCompile(launcher + `(?:` + call + `)(?: |$)`), regexp.MustCompile(files), arguments}
}

var runners = []runner{
	newRunner(`go test`, `_test\.go$`, goArguments),
	newRunner(`jest|vitest|mocha|ava|tap|playwright test|bun test|deno test|(?:node|tsx)(?: \S+)* --test`, `\.[cm]?[jt]sx?$`, byPath),
	newRunner(`pytest`, `\.py$`, byPath),
	newRunner(`rspec`, `_spec\.rb$`, byPath),
	newRunner(`phpunit|pest`, `\.php$`, byPath),
	newRunner(`cargo test`, `\.rs$`, cargoArguments),
	newRunner(`mvnw?(?: \S+)* (?:test|verify)`, `\.(java|kt)$`, mavenArguments),
}

// A Selection is what came of rewriting a command.
type Selection struct {
	// Command is empty unless a runner was given some of the files.
	Command string
	// Known means that the command calls a runner. With no Command, none of the files are for that runner.
	Known bool
}

// Files selects test files in a command that runs in dir. The files' paths are from there.
func Files(dir fs.FS, command string, files []string) Selection {
	s := selector{dir: dir, files: files}
	rewritten := s.rewrite(command, 0)
	if s.impossible || !s.selected {
		return Selection{Known: s.known && !s.impossible}
	}
	return Selection{Command: rewritten, Known: true}
}

type selector struct {
	dir   fs.FS
	files []string
	// known is set when a runner is found, selected when one is given files, and impossible when one cannot be.
	known, selected, impossible bool
}

// maxScripts bounds how deeply the scripts of package.json may call each other.
const maxScripts = 4

func (s *selector) rewrite(command string, depth int) string {
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || depth > maxScripts {
		return command
	}
	var out strings.Builder
	var copied uint
	syntax.Walk(script, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || call.Args[0].Pos().Offset() < copied {
			return true
		}
		words := make([]string, len(call.Args))
		for i, word := range call.Args {
			words[i] = command[word.Pos().Offset():word.End().Offset()]
		}
		if replacement := cmp.Or(s.inRunner(words), s.inScript(words, depth)); replacement != "" {
			out.WriteString(command[copied:call.Args[0].Pos().Offset()] + replacement)
			copied = call.End().Offset()
		}
		return false
	})
	return out.String() + command[copied:]
}

// inRunner returns the call with the files in place of its own paths, or "" if it calls no runner.
func (s *selector) inRunner(words []string) string {
	call := strings.Join(words, " ")
	i := slices.IndexFunc(runners, func(r runner) bool { return r.call.MatchString(call) })
	if i < 0 {
		return ""
	}
	s.known = true
	files := slices.DeleteFunc(slices.Clone(s.files), func(file string) bool { return !runners[i].files.MatchString(file) })
	if len(files) == 0 {
		return "true"
	}
	arguments := runners[i].arguments(s.dir, files)
	s.selected = true
	s.impossible = s.impossible || len(arguments) == 0
	program := strings.Count(strings.TrimSpace(runners[i].call.FindString(call)), " ") + 1
	program = min(program, len(words)) // a quoted word may hold spaces
	rest := slices.DeleteFunc(slices.Clone(words[program:]), func(word string) bool { return includes(word, files) })
	end := len(rest)
	if i := slices.IndexFunc(rest, func(word string) bool { return word == "--" || word == "-args" }); i >= 0 {
		end = i // what follows is for the tests themselves
	}
	return strings.Join(slices.Concat(words[:program], rest[:end], []string{shellescape.QuoteCommand(arguments)}, rest[end:]), " ")
}

// includes reports whether an argument is a folder or a pattern that holds one of the files.
func includes(argument string, files []string) bool {
	pattern := path.Clean(strings.TrimSuffix(strings.Trim(argument, `"'`), "..."))
	return slices.ContainsFunc(files, func(file string) bool {
		return pattern == "." || doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file)
	})
}

var scriptCall = regexp.MustCompile(`^(?:npm|pnpm|yarn|bun)(?: run| run-script| --silent| -s)* ([\w:.-]+)(?: --)?((?: \S+)*)$`)

// inScript returns what a call of a script in package.json comes to, or "" if that calls no runner.
func (s *selector) inScript(words []string, depth int) string {
	match := scriptCall.FindStringSubmatch(strings.Join(words, " "))
	if match == nil {
		return ""
	}
	var manifest struct{ Scripts map[string]string }
	data, _ := fs.ReadFile(s.dir, "package.json")
	if json.Unmarshal(data, &manifest) != nil || manifest.Scripts[match[1]] == "" {
		return ""
	}
	script := manifest.Scripts[match[1]] + match[2]
	rewritten := s.rewrite(script, depth+1)
	if rewritten == script {
		return ""
	}
	if before := manifest.Scripts["pre"+match[1]]; before != "" {
		rewritten = "(" + before + ") && (" + rewritten + ")"
	}
	return `env PATH="$PWD/node_modules/.bin:$(git rev-parse --show-toplevel)/node_modules/.bin:$PATH" sh -c ` + shellescape.Quote(rewritten)
}
