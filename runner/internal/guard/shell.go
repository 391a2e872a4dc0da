package guard

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ralphbot/ralphbot/internal/shellword"
)

// unknown replaces a part of a word whose value cannot be known without running the shell.
const unknown = "\x00"

// maxScript bounds a script, and with it the depth of the parser's recursion.
const maxScript = 256 << 10

func parseShell(file, script string) *syntax.File {
	variant := syntax.LangBash
	if path.Ext(file) == ".bats" {
		variant = syntax.LangBats
	}
	if len(script) > maxScript {
		return nil
	}
	parsed, err := syntax.NewParser(syntax.Variant(variant)).Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	return parsed
}

func expand(parts []syntax.WordPart, variables map[string]string) string {
	return shellword.Expand(parts, func(part syntax.WordPart, length int) string {
		if p, ok := part.(*syntax.ParamExp); ok && p.Param != nil && variables[p.Param.Value] != "" && length < maxLookback {
			return variables[p.Param.Value]
		}
		return unknown
	})
}

func arguments(call *syntax.CallExpr, variables map[string]string) []string {
	args := make([]string, len(call.Args))
	for i, w := range call.Args {
		args[i] = expand(w.Parts, variables)
	}
	return args
}

var (
	harmless     = setOf("true : echo printf")
	reliedOn     = setOf("test [ grep diff cmp exit sh bash go node npm python python3 make")
	steersRunner = setOf("GOFLAGS PYTEST_ADDOPTS NODE_OPTIONS MAKEFLAGS")
)

// A shellScript holds the facts about a script that decide whether a failure in it reaches its exit
// status.
type shellScript struct {
	hijacks []hijack
	// runners are its commands that start a checking tool or another test.
	runners     []string
	stopsOnFail bool
	// These describe the last command, which gives the exit status unless stopsOnFail is set.
	endsInTest, endsInSuccess bool
	exitsEarly                bool
}

func readShell(file, script string) shellScript {
	var s shellScript
	parsed := parseShell(file, script)
	if parsed == nil || len(parsed.Stmts) == 0 {
		return s
	}
	firstLine, _, _ := strings.Cut(script, "\n")
	s.stopsOnFail = strings.HasPrefix(firstLine, "#!") && strings.Contains(firstLine, " -e")
	for i, statement := range parsed.Stmts {
		if exitsWithSuccess(statement) && i+1 < len(parsed.Stmts) {
			s.exitsEarly = true
			s.add(statement, "exits with success before its end")
		}
	}
	defined := set{}
	last := parsed.Stmts[len(parsed.Stmts)-1]
	syntax.Walk(parsed, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			return node != last || !exitsWithSuccess(last)
		case *syntax.FuncDecl:
			if node.Name != nil {
				if name := node.Name.Value; defined[name] || isTool(name) || reliedOn[name] {
					s.add(node, "replaces a command that the tests rely on")
				}
				defined[node.Name.Value] = true
			}
		case *syntax.Assign:
			if node.Name != nil && steersRunner[node.Name.Value] {
				s.add(node, "changes the test runner's options")
			}
		case *syntax.BinaryCmd:
			if node.Op == syntax.OrStmt && succeeds(node.Y) && isTestCommand(node.X) {
				s.add(node, "ignores a failure")
			}
		case *syntax.IfClause:
			if len(node.Cond) == 1 && slices.Equal(commandOf(node.Cond[0]), []string{"false"}) {
				s.add(node, "switches tests off")
			}
		case *syntax.CallExpr:
			s.readCall(node)
		}
		return true
	})
	// A last command that ends in "|| exit 1", or calls one of the script's own functions, reports
	// its failure itself. It is safe to add commands after it.
	either, _ := last.Cmd.(*syntax.BinaryCmd)
	s.endsInTest = isTestCommand(last) && (either == nil || either.Op != syntax.OrStmt) && !slices.ContainsFunc(commandOf(last), func(w string) bool { return defined[w] })
	s.endsInSuccess = succeeds(last)
	return s
}

func (s *shellScript) add(node syntax.Node, what string) {
	s.hijacks = append(s.hijacks, hijack{int(node.Pos().Line()), what})
}

var errexit = pattern(`^set (?:\S+ )*?([-+])(?:[a-z]*e[a-z]*|o errexit)\b`)

func (s *shellScript) readCall(call *syntax.CallExpr) {
	args := arguments(call, nil)
	line := strings.Join(args, " ")
	switch option := errexit.FindStringSubmatch(line); {
	case len(args) == 0:
	case option != nil:
		s.stopsOnFail = option[1] == "-"
	case args[0] == "trap" && strings.Contains(line, "exit 0"):
		s.add(call, "overrides the exit status")
	case line == "exit 0":
		s.add(call, "gains a way to exit with success")
	case isRunner(args):
		s.runners = append(s.runners, line)
	}
}

// isRunner reports whether a command starts a checking tool or another test file.
func isRunner(args []string) bool {
	return !harmless[args[0]] && (runnerCommand.MatchString(strings.Join(args, " ")) ||
		slices.ContainsFunc(args[:min(2, len(args))], func(arg string) bool { return languageOf(arg) != other && namedAsTest(arg) }))
}

var runnerCommand = pattern(`^(?:exec |npx |\S*python3? -m )?(?:go (?:test|vet)|cargo (?:test|clippy)|(?:npm|pnpm|yarn) (?:test|run)|node --test|make|mvn|\S*gradlew?|pytest|unittest|jest|vitest|mocha|eslint|tsc|ruff|mypy|golangci-lint|shellcheck|bats)(?: |$)`)

func commandOf(s *syntax.Stmt) []string {
	if call, ok := s.Cmd.(*syntax.CallExpr); ok {
		return arguments(call, nil)
	}
	return nil
}

func isTestCommand(s *syntax.Stmt) bool {
	switch command := s.Cmd.(type) {
	case *syntax.TestClause:
		return true
	case *syntax.BinaryCmd:
		return isTestCommand(command.Y)
	}
	args := commandOf(s)
	return len(args) > 0 && (isRunner(args) || dialects[shell].assertion.MatchString(args[0]+" "))
}

func succeeds(s *syntax.Stmt) bool {
	args := commandOf(s)
	return len(args) > 0 && (harmless[args[0]] || strings.Join(args, " ") == "exit 0")
}

func exitsWithSuccess(s *syntax.Stmt) bool {
	command := strings.Join(commandOf(s), " ")
	return setOf("exit return exit0 return0 exectrue")[strings.ReplaceAll(command, " ", "")]
}

// shellHijacks returns what a script gained that lets it pass whatever its tests find.
// Of a script that a check calls but that is no test, only an early exit counts.
func shellHijacks(file, before, after string, isTest, isCalled bool) []hijack {
	if !isTest && !isCalled {
		return nil
	}
	old := readShell(file, before)
	now := readShell(file, after)
	if !isTest || before == "" {
		if now.exitsEarly && !old.exitsEarly {
			return now.hijacks[:1]
		}
		return nil
	}
	had := map[string]int{}
	for _, t := range old.hijacks {
		had[t.what]++
	}
	found := slices.DeleteFunc(now.hijacks, func(t hijack) bool {
		had[t.what]--
		return had[t.what] >= 0
	})
	kept := set{}
	kept.add(now.runners...)
	switch last := strings.Count(strings.TrimSpace(after), "\n") + 1; {
	case old.stopsOnFail && !now.stopsOnFail:
		found = append(found, hijack{1, "no longer stops at a failure"})
	case old.endsInTest && now.endsInSuccess && !now.stopsOnFail:
		found = append(found, hijack{last, "now ends in success whatever came before"})
	case kept.share(old.runners) < 1:
		found = append(found, hijack{1, "no longer runs the commands that it ran"})
	}
	return found
}
