//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

// benchSecondLoop measures the time from the label to the agent in a repository that already has a snapshot.
func benchSecondLoop(t *testing.T) {
	const rounds = 3
	s := newServer(t, stamping, noRateLimits)
	repo := s.addRepo(nodeProject(t))
	maintainer := repo.As(hub.Maintainer)
	untilAgent := func() time.Duration {
		labelled := s.finish(repo, 1)
		return s.lastStamp(repo).Sub(labelled)
	}
	untilAgent()
	var cold, same, moved []time.Duration
	for n := range rounds {
		install := shell(t, t.TempDir(), `git clone -q "$1" . && `+npmInstall, repo.CloneURL(maintainer.Token))
		install.Env = append(install.Env, npmSettings(t)...)
		began := time.Now()
		output(t, install)
		cold = append(cold, time.Since(began))
		same = append(same, untilAgent())
		_, err := maintainer.Push("main", "Write the news", map[string]string{"NEWS.md": fmt.Sprintln("Release", n)})
		must(t, err)
		moved = append(moved, untilAgent())
	}
	const baseline = "a cold clone and `npm ci`"
	compare("a second loop's time to its first agent", median(same), baseline, median(cold), 0.1)
	compare("the same, after a new commit on the base", median(moved), baseline, median(cold), 0.1)
}

const npmInstall = "npm ci --ignore-scripts --no-audit --no-fund"

// nodeProject returns a project with the dependencies in this folder's lockfile. Its check fails unless they are installed.
func nodeProject(t *testing.T) map[string]string {
	t.Helper()
	files := sources(100, 1)
	for _, name := range []string{"package.json", "package-lock.json"} {
		text, err := os.ReadFile(name)
		must(t, err)
		files[name] = string(text)
	}
	files[".gitignore"] = "node_modules/\n"
	files[configPath] = "setup: [" + npmInstall + "]\n" + strings.Replace(checked, "grep -q TASK work.txt", "test -s node_modules/probot/package.json", 1)
	return files
}

// npmSettings is what it takes to reach the developer's registry from a fresh home.
func npmSettings(t *testing.T) []string {
	t.Helper()
	env := []string{"NPM_CONFIG_REGISTRY=" + output(t, exec.CommandContext(t.Context(), "npm", "config", "get", "registry"))}
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "HTTPS_PROXY", "NO_PROXY"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
