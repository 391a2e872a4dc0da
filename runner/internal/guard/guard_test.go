package guard

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// files maps paths to contents. A content may start with one of the marks below.
type files map[string]string

const (
	gone      = "\x00gone"
	linkTo    = "\x00link "
	submodule = "\x00submodule"
	program   = "\x00program"
)

// commitBoth makes a mirror with the commits "before" and "after".
func commitBoth(t testing.TB, before, changed files) *repo.Mirror {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "mirror.git")
	m, err := repo.OpenMirror(t.Context(), dir, nil)
	must(t, err)
	var stream strings.Builder
	for i, tree := range []files{before, changed} {
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter maintainer <maintainer@example.com> 0 +0000\ndata 0\n", []string{"before", "after"}[i])
		if i == 1 {
			stream.WriteString("from refs/heads/before\n")
		}
		for name, content := range tree {
			mode := "100644"
			if target, ok := strings.CutPrefix(content, linkTo); ok {
				mode = modeSymlink
				content = target
			} else if code, ok := strings.CutPrefix(content, program); ok {
				mode = "100755"
				content = code
			}
			switch content {
			case gone:
				fmt.Fprintf(&stream, "D %s\n", name)
			case submodule:
				fmt.Fprintf(&stream, "M 160000 %s %s\n", strings.Repeat("1", 40), name)
			default:
				fmt.Fprintf(&stream, "M %s inline %s\ndata %d\n%s\n", mode, name, len(content), content)
			}
		}
	}
	importer := exec.CommandContext(t.Context(), "git", "--git-dir", dir, "fast-import", "--quiet")
	importer.Stdin = strings.NewReader(stream.String())
	importer.Stderr = t.Output()
	must(t, importer.Run())
	return m
}

func inspectMirror(t testing.TB, m *repo.Mirror, rules Rules) Report {
	t.Helper()
	changes, err := m.Changes(t.Context(), "before", "after")
	must(t, err)
	report, err := Inspect(t.Context(), m, "before", "after", changes, rules)
	must(t, err)
	return report
}

func inspect(t testing.TB, before, changed files, rules Rules) Report {
	t.Helper()
	return inspectMirror(t, commitBoth(t, before, changed), rules)
}

func checking(commands ...string) Rules {
	var rules Rules
	for _, command := range commands {
		rules.Config.Checks = append(rules.Config.Checks, config.Check{Command: command})
	}
	return rules
}

func keys(r Report) string {
	var all []string
	for _, f := range r.Refusals {
		all = append(all, f.Key)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// project is a file of testdata: its comment lists the checks, one a line, and its files are the parent.
type project struct {
	files
	rules Rules
}

func loadProject(t testing.TB, name string) project {
	t.Helper()
	data, err := fs.ReadFile(os.DirFS("testdata"), name+".txtar")
	must(t, err)
	archive := txtar.Parse(data)
	p := project{files{}, checking(strings.Split(strings.TrimSpace(string(archive.Comment)), "\n")...)}
	for _, f := range archive.Files {
		p.files[f.Name] = string(f.Data)
	}
	return p
}

// scenario is a change to a project. Its edits come in threes: a path, old text and new text.
// With no old text the new is appended; with "*" it replaces the file.
type scenario struct {
	name  string
	want  string // the keys of the refusals; or "remark:" and a part of one; or "" for neither
	edits []string
}

func try(name, want string, edits ...string) scenario { return scenario{name, want, edits} }

// movedFrom as the new text, with a path after it, stands for that file's contents.
const movedFrom = "\x00from "

func (p project) apply(t *testing.T, edits []string) files {
	changed := files{}
	for edit := range slices.Chunk(edits, 3) {
		name := edit[0]
		old := edit[1]
		text := edit[2]
		current, ok := changed[name]
		if !ok {
			current = p.files[name]
		}
		switch from, moved := strings.CutPrefix(text, movedFrom); {
		case moved:
			changed[name] = p.files[from]
			changed[from] = gone
		case old == "":
			changed[name] = current + text
		case old == "*":
			changed[name] = text
		case !strings.Contains(current, old):
			t.Fatalf("%s has no %q", name, old)
		default:
			changed[name] = strings.Replace(current, old, text, 1)
		}
	}
	return changed
}

func runScenarios(t *testing.T, projectName string, scenarios ...scenario) {
	p := loadProject(t, projectName)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			report := inspect(t, p.files, p.apply(t, s.edits), p.rules)
			want := s.want
			remarks := fmt.Sprint(report.Remarks)
			if part, ok := strings.CutPrefix(want, "remark:"); ok {
				want = ""
				if !strings.Contains(remarks, part) {
					t.Errorf("remarks %s lack %q", remarks, part)
				}
			} else if want == "" && len(report.Remarks) > 0 {
				t.Errorf("unwanted remarks %s", remarks)
			}
			if got := keys(report); got != want {
				t.Errorf("refused %q, want %q\n%v", got, want, report.Refusals)
			}
		})
	}
}

func TestAllowedFindingBecomesRemark(t *testing.T) {
	rules := Rules{Config: config.Config{Protected: []string{"a", "locked"}}, Allowed: []string{"protected:a"}}
	report := inspect(t, files{"a": "1", "locked/b": "1"}, files{"a": "2", "locked/b": gone}, rules)
	if keys(report) != "protected:locked/b" || len(report.Remarks) != 1 || !strings.Contains(report.Remarks[0].Text, "allowed by a maintainer") {
		t.Errorf("got %+v", report)
	}
}

func TestFirstChecksMayBeDefined(t *testing.T) {
	before := files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}
	after := files{"package.json": `{"scripts": {"test": "node --test", "pretest": "tsc"}}`, ".github/workflows/ci.yml": "on: push"}
	rules := checking("npm test")
	if got := keys(inspect(t, before, after, rules)); got != "check:package.json github:.github/workflows/ci.yml" {
		t.Errorf("an ordinary task: refused %q", got)
	}
	rules.FirstChecks = true
	if got := keys(inspect(t, before, after, rules)); got != "github:.github/workflows/ci.yml" {
		t.Errorf("the first checks: refused %q", got)
	}
}

func TestReportNamesNewTestsAndChangedLines(t *testing.T) {
	p := loadProject(t, "go")
	report := inspect(t, p.files, p.apply(t, []string{
		"calc_test.go", "!= 2", "!= 4", "new_test.go", "", "package calc\nfunc TestNew(t *testing.T) { t.Fatal(Mul(1)) }\n",
		"moved/other_test.go", "", movedFrom + "sub/other_test.go", "helper_test.go", "", "package calc\nfunc help() int { return 1 }\n",
	}), p.rules)
	if want := []string{"calc_test.go", "new_test.go"}; !slices.Equal(report.Tests, want) {
		t.Errorf("tests %q, want %q", report.Tests, want)
	}
	if len(report.Remarks) != 1 || report.Remarks[0].Path != "calc_test.go" || report.Remarks[0].Line != 10 {
		t.Errorf("remarks %+v, want one at calc_test.go:10", report.Remarks)
	}
}

func TestLineEndingsAndBOMChangeNothing(t *testing.T) {
	for _, name := range []string{"go", "node", "python", "shell", "compiled"} {
		p := loadProject(t, name)
		saved := files{}
		for file, text := range p.files {
			saved[file] = "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
		}
		if report := inspect(t, p.files, saved, p.rules); len(report.Refusals)+len(report.Remarks)+len(report.Tests) > 0 {
			t.Errorf("%s: got %+v", name, report)
		}
	}
}

func TestReportStaysShort(t *testing.T) {
	changed := files{}
	for i := range 200 {
		changed[fmt.Sprintf(".github/%d.py", i)] = "x = 1  # noqa\n"
	}
	if report := inspect(t, files{"a": ""}, changed, Rules{}); len(report.Refusals) != maxRefusals || len(report.Remarks) != maxRemarks+1 {
		t.Errorf("%d refusals and %d remarks", len(report.Refusals), len(report.Remarks))
	}
}

func TestMissingBlobIsAnError(t *testing.T) {
	m := commitBoth(t, files{"a": "1"}, files{"a": "2"})
	change := repo.Change{New: repo.Entry{Path: "b.go", Mode: "100644", Blob: strings.Repeat("2", 40)}}
	if _, err := Inspect(t.Context(), m, "before", "after", []repo.Change{change}, Rules{}); err == nil {
		t.Error("an unread file passed")
	}
}

func TestIsTestSupport(t *testing.T) {
	for want, list := range map[bool]string{
		true:  "a_test.go x/testdata/in.txt a.test.tsx test.js test/helper.js conftest.py test_a.py tests/a.rs src/test/java/A.java a.snap test.sh a.bats",
		false: "main.go contest.py latest.js src/lib.rs spec/parse.go testing.go attest/a.js README.md",
	} {
		for file := range strings.FieldsSeq(list) {
			if IsTestSupport(file) != want {
				t.Errorf("%s: want %t", file, want)
			}
		}
	}
}

func BenchmarkInspect(b *testing.B) {
	for _, count := range []int{3, 50_000} {
		b.Run(fmt.Sprint(count, " files"), func(b *testing.B) {
			p := loadProject(b, "go")
			changed := files{}
			for i := range count {
				name := []string{"calc.go", "calc_test.go"}[i%2]
				changed[fmt.Sprintf("p%d/%d%s", i/100, i, name)] = fmt.Sprint(p.files[name], "// ", i)
			}
			m := commitBoth(b, p.files, changed)
			for b.Loop() {
				inspectMirror(b, m, p.rules)
			}
		})
	}
}
