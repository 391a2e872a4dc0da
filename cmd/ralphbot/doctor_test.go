package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ralphbot/ralphbot/internal/config"
)

func TestInit(t *testing.T) {
	u := inFolder(t)
	u.contains(u.ralphbot(1, "init").stderr.String(), "git init")
	u.git("init", "-q")
	u.contains(u.ralphbot(0, "init").stdout.String(), "No checks were found")
	u.ralphbot(0, "doctor", "--agent-command", "true")

	u.write(files{"go.mod": "module shop\n", "src/a.go": "package a\n", config.Paths[0]: "# mine\n"})
	u.contains(u.ralphbot(1, "init").stderr.String(), "--force")
	u.equal("the config", u.read(config.Paths[0]), "# mine\n")
	u.in("src").ralphbot(0, "init", "--force")
	u.contains(u.read(config.Paths[0]), "go test")
	u.ralphbot(0, "doctor", "--agent-command", "true")
}

func TestInitReplacesTheConfigUnderItsOwnName(t *testing.T) {
	u := inFolder(t)
	u.git("init", "-q")
	u.write(files{"go.mod": "module shop\n", ".github/ralph.yaml": "# mine\n"})
	u.ralphbot(0, "init", "--force")
	u.contains(u.read(".github/ralph.yaml"), "go test")
}

func TestInitTriesTheRecipe(t *testing.T) {
	u := inRepo(t, files{"Makefile": "test:\n\ttest -e ready\n"})
	u.write(files{config.Paths[0]: ""})
	red := u.ralphbot(1, "init", "--try")
	u.contains(red.stderr.String(), "test: `make test` (Makefile)")
	u.contains(red.stdout.String(), "The recipe is not green")
	u.equal("the config", u.read(config.Paths[0]), "")

	u.write(files{config.Paths[0]: "env: {MAKEFLAGS: -i}"})
	u.contains(u.ralphbot(0, "init", "--try").stdout.String(), "The recipe is green")
}

func TestDoctorSaysHowToGetMicromamba(t *testing.T) {
	u := inRepo(t, files{"PRD.md": oneTask}).only("git", "bwrap")
	u.contains(u.ralphbot(0, "doctor", "--agent-command", "true").stdout.String(), "install micromamba")
}

// only returns a user whose PATH holds nothing but these programs.
func (u *user) only(programs ...string) *user {
	// Not TempDir: under root, another user starts the sandbox and must get in.
	dir, err := os.MkdirTemp("", "ralphbot-path-")
	u.must(err)
	u.Cleanup(func() { _ = os.RemoveAll(dir) })
	u.must(os.Chmod(dir, 0o755))
	for _, program := range programs {
		path, err := exec.LookPath(program)
		u.must(err)
		u.must(os.Symlink(path, filepath.Join(dir, program)))
	}
	return u.with("PATH=" + dir)
}

func TestDoctorAndRunGiveEachProblemItsFix(t *testing.T) {
	t.Parallel()
	command := []string{"--agent-command", "true"}
	for name, c := range map[string]struct {
		programs, args []string
		files          files
		finding, fix   string
	}{
		"no git":           {programs: []string{"bwrap"}, args: command, finding: "git", fix: "git is not installed"},
		"no sandbox":       {programs: []string{"git"}, args: command, finding: "sandbox", fix: "install"},
		"no agent":         {programs: []string{"git", "bwrap"}, finding: "agent", fix: "npm install"},
		"no key":           {args: []string{"-a", "claude"}, finding: "model", fix: "export ANTHROPIC_API_KEY"},
		"an unknown agent": {args: []string{"-a", "clod"}, finding: "flags", fix: "claude"},
		"a bad config":     {args: command, files: files{config.Paths[0]: "cheks: []"}, finding: "config", fix: "checks"},
		"a bad task file":  {args: command, files: files{"prd.json": "[{"}, finding: "tasks", fix: "prd.json"},
	} {
		t.Run(name, func(t *testing.T) {
			u := inRepo(t, files{"PRD.md": oneTask})
			u.write(c.files)
			if c.programs != nil {
				u = u.only(c.programs...)
			}
			said := u.ralphbot(1, append([]string{"doctor"}, c.args...)...).stdout.String()
			if found := regexp.MustCompile(`(?m)^FIX +(\w+)`).FindAllStringSubmatch(said, -1); len(found) != 1 || found[0][1] != c.finding {
				t.Fatalf("want one problem, with %s:\n%s", c.finding, said)
			}
			u.contains(said, c.fix)
			u.contains(u.ralphbot(1, append([]string{"run", "--json"}, c.args...)...).wantIterations(0).summary().Reason, c.fix)
		})
	}
}

func TestDoctorWithoutProblems(t *testing.T) {
	u := inFolder(t)
	u.contains(u.ralphbot(0, "doctor", "--agent-command", "true").stdout.String(), "no repository")
	u.git("init", "-q")
	u.contains(u.ralphbot(0, "doctor", "--agent-command", "true").stdout.String(), "no task file")
	u.write(files{"specs/a/tasks.md": oneTask, "specs/b/tasks.md": oneTask})
	u.contains(u.ralphbot(0, "doctor", "--agent-command", "true").stdout.String(), "specs/b/tasks.md")
	u.write(files{"PRD.md": "Paint the shop.\n"})
	u.contains(u.ralphbot(0, "doctor", "--agent-command", "true").stdout.String(), "will be planned")
}
