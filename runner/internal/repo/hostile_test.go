package repo

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// rawObject stores an object that git might refuse to make, and returns its id.
func rawObject(t *testing.T, m *Mirror, kind, data string) string {
	id, err := m.output(t.Context(), call{args: []string{"hash-object", "-w", "--literally", "-t", kind, "--stdin"}, stdin: strings.NewReader(data)})
	must(t, err)
	return strings.TrimSpace(id)
}

// folderOf makes a tree that holds another under each of the names.
func folderOf(t *testing.T, m *Mirror, tree string, names ...string) string {
	sum, err := hex.DecodeString(tree)
	must(t, err)
	var rows strings.Builder
	for _, name := range names {
		fmt.Fprintf(&rows, "40000 %s\x00%s", name, sum)
	}
	return rawObject(t, m, "tree", rows.String())
}

func TestHostileTreesAreBounded(t *testing.T) {
	p := newProject(t)
	blob, err := p.WriteBlob(t.Context(), nil)
	must(t, err)
	nested := func(depth int) string {
		tree, err := p.Edit(t.Context(), EmptyTree, []Entry{{Path: strings.Repeat("d/", depth) + "f", Mode: modeFile, Blob: blob}})
		must(t, err)
		return tree
	}
	_, err = p.Changes(t.Context(), p.base, nested(maxDepth))
	must(t, err)
	trillionFolders := folderOf(t, p.Mirror, EmptyTree, strings.Repeat("n", 40_000))
	for range 12 {
		trillionFolders = folderOf(t, p.Mirror, trillionFolders, strings.Split("0123456789", "")...)
	}
	for tree, want := range map[string]error{
		nested(maxDepth + 1): errTooDeep,
		trillionFolders:      errTooLarge,
		folderOf(t, p.Mirror, EmptyTree, strings.Repeat("n", maxPath)): errTooLong,
	} {
		refused := func(what string, err error) {
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", what, err, want)
			}
		}
		_, err = p.Changes(t.Context(), p.base, tree)
		refused("Changes", err)
		_, err = p.Stat(t.Context(), tree, p.base)
		refused("Stat", err)
		_, err = p.View(t.Context(), tree)
		refused("View", err)
		_, err = p.Edit(t.Context(), tree, nil)
		refused("Edit", err)
	}
}

func TestATreeOverTheLimitsIsNotTaken(t *testing.T) {
	p := newProject(t)
	w := p.workspace()
	w.agent(fmt.Sprintf("mkdir -p %[1]s; touch %[1]sf", strings.Repeat("d/", maxDepth+1)))
	_, err := w.Take(t.Context(), p.base)
	equal(t, "too deep", errors.Is(err, errTooDeep), true)
}

func TestAFolderWithNoFileInItDoesNotCount(t *testing.T) {
	m := emptyMirror(t)
	view, err := m.View(t.Context(), folderOf(t, m, folderOf(t, m, EmptyTree, "inner"), "outer"))
	must(t, err)
	found, err := view.HasFolder("outer")
	must(t, err)
	equal(t, "found", found, false)
}

func TestNothingStaysOfARefusedPack(t *testing.T) {
	for _, files := range []int{1, maxUnpackedObjects} {
		p := newProject(t)
		tree := p.person(fmt.Sprintf(`for n in $(seq %d); do echo $n >$n; done
			printf '[submodule "../up"]\npath = x\nurl = ./x\n' >.gitmodules; git add .; git write-tree`, files))
		// The blob comes before its tree, so git can check it only at the very end.
		pack := p.person("git rev-list --objects " + tree + " | cut -c-40 | tac | git pack-objects -q --stdout; echo end")
		before := p.count("objects/*/*")
		err := p.Import(t.Context(), []byte(strings.TrimSuffix(pack, "end")))
		if !Refused(err) || !strings.Contains(err.Error(), "gitmodulesName") {
			t.Errorf("%d files: got %v", files, err)
		}
		equal(t, "files in the mirror", p.count("objects/*/*"), before)
	}
}

func TestAMalformedTreeIsRefusedHoweverSmall(t *testing.T) {
	p := newProject(t)
	sender := emptyMirror(t)
	blob, err := sender.WriteBlob(t.Context(), []byte("new"))
	must(t, err)
	sum, err := hex.DecodeString(blob)
	must(t, err)
	for name, rows := range map[string]string{
		"":                        "100644 a@",
		"out of order":            "100644 b@100644 a@",
		"a name twice":            "100644 a@120000 a@",
		"a folder that is a blob": "40000 a@",
		"a missing blob":          "100644 a\x00" + strings.Repeat("1", 20),
		"a slash":                 "100644 a/b@",
		"a linked .gitmodules":    "120000 .gitmodules@",
		"cut short":               "100644 a\x001",
	} {
		data := strings.ReplaceAll(rows, "@", "\x00"+string(sum))
		objects := rawObject(t, sender, "tree", data) + "\n" + blob + "\n"
		pack, err := sender.output(t.Context(), call{args: []string{"pack-objects", "--quiet", "--stdout"}, stdin: strings.NewReader(objects)})
		must(t, err)
		equal(t, "refused with "+name, Refused(p.Import(t.Context(), []byte(pack))), name != "")
	}
}

func TestOnlySmallObjectsAreUnpacked(t *testing.T) {
	for size, packs := range map[int]int{100: 0, 3 << 20: 1} {
		p := newProject(t)
		tree := p.person(fmt.Sprintf("head -c %d /dev/zero >a; git add a; git write-tree", size))
		pack := p.person("echo " + tree + " | git pack-objects -q --revs --stdout; echo end")
		before := p.count("objects/pack/*.pack")
		must(t, p.Import(t.Context(), []byte(strings.TrimSuffix(pack, "end"))))
		equal(t, "new packs", p.count("objects/pack/*.pack")-before, packs)
		equal(t, "changes", p.changed(p.base, tree), "a")
	}
}

func TestAnEditRefersToNothingThatIsMissing(t *testing.T) {
	p := newProject(t)
	for _, e := range []Entry{{"x", modeFile, strings.Repeat("1", 40)}, {"x", modeFile, "HEAD"}, {"x", modeFolder, EmptyTree}, {"x", "", EmptyTree}} {
		if tree, err := p.Edit(t.Context(), p.base, []Entry{e}); err == nil {
			t.Errorf("%v gave the tree %s", e, tree)
		}
	}
}

func FuzzCatFileAnswer(f *testing.F) {
	f.Add([]byte(EmptyTree + " blob 6\nsix by\n"))
	f.Add([]byte(EmptyTree + " tree -1\n"))
	f.Add([]byte("a name missing\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 4
		o, _, err := readAnswer(bufio.NewReader(bytes.NewReader(data)), withContents, limit)
		if err == nil && (len(o.data) != min(o.size, limit) || o.id != "" && !objectID.MatchString(o.id)) {
			t.Errorf("%q was read as %v", data, o)
		}
	})
}
