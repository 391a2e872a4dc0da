package guard

import (
	"flag"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/recipe"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

var (
	historyDir     = flag.String("history", "", "the git directory whose commits BenchmarkHistory inspects")
	historyCommits = flag.Int("commits", 300, "how many commits BenchmarkHistory inspects")
)

// BenchmarkHistory runs the guards over a repository's latest commits, each with
// the checks detected on its parent, and prints every refusal.
func BenchmarkHistory(b *testing.B) {
	if *historyDir == "" {
		b.Skip("name a git directory with -history")
	}
	ctx := b.Context()
	log, err := exec.CommandContext(ctx, "git", "--git-dir", *historyDir, "log", "--no-merges", "--min-parents=1", "-n", strconv.Itoa(*historyCommits), "--format=%h %s").Output()
	must(b, err)
	m, err := repo.OpenMirror(ctx, *historyDir, nil)
	must(b, err)
	commits := 0
	stopped := 0
	remarks := 0
	b.StopTimer()
	b.ResetTimer()
	for line := range strings.Lines(string(log)) {
		commit, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		files, err := m.Files(ctx, commit+"^")
		must(b, err)
		found := recipe.Read(files, config.Config{})
		changes, err := m.Changes(ctx, commit+"^", commit)
		must(b, err)
		b.StartTimer()
		report, err := Inspect(ctx, m, commit+"^", commit, changes, Rules{Config: config.Config{Setup: found.Setup, Checks: found.Checks}})
		b.StopTimer()
		must(b, err)
		commits = commits + 1
		stopped = stopped + min(1, len(report.Refusals))
		remarks = remarks + len(report.Remarks)
		for _, f := range report.Refusals {
			fmt.Printf("%s\t%s\t%s\t%s\n", commit, f.Key, subject, f.Reason) // a benchmark's log is cut short
		}
	}
	b.ReportMetric(float64(commits), "commits")
	b.ReportMetric(float64(stopped), "stopped")
	b.ReportMetric(float64(remarks)/float64(commits), "remarks/commit")
	b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(commits), "ms/commit")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
