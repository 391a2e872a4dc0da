//go:build bench && linux

package bench

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/clitest"
)

// TestBench runs every measurement. `make bench ONLY=NAME` chooses one by its name here.
func TestBench(t *testing.T) {
	clitest.Binary(t)
	t.Run("suite", benchSuite)
	t.Run("model", benchModel)
	t.Run("history", benchHistory)
	t.Run("toolchain", benchToolchain)
	t.Run("second", benchSecondLoop)
	t.Run("writes", benchWrites)
	t.Run("parallel", benchParallel)
	t.Run("memory", benchMemory)
	t.Run("task", benchTask)
	if len(table) == 0 && !t.Failed() {
		t.Error("nothing has that name; TestBench in internal/bench/bench_test.go lists the names")
	}
}

// table holds the rows so far. Nothing here runs in parallel.
var table []string

func TestMain(m *testing.M) {
	status := m.Run()
	if len(table) > 0 {
		fmt.Printf("\n| | ralphbot | beside | target | result |\n|---|---|---|---|---|\n%s\n", strings.Join(table, "\n"))
	}
	os.Exit(status)
}

// row is one line of the table.
type row struct {
	what, ours, beside, target string
	holds                      bool
	// ratio is our figure divided by the baseline's. It is 0 if the target is not a ratio.
	ratio float64
}

func report(r row) {
	result := "**misses**"
	if r.holds {
		result = "holds"
	} else if r.target == "" {
		result = ""
	}
	if r.ratio > 0 {
		result += fmt.Sprintf(": %.2f times", r.ratio)
	}
	table = append(table, "| "+strings.Join([]string{r.what, r.ours, r.beside, r.target, result}, " | ")+" |")
	fmt.Fprintf(os.Stderr, "%s: %s\n", r.what, r.ours)
}

// compare reports a time that may be at most limit times its baseline's.
func compare(what string, ours time.Duration, baseline string, theirs time.Duration, limit float64) {
	ratio := float64(ours) / float64(theirs)
	report(row{
		what: what, ours: formatDuration(ours), beside: baseline + ": " + formatDuration(theirs),
		target: fmt.Sprintf("within %g times", limit), holds: ratio <= limit, ratio: ratio,
	})
}

func formatDuration(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms >= 1000:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case ms >= 10:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return fmt.Sprintf("%.2f ms", ms)
	}
}

func median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// stamp is shell code that gives the time in nanoseconds. stamped finds that time in a text.
const stamp = "$(date +%s%N)"

func stamped(t *testing.T, text string) time.Time {
	t.Helper()
	return time.Unix(0, int64(number(t, text, `\b(\d{19})\b`)))
}

// number returns what the pattern captures of the text.
func number(t *testing.T, text, pattern string) float64 {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	must(t, err)
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
