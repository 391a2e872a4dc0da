//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/clitest"
)

// checked is the config of every loop: a check that the judge must run, and limits that no loop reaches.
const checked = `checks: [{name: test, command: grep -q TASK work.txt}]
review: false
limits: {iterations: 1000, iterations_per_hour: 1000}
`

const (
	configPath = ".github/ralph.yml"

	claim = `echo "<promise>$RALPH_TASK_ID:DONE</promise>"`
	// instant is the agent whose own time is next to nothing.
	instant = `echo "$RALPH_TASK_ID" >work.txt; ` + claim
	// stamping also notes when it began.
	stamping = `echo "$RALPH_TASK_ID ` + stamp + `" >work.txt; ` + claim
)

// sources returns a project of that many files, a hundred to a folder, with PRD.md as its plan.
func sources(files, tasks int) map[string]string {
	all := map[string]string{configPath: checked, "work.txt": "TASK-0\n", "PRD.md": checklist(tasks)}
	for n := 0; len(all) < files; n++ {
		all[fmt.Sprintf("src/part%d/file%d.txt", n/100, n)] = strings.Repeat(fmt.Sprintf("This is a line of file %d.\n", n), 40)
	}
	return all
}

func checklist(tasks int) string {
	var text strings.Builder
	text.WriteString("## Tasks\n\n")
	for n := range tasks {
		fmt.Fprintf(&text, "- [ ] Take step %d\n", n+1)
	}
	return text.String()
}

// newCheckout commits the files to main. Its objects are packed, as after a clone.
func newCheckout(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := clitest.TempDir(t)
	var stream strings.Builder
	stream.WriteString("commit refs/heads/main\ncommitter Bench <bench@example.com> now\ndata 5\nStart\n")
	for name, text := range files {
		fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n%s\n", name, len(text), text)
	}
	load := shell(t, dir, "git init -q -b main && git fast-import --quiet --date-format=now && git reset -q --hard")
	load.Stdin = strings.NewReader(stream.String())
	output(t, load)
	return dir
}

// shell returns a script that has nothing of the developer's but PATH.
func shell(t *testing.T, dir, script string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + newHome(t), "PATH=" + os.Getenv("PATH")}
	return cmd
}

func newHome(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[user]\nname = Bench\nemail = bench@example.com\n"), 0o600))
	return home
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}
