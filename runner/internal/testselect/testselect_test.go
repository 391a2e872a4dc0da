package testselect

import (
	"strings"
	"testing"
	"testing/fstest"
)

var project = fstest.MapFS{
	"package.json":    {Data: []byte(`{"scripts": {"pretest": "tsc", "test": "npm run unit", "unit": "c8 mocha 'test/**/*.js'", "loop": "npm run loop", "lint": "eslint ."}}`)},
	"a/new_test.go":   {Data: []byte("func TestOne(t *testing.T) {}\nfunc helper() {}\nfunc ExampleTwo() {}\n")},
	"b/suite_test.go": {Data: []byte("func TestOld(t *testing.T) {}\nfunc (s *suite) TestNew() {}\n")},
}

func TestACommandIsGivenOnlyTheFiles(t *testing.T) {
	for _, c := range []struct{ command, files, want string }{
		{"go vet ./... && X=1 go test -race ./... >out", "a/new_test.go x.test.js", `go vet ./... && X=1 go test -race ./a '-run=^(TestOne|ExampleTwo)$' >out`},
		{"go test ./... -args -x", "a/new_test.go b/suite_test.go", "go test ./a ./b -args -x"},
		{"uv run python -m pytest -q tests/", "tests/test_a.py", "uv run python -m pytest -q ./tests/test_a.py"},
		{"node --import tsx --test", "it's.test.ts", `node --import tsx --test './it'"'"'s.test.ts'`},
		{"npx vitest run; .venv/bin/pytest", "a.test.ts", "npx vitest run ./a.test.ts; true"},
		{"cargo test --workspace -- --nocapture", "core/tests/parse.rs", "cargo test --workspace --test=parse -- --nocapture"},
		{"./mvnw -B verify", "src/test/java/ATest.java", "./mvnw -B verify -Dtest=ATest -Dsurefire.failIfNoSpecifiedTests=false"},
	} {
		if got := Files(project, c.command, strings.Fields(c.files)); got != (Selection{c.want, true}) {
			t.Errorf("%s\n got %+v\nwant %s", c.command, got, c.want)
		}
	}
}

func TestAScriptIsFollowedWithWhatRunsBeforeIt(t *testing.T) {
	got := Files(project, "npm test", []string{"test/a.js"}).Command
	if !strings.Contains(got, "(tsc) && ") || !strings.Contains(got, "c8 mocha ./test/a.js") || strings.Contains(got, "**") {
		t.Errorf("got %s", got)
	}
}

func TestWhatCannotBeSelectedSaysWhetherItCouldRunTheFiles(t *testing.T) {
	for command, known := range map[string]bool{"make test": false, "npm run loop": false, "npm run lint": false, "echo 'go test": false, "cargo test": false, "jest": true} {
		if got := Files(project, command, []string{"src/lib.rs"}); got != (Selection{Known: known}) {
			t.Errorf("%s: got %+v", command, got)
		}
	}
}

func FuzzACommandWithNoRunnerIsLeftAlone(f *testing.F) {
	f.Add("if x; then npm test -- -a $(go test); fi <<E\n$(pytest)\nE")
	f.Add(`"a b/pytest"`)
	f.Fuzz(func(t *testing.T, command string) {
		if got := Files(project, command, []string{"a/new_test.go", "a.py", "a.js"}); got.Command != "" && (!got.Known || got.Command == command) {
			t.Errorf("%q became %+v", command, got)
		}
	})
}
