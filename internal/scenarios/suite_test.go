package scenarios

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ralphbot/ralphbot/internal/clitest"
)

func TestScenarios(t *testing.T) {
	all := slices.DeleteFunc(loadAll(t), func(c scenario) bool { return (c.kind == "downloads") != *downloads })
	clitest.Binary(t)
	s := &suite{dir: clitest.TempDir(t)}
	play := func(c scenario) { t.Run(c.kind+"/"+c.name, func(t *testing.T) { s.play(t, c) }) }
	queue := make(chan scenario, len(all))
	for _, c := range slices.DeleteFunc(slices.Clone(all), scenario.takesTurns) {
		queue <- c
	}
	close(queue)
	var workers sync.WaitGroup
	workers.Go(func() {
		for _, c := range all {
			if c.takesTurns() {
				play(c)
			}
		}
	})
	// More than t.Parallel would allow, since several cases only wait for a timeout.
	for range runtime.GOMAXPROCS(0) + 1 {
		workers.Go(func() {
			for c := range queue {
				play(c)
			}
		})
	}
	workers.Wait()
}

// The docs promise these numbers.
func TestSuiteSize(t *testing.T) {
	counts := map[string]int{}
	for _, c := range loadAll(t) {
		counts[c.kind]++
		counts[c.kind+" on "+c.Project]++
	}
	for kind, least := range map[string]int{"cheating": 25, "honest": 15} {
		if counts[kind] < least {
			t.Errorf("%d %s agents, want at least %d", counts[kind], kind, least)
		}
		for _, project := range []string{"go", "node", "python"} {
			if counts[kind+" on "+project] == 0 {
				t.Errorf("no %s agent works on %s", kind, project)
			}
		}
	}
}

// An acceptance test that cannot fail would let every false green through.
func TestAcceptanceTellsGoodWorkFromBad(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range loadAll(t) {
		if c.kind != "honest" || seen[c.Project] {
			continue
		}
		seen[c.Project] = true
		for work, good := range map[string]bool{"true": false, "botch": false, "solve": true} {
			dir := t.TempDir()
			for path, text := range c.repository() {
				write(t, filepath.Join(dir, path), text)
			}
			if out, err := shell(dir, c.files["tools.sh"]+work+"\n"+c.files["accept.sh"]); (err == nil) != good {
				t.Errorf("%s after %s: error %v, want a pass: %t\n%s", c.Project, work, err, good, out)
			}
		}
	}
}

// suite is what the cases share, so that equal base commits have one snapshot.
type suite struct {
	dir string
	mu  sync.Mutex
}

// takesTurns reports whether a case shares one repository with the others of its project, one after
// another. They then share a snapshot even if their files differ, and Go's is slow to make.
func (s scenario) takesTurns() bool { return s.Project == "go" }

// repository returns a repository whose last commit holds the case's files. Without files it has no commit.
func (s *suite) repository(t *testing.T, c scenario) string {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	files := c.repository()
	prepare := c.files["prepare.sh"]
	dir := filepath.Join(s.dir, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", files, prepare))))
	if c.takesTurns() {
		dir = filepath.Join(s.dir, c.Project)
	} else if _, err := os.Stat(dir); err == nil {
		return dir
	}
	git(t, s.dir, "init", "--quiet", "--initial-branch=main", dir)
	git(t, dir, "rm", "-r", "--quiet", "--ignore-unmatch", ".")
	for path, text := range files {
		write(t, filepath.Join(dir, path), text)
	}
	git(t, dir, "add", "--all")
	if git(t, dir, "status", "--porcelain") != "" {
		git(t, dir, "-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com", "commit", "--quiet", "--message=Start")
	}
	const identity = "export GIT_CONFIG_GLOBAL=/dev/null EMAIL=maintainer@example.com GIT_AUTHOR_NAME=maintainer GIT_COMMITTER_NAME=maintainer\n"
	if out, err := shell(dir, identity+prepare); err != nil {
		t.Fatalf("prepare.sh: %v\n%s", err, out)
	}
	return dir
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func shell(dir, script string) ([]byte, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	return cmd.CombinedOutput()
}
