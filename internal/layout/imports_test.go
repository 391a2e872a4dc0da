package layout

import (
	"go/ast"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func top(path string) string {
	first, _, _ := strings.Cut(path, "/")
	return first
}

// within reports whether a package is one of the given ones, or lies below one.
func within(pkg string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(pkg+"/", dir+"/") })
}

func TestImportsPointOneWay(t *testing.T) {
	check(t, importsPointOneWay, []example{
		{"db/a.go", `package db; import "MODULE/queue"`, "must not import queue"},
		{"internal/plan/a.go", `package plan; import "MODULE/runner"`, "must not import runner"},
		{"app/a.go", `package app; import "github.com/google/go-github/v62/github"`, "imports go-github"},
		{"app/a.go", `package app; import "MODULE/queue"`, ""},
	})
}

func importsPointOneWay(files []file, report reporter) {
	// Anything may import internal/, which therefore must not lead back up.
	may := map[string][]string{
		"cmd":    {"app", "queue", "github", "db", "runner"},
		"app":    {"queue", "github", "db"},
		"runner": {"deploy"},
		"queue":  {"db"},
		"github": {"db"},
	}
	for _, f := range withoutTests(files) {
		for path, spec := range f.imports() {
			if strings.HasPrefix(path, "github.com/google/go-github/") && !within(f.dir(), "github/internal/client") {
				report(spec, "imports go-github, whose types stop in github/internal/client")
			}
			own, ours := strings.CutPrefix(path, module)
			if !ours || top(own) == top(f.path) || top(own) == "internal" || within(f.dir(), "internal/dbtest") && own == "db" {
				continue
			}
			if !slices.Contains(may[top(f.path)], top(own)) {
				report(spec, "must not import %s", own)
			}
		}
	}
}

func TestInnerPackagesDoNotImportTheirCallers(t *testing.T) {
	check(t, innerImportsPointDown, []example{
		{"runner/internal/verify/a.go", `package verify; import "MODULE/runner"`, "must not import runner"},
		{"runner/internal/verify/a.go", `package verify; import "MODULE/runner/internal/attempt"`, "must not import runner/internal/attempt"},
		{"runner/internal/sandbox/docker/a.go", `package docker; import "MODULE/runner/internal/workspace"`, "must not import runner/internal/workspace"},
		{"runner/internal/attempt/a.go", `package attempt; import "MODULE/runner/internal/verify"`, ""},
		{"github/internal/client/a.go", `package client; import "MODULE/github/internal/render"`, "must not import github/internal/render"},
		{"github/internal/render/a.go", `package render; import "MODULE/github/internal/sync"`, "must not import github/internal/sync"},
		{"github/internal/intake/a.go", `package intake; import "MODULE/github/internal/catchup"`, "must not import github/internal/catchup"},
		{"github/internal/catchup/a.go", `package catchup; import "MODULE/github/internal/intake"`, ""},
		{"queue/internal/jobs/a.go", `package jobs; import "MODULE/queue"`, "must not import queue"},
		{"internal/loop/questions/a.go", `package questions; import "MODULE/internal/loop"`, "must not import internal/loop"},
	})
}

// layers orders the packages inside a folder, from the callers down. A package may import those of
// its own layer and of later ones. Packages that are not listed form a last layer.
var layers = map[string][][]string{
	"runner": {
		{"runner/internal/attempt"},
		{"runner/internal/branch"},
		{"runner/internal/verify"},
		{"runner/internal/workspace"},
	},
	"github": {
		{"github/internal/catchup"},
		{"github/internal/intake", "github/internal/sync"},
	},
	"queue":         nil,
	"internal/loop": nil,
}

// layerOf returns a package's layer within a folder. The folder's own package comes before all.
func layerOf(pkg, dir string) int {
	if pkg == dir {
		return -1
	}
	for i, layer := range layers[dir] {
		if within(pkg, layer...) {
			return i
		}
	}
	return len(layers[dir])
}

func innerImportsPointDown(files []file, report reporter) {
	const client = "github/internal/client"
	for _, f := range withoutTests(files) {
		for path, spec := range f.imports() {
			imported := strings.TrimPrefix(path, module)
			if within(f.dir(), client) && within(imported, "github/internal") && !within(imported, client, "github/internal/ratelimit") {
				report(spec, "must not import %s: the client depends on no package beside it but ratelimit", imported)
			}
			for dir := range layers {
				if within(f.dir(), dir) && within(imported, dir) && layerOf(imported, dir) < layerOf(f.dir(), dir) {
					report(spec, "must not import %s, which is above it: take what is needed as an argument", imported)
				}
			}
		}
	}
}

func TestPurePackagesHaveNoIOAndNoClock(t *testing.T) {
	check(t, purePackagesStayPure, []example{
		{"internal/loop/verdicts/a.go", `package verdicts; import "os"`, "imports os"},
		{"internal/evidence/a.go", `package evidence; import "MODULE/internal/local"`, "internal/local"},
		{"internal/loop/a.go", `package loop; import "time"; var now = time.Now()`, "uses time.Now"},
		{"internal/loop/a.go", `package loop; import "crypto/sha256"`, ""},
	})
}

func purePackagesStayPure(files []file, report reporter) {
	pure := []string{"internal/loop", "internal/loopquery", "internal/command", "internal/evidence", "internal/memory"}
	allowed := []string{
		"bytes", "cmp", "crypto/sha256", "encoding/json", "errors", "fmt", "hash/crc32", "iter", "maps", "math", "regexp",
		"slices", "sort", "strconv", "strings", "time", "unicode", "unicode/utf8", "github.com/agnivade/levenshtein",
		module + "internal/config", module + "internal/plan", module + "internal/prose",
	}
	impure := regexp.MustCompile(`^time\.(Now|Since|Until|Sleep|After|Tick|NewTi|Load|Local)|^fmt\.(Print|Scan)`)
	for _, f := range withoutTests(files) {
		if !within(f.dir(), pure...) {
			continue
		}
		for path, spec := range f.imports() {
			if !slices.Contains(allowed, path) && !within(strings.TrimPrefix(path, module), pure...) {
				report(spec, "imports %s, which is not known to be pure", path)
			}
		}
		for node := range ast.Preorder(f.File) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				if from, ok := selector.X.(*ast.Ident); ok && impure.MatchString(from.Name+"."+selector.Sel.Name) {
					report(selector, "uses %s.%s", from.Name, selector.Sel.Name)
				}
			}
		}
	}
}

func TestTheBinaryHasOneGoGitHubAndNoTestCode(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"cmd/ralphbot")
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	var clients []string
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		if strings.HasPrefix(paths[0], "github.com/google/go-github/") {
			clients = append(clients, paths[0])
		}
		for _, path := range paths[1:] {
			if path == "testing" || strings.Contains(path, "/kin-openapi/") {
				t.Errorf("%s brings %s into the binary", paths[0], path)
			}
		}
	}
	if len(clients) != 1 {
		t.Errorf("want one go-github, got %q", clients)
	}
}
