//go:build bench && linux

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/clitest"
)

// benchParallel times the whole command, from its start to its exit.
func benchParallel(t *testing.T) {
	const tasks = 8
	var plan []string
	for n := range tasks {
		plan = append(plan, fmt.Sprintf(`{"title": "Take step %d"}`, n+1))
	}
	files := sources(10, tasks)
	files["tasks.json"] = "[" + strings.Join(plan, ", ") + "]"
	files[configPath] += fmt.Sprintln("parallel:", tasks)
	agent := `began=` + stamp + `; sleep 10; echo "took $((` + stamp + ` - began))" >"$RALPH_TASK_ID.txt"; ` + claim
	cmd := clitest.Command(t, "run", "tasks.json", "--branch=bench", "--agent-command="+agent, "--model-url="+noModel(t))
	cmd.Dir = newCheckout(t, files)
	began := time.Now()
	output(t, cmd)
	took := time.Since(began)
	var longest time.Duration
	for n := range tasks {
		note := output(t, shell(t, cmd.Dir, fmt.Sprintf("git show bench:TASK-%d.txt", n+1)))
		longest = max(longest, time.Duration(number(t, note, `took (\d+)`)))
	}
	compare("8 independent tasks of 10 s", took, "the longest", longest, 1.3)
}
