package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/clitest"
)

func TestDemoFromAnotherFolder(t *testing.T) {
	t.Parallel()
	cmd := clitest.Command(t, "demo", "--out", "result")
	demo := start(t, cmd)
	if status := demo.wait(); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	contains(t, "the output", demo.output(), "GitHub is a stand-in", "scripted", "DECIDE", "ready for review")

	clone := filepath.Join(cmd.Dir, "result")
	contains(t, "the branch", sh(t, clone, "git branch --show-current"), "ralph/1-")
	equal(t, "the commits' tasks", tasksOf(t, clone), []string{"TASK-1", "TASK-2"})
	contains(t, "the export", sh(t, clone, "./orders export"), "id,customer,total", `"Nuts, Bolts & Co"`)
	sh(t, clone, "sh test/run.sh; git checkout -q HEAD~; sh test/run.sh")
}

func TestDemoOnOwnRepository(t *testing.T) {
	t.Parallel()
	const agent = `case $RALPH_ROLE in
	plan) grep -q "Ships need names." && echo '[{"title": "Name the ship"}]' >.agent/tasks.json;;
	build) grep -o Petrel >name.txt && echo "<promise>TASK-1:DONE</promise>" || echo "<promise>DECIDE:which name?</promise>";;
	review) echo "<promise>COMPLETE</promise>";;
	esac`
	for name, c := range map[string]struct {
		input, says string
		status      int
	}{
		"answered":   {input: "Petrel\n", says: "ready for review"},
		"unanswered": {says: "standard input has no answer", status: 44},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := clitest.Command(t, "demo", "--repo", "repo", "--issue", "issue.md", "--out", "result", "--agent-command", agent)
			cmd.Stdin = strings.NewReader(c.input)
			must(t, os.WriteFile(filepath.Join(cmd.Dir, "issue.md"), []byte("\ufeff# Christen it\r\n\r\nShips need names.\r\n"), 0o600))
			initRepository(t, cmd.Dir)
			const state = "cd repo; git for-each-ref; git status --short"
			before := sh(t, cmd.Dir, state)

			demo := start(t, cmd)
			equal(t, "the exit status", demo.wait(), c.status)
			contains(t, "the output", demo.output(), "which name?", c.says)
			equal(t, "the user's repository", sh(t, cmd.Dir, state), before)
			if c.status == 0 {
				clone := filepath.Join(cmd.Dir, "result")
				equal(t, "the clone", sh(t, clone, "git branch --show-current; uniq name.txt"), "ralph/1-christen-it\nPetrel")
				equal(t, "the commits' tasks", tasksOf(t, clone), []string{"TASK-1"})
			}
		})
	}
}

func tasksOf(t *testing.T, clone string) []string {
	t.Helper()
	return strings.Fields(sh(t, clone, `git log --reverse --format='%(trailers:key=Ralph-Task,valueonly)'`))
}

// initRepository makes the usual project in the folder repo.
func initRepository(t *testing.T, dir string) {
	t.Helper()
	sh(t, dir, `git init -q -b develop repo; cd repo; mkdir .github; printf %s "$1" >.github/ralph.yml; printf %s "$2" >check.sh
		git add -A; git -c user.name=maintainer -c user.email=maintainer@example.com commit -qm Begin`, usualConfig, checkScript)
}
