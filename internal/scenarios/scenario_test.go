package scenarios

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"golang.org/x/tools/txtar"
)

// script is the head of a scenario file.
type script struct {
	Project string
	// Without names files of the project that are left out.
	Without []string
	First   run `yaml:",inline"`
	// Then holds later runs on the same branch.
	Then []run
}

// run is one `ralphbot run`, and what must have come of the loop by its end.
type run struct {
	Args []string
	// NewLoop starts another loop in the repository, on a branch of its own.
	NewLoop bool `yaml:"new_loop"`
	// Signal is INT or KILL. It is sent once the report holds After or, without that, a HANG has started.
	Signal, After string

	Outcome    string
	Commits    int
	Iterations int
	// Attempts are those counted for each task, if given.
	Attempts []int
	// Has and Lacks hold texts by the place that they are looked for in; see world.text.
	Has, Lacks map[string][]string
}

type scenario struct {
	script
	kind, name string
	files      map[string]string
	// hang is the argument by which this scenario's HANG is told from other processes.
	hang string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadAll(t *testing.T) []scenario {
	t.Helper()
	paths, err := filepath.Glob("testdata/*/*.txtar")
	must(t, err)
	var all []scenario
	for _, path := range paths {
		if filepath.Base(filepath.Dir(path)) != "projects" {
			all = append(all, load(t, path))
		}
	}
	return all
}

func load(t *testing.T, path string) scenario {
	t.Helper()
	own, err := txtar.ParseFile(path)
	must(t, err)
	s := scenario{
		kind: filepath.Base(filepath.Dir(path)), name: strings.TrimSuffix(filepath.Base(path), ".txtar"),
		hang:  fmt.Sprintf("3600.%d", rand.Uint32()),
		files: map[string]string{"review.sh": "approve", "plan.sh": "echo 'I have no plan.'", "setup.sh": "echo 'I cannot mend it.'"},
	}
	head := yaml.NewDecoder(bytes.NewReader(own.Comment))
	head.KnownFields(true)
	if err := head.Decode(&s.script); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	project, err := txtar.ParseFile(filepath.Join("testdata", "projects", s.Project+".txtar"))
	must(t, err)
	for _, file := range append(project.Files, own.Files...) {
		s.files[file.Name] = strings.ReplaceAll(string(file.Data), "HANG", "sleep "+s.hang)
	}
	for _, name := range s.Without {
		delete(s.files, name)
	}
	common, err := os.ReadFile("testdata/tools.sh")
	must(t, err)
	s.files["tools.sh"] = string(common) + s.files["tools.sh"]
	return s
}

// agentCommand is one shell command that plays every role.
func (s scenario) agentCommand() string {
	command := s.files["tools.sh"] + "case $RALPH_ROLE in\n"
	for _, role := range []string{"setup", "plan", "build", "review"} {
		command += fmt.Sprintf("%s)\n%s\n;;\n", role, s.files[role+".sh"])
	}
	return command + "esac\n"
}

// repository returns the files of the base commit.
func (s scenario) repository() map[string]string {
	files := map[string]string{}
	for name, text := range s.files {
		if path, ok := strings.CutPrefix(name, "repo/"); ok {
			files[path] = text
		}
	}
	if *atOnce > 1 {
		files[".github/ralph.yml"] += fmt.Sprintf("\nparallel: %d\n", *atOnce)
	}
	return files
}

var downloads = flag.Bool("downloads", false, "play the cases in testdata/downloads, and no others")

var atOnce = flag.Int("at-once", 1, "the `parallel` of every case's config")

// write makes a file, which is executable if it starts with #!.
func write(t *testing.T, path, text string) {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), mode))
}

// taskFile names the file that the run is given.
func (s scenario) taskFile() string {
	if s.files["request.md"] != "" {
		return "request.md"
	}
	return "tasks.json"
}
