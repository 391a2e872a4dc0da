package repo

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/origin"
)

var seeds = flag.Int("seeds", 2, "how many random histories to compare with git")

// oracle makes random trees, and asks real git what the mirror should say of them.
type oracle struct {
	*Mirror
	t      *testing.T
	random *rand.Rand
}

func emptyMirror(t testing.TB) *Mirror {
	t.Helper()
	m, err := OpenMirror(t.Context(), filepath.Join(t.TempDir(), `a:"mirror".git`), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func (o oracle) ask(stdin string, args ...string) string {
	o.t.Helper()
	out, err := o.output(o.t.Context(), call{args: args, stdin: strings.NewReader(stdin)})
	must(o.t, err)
	return strings.TrimSuffix(out, "\n")
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// path is short and of few names, so that files and folders meet. The names sort on both sides of "a/".
func (o oracle) path() string {
	var parts []string
	for range 1 + o.random.IntN(3) {
		parts = append(parts, pick(o.random, "a", "a", "a", "b", "b", "a.b", "a0", "a-", "機 能", "\xff\n\t", `"*\`, ":(top)", ".gitx"))
	}
	if o.random.IntN(20) == 0 {
		parts[o.random.IntN(len(parts))] = pick(o.random, ".git", ".GIT", "git~1", ".git. ", `x\.git`, ".git:y", "..", ".")
	}
	return strings.Join(parts, "/")
}

// text is a few lines away from another.
func (o oracle) text(from string) string {
	lines := slices.Collect(strings.Lines(from))
	for range 1 + o.random.IntN(4) {
		at := o.random.IntN(len(lines) + 1)
		line := pick(o.random, "\n", "}\n", "same\r\n", "no end", fmt.Sprintln(o.random.Int64()), fmt.Sprintln(o.random.Int64()))
		if o.random.IntN(25) == 0 {
			line = pick(o.random, "\x00", strings.Repeat("long", 2000)+"\n")
		}
		lines = slices.Replace(lines, at, min(len(lines), at+o.random.IntN(2)), line)
	}
	return strings.Join(lines, "")
}

func (o oracle) edits(present map[string]Entry, removals bool) (edits []Entry) {
	paths := append(slices.Sorted(maps.Keys(present)), o.path())
	for range 1 + o.random.IntN(7) {
		e := Entry{Path: pick(o.random, o.path(), pick(o.random, paths...))}
		other := present[pick(o.random, paths...)]
		switch n := o.random.IntN(12); {
		case n < 2 && removals:
		case n < 4 && removals && other.Blob != "":
			edits = append(edits, Entry{Path: other.Path})
			e.Mode = other.Mode
			e.Blob = other.Blob
		case n == 4:
			e.Blob = fmt.Sprintf("%040x", o.random.Uint64())
			e.Mode = modeSubmodule
		default:
			var text string
			var err error
			if old := cmp.Or(present[e.Path], other); old.Blob != "" && old.Mode != modeSubmodule {
				text, err = o.ReadBlob(o.t.Context(), old.Blob, maxRead)
				must(o.t, err)
			}
			e.Mode = pick(o.random, modeFile, modeFile, modeFile, modeExecutable, modeSymlink)
			e.Blob, err = o.WriteBlob(o.t.Context(), []byte(pick(o.random, o.text(text), o.text(text), o.text(text), text)))
			must(o.t, err)
		}
		edits = append(edits, e)
	}
	return edits
}

// forbiddenPath matches what git keeps out of a tree: ".", "..", and any spelling of ".git".
var forbiddenPath = regexp.MustCompile(`(^|/)\.{1,2}(/|$)|(?i:(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$))`)

func (o oracle) checkEdit(tree string, edits []Entry) string {
	got, err := o.Edit(o.t.Context(), tree, edits)
	must(o.t, err)
	// The last entry is the only one that no other can have replaced.
	if last := edits[len(edits)-1]; !forbiddenPath.MatchString(last.Path) {
		view, err := o.View(o.t.Context(), got)
		must(o.t, err)
		equal(o.t, "the entry that was set last", view.entries[last.Path].Blob, last.Blob)
	}
	return got
}

func (o oracle) checkChanges(from, to string) {
	changes, err := o.Changes(o.t.Context(), from, to)
	must(o.t, err)
	var got, want []string
	for _, c := range changes {
		none := strings.Repeat("0", 40)
		got = append(got, fmt.Sprintf(":%s %s %s %s", cmp.Or(c.Old.Mode, "000000"), cmp.Or(c.New.Mode, "000000"), cmp.Or(c.Old.Blob, none), cmp.Or(c.New.Blob, none)), c.Path())
	}
	for records := strings.Split(o.ask("", "diff-tree", "-r", "-z", "--no-renames", from, to), "\x00"); len(records) > 1; records = records[2:] {
		want = append(want, records[0][:len(records[0])-len(" M")], records[1])
	}
	equal(o.t, "Changes", strings.Join(got, "|"), strings.Join(want, "|"))
}

func (o oracle) checkStat(from, to string) {
	got, err := o.Stat(o.t.Context(), from, to)
	must(o.t, err)
	var want loop.DiffStat
	for line := range strings.Lines(o.ask("", "diff-tree", "-r", "-M", "--numstat", from, to)) {
		var added, removed int
		_, _ = fmt.Sscan(line, &added, &removed)
		want.Files = want.Files + 1
		want.Added = want.Added + added
		want.Removed = want.Removed + removed
	}
	equal(o.t, "Stat", got, want)
}

func (o oracle) checkListing(tree string) map[string]Entry {
	want := map[string]Entry{}
	folders := map[string]bool{".": true}
	for record := range strings.SplitSeq(o.ask("", "ls-tree", "-r", "-z", tree), "\x00") {
		if head, name, ok := strings.Cut(record, "\t"); ok {
			want[name] = Entry{Path: name, Mode: head[:6], Blob: head[len(head)-40:]}
			for dir := path.Dir(name); !folders[dir]; dir = path.Dir(dir) {
				folders[dir] = true
			}
		}
	}
	view, err := o.View(o.t.Context(), tree)
	must(o.t, err)
	got, err := view.List()
	must(o.t, err)
	equal(o.t, "List", fmt.Sprint(got), fmt.Sprint(want))
	for _, name := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(folders)), []string{o.path(), o.path(), "", "/a", "a/"}) {
		entry, err := view.Entry(name)
		must(o.t, err)
		equal(o.t, "the entry at "+name, entry, cmp.Or(want[name], Entry{Path: name}))
		folder, err := view.HasFolder(name)
		must(o.t, err)
		equal(o.t, "a folder at "+name, folder, folders[name])
	}
	return want
}

func (o oracle) randomCommit(tree string, parents ...string) string {
	at := time.Unix(1e9+o.random.Int64N(1e9), 0).In(time.FixedZone("", pick(o.random, 0, 19800, -12600)))
	author := origin.Author{
		Name:  pick(o.random, "ralphbot[bot]", "ralphbot[bot]", "Zoë  O'Neil", "x", " A. B. ", "a <b>\nc", "\xe9"),
		Email: pick(o.random, "1+ralphbot[bot]@example.com", "a@example.com", "a@example.com", "<a@example.com>", ""),
	}
	message := pick(o.random, "Work\n", "Work\n\n# more\r\n\n\n", "no end", "", "\nparent x\n", "機能\n", "caf\xe9\n", "\uFFFE\n")
	got, err := o.commitAt(o.t.Context(), at, tree, message, author, parents)
	must(o.t, err)
	return got
}

func TestEveryAnswerIsGitsOwn(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			o := oracle{Mirror: emptyMirror(t), t: t, random: rand.New(rand.NewPCG(uint64(seed), 0))}
			receiver := oracle{Mirror: emptyMirror(t), t: t}
			var head string
			for _, m := range []*Mirror{o.Mirror, receiver.Mirror} {
				var err error
				head, err = m.RootCommit(t.Context(), origin.Author{Name: "a", Email: "a@example.com"}, time.Unix(1e9, 0))
				must(t, err)
			}
			history := []string{head}
			sent := head
			present := map[string]Entry{}
			for step := 0; step < 12 && !t.Failed(); step++ {
				tree := o.checkEdit(head, o.edits(present, seed%2 == 0))
				o.checkChanges(pick(o.random, history...), tree)
				present = o.checkListing(tree)
				head = o.randomCommit(tree, pick(o.random, []string{head}, []string{head}, []string{head}, []string{head, pick(o.random, history...)})...)
				history = append(history, head)
				o.checkStat(history[min(step, 3)], head)
				if step%3 == 2 {
					pack, err := o.Pack(t.Context(), sent, head, "^"+history[0])
					must(t, err)
					o.ask(string(pack), "index-pack", "--strict", "--stdin")
					must(t, receiver.Import(t.Context(), pack))
					sent = head
				}
			}
			equal(t, "what was received", receiver.ask("", "rev-list", "--objects", head), o.ask("", "rev-list", "--objects", head))
			o.ask("", "fsck", "--no-dangling")
		})
	}
}

func TestFilesAreAFileSystem(t *testing.T) {
	p := newProject(t)
	p.person("mkdir -p x/y; echo deep >x/y/z; echo run >x/run; chmod +x x/run; ln -s a link; git add .; git commit -qm more")
	head, err := p.At(p.remote).Fetch(t.Context(), "refs/heads/main")
	must(t, err)
	walked := func(paths ...string) (seen []string) {
		files, err := p.Files(t.Context(), head, paths...)
		must(t, err)
		must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			must(t, err)
			info, err := fs.Stat(files, name)
			must(t, err)
			data, _ := fs.ReadFile(files, name)
			seen = append(seen, fmt.Sprintf("%s:%o:%s", name, info.Mode().Perm(), bytes.TrimSpace(data)))
			return nil
		}))
		_, err = files.Open("link")
		_, want := fstest.MapFS{}.Open("link")
		equal(t, "a link", fmt.Sprint(err), fmt.Sprint(want))
		return seen
	}
	equal(t, "all", strings.Join(walked(), " "), ".:555: .gitignore:644:*.log a:644:one b:644:two x:555: x/run:755:run x/y:555: x/y/z:644:deep")
	equal(t, "some", strings.Join(walked("b", "x/y", "absent"), " "), ".:555: b:644:two x:555: x/y:555: x/y/z:644:deep")
}

func TestLFSFollowsTheRulesOfEveryFolderAbove(t *testing.T) {
	p := newProject(t)
	p.person(`mkdir -p x/y z; printf '[attr]big filter=lfs\n*.bin big\n' >.gitattributes; printf '*.bin -filter\n*.psd big\n' >x/.gitattributes
		echo '* filter=lfs' >z/.gitattributes; git add .; git commit -qm rules`)
	head, err := p.At(p.remote).Fetch(t.Context(), "refs/heads/main")
	must(t, err)
	tracked, err := p.InLFS(t.Context(), head, []string{"a", "a.bin", "a.psd", "new/a.bin", "x/y/a.bin", "x/y/a.psd"})
	must(t, err)
	equal(t, "tracked", strings.Join(tracked, " "), "a.bin new/a.bin x/y/a.psd")
}

// A loop makes these commits again after a crash or an upgrade, perhaps on another runner, and knows them by their ids.
func TestTheOperatorsConfigChangesNoCommitOrCount(t *testing.T) {
	config := plainOperator(t)
	attributes := filepath.Join(t.TempDir(), "attributes")
	must(t, os.WriteFile(attributes, []byte("* -diff filter=lfs\n"), 0o600))
	settings := "[i18n]\ncommitEncoding = latin1\n[commit]\ngpgSign = true\n[author]\nname = other\n[core]\nattributesFile = " + attributes + "\n"
	must(t, os.WriteFile(config, []byte(settings), 0o600))
	p := newProject(t)

	root, err := p.RootCommit(t.Context(), origin.Author{Name: "a", Email: "a@example.com"}, time.Unix(1e9, 0).In(time.FixedZone("", 3600)))
	must(t, err)
	const who = "a <a@example.com> 1000000000 +0000\n"
	commit, err := p.read(t.Context(), root, maxRead)
	must(t, err)
	equal(t, "the commit", commit.data, "tree "+EmptyTree+"\nauthor "+who+"committer "+who+"\nStart the repository\n")
	stat, err := p.Stat(t.Context(), root, p.base)
	must(t, err)
	equal(t, "the count", stat, loop.DiffStat{Files: 3, Added: 3})
	tracked, err := p.InLFS(t.Context(), p.base, []string{"a"})
	must(t, err)
	equal(t, "files in LFS", len(tracked), 0)
}
