package repo

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/origin"
)

func (p project) count(pattern string) int {
	paths, err := filepath.Glob(filepath.Join(p.dir, pattern))
	must(p.t, err)
	return len(paths)
}

func TestTidySparesWhatIsInUse(t *testing.T) {
	p := newProject(t)
	mirrors := filepath.Dir(p.dir)
	old := time.Now().Add(-20 * 24 * time.Hour)
	_, err := p.git(t.Context(), "update-ref", "refs/fetching/packed", p.base)
	must(t, err)
	_, err = p.git(t.Context(), "pack-refs", "--all")
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(p.dir, "refs/fetching"), 0o700))
	must(t, os.Mkdir(tempName(p.dir), 0o700))
	for _, prefix := range []string{"index-", "refs/fetching/", "objects/pack/tmp_pack_"} {
		for _, name := range []string{"old", "new"} {
			must(t, os.WriteFile(filepath.Join(p.dir, prefix+name), []byte(p.base+"\n"), 0o600))
		}
		must(t, os.Chtimes(filepath.Join(p.dir, prefix+"old"), old, old))
	}
	left := func(name string) int { return p.count("*"+name) + p.count("*/*/*"+name) }

	must(t, Tidy(t.Context(), mirrors, 0))
	equal(t, "in use: old and new temporary files, and drafts", [3]int{left("old"), left("new"), p.count("../aside-*")}, [3]int{0, 3, 0})

	p.Close()
	must(t, os.Chtimes(p.dir, old, old))
	must(t, Tidy(t.Context(), mirrors, 21*24*time.Hour))
	refs, err := (&Mirror{dir: p.dir}).git(t.Context(), "for-each-ref", "refs/fetching")
	must(t, err)
	equal(t, "not in use: temporary files and refs", fmt.Sprint(left("new"), refs), "0")

	must(t, Tidy(t.Context(), mirrors, 14*24*time.Hour))
	entries, err := os.ReadDir(mirrors)
	must(t, err)
	equal(t, "mirrors after 14 days", len(entries), 0)
}

func TestTidyRollsUpPacksAndLosesNoCommit(t *testing.T) {
	p := newProject(t)
	user, err := OpenMirror(t.Context(), filepath.Join(t.TempDir(), "user.git"), nil)
	must(t, err)
	defer user.Close()
	_, err = user.At(p.remote).Fetch(t.Context(), "refs/heads/main")
	must(t, err)
	head := p.base
	for range maxPacks { // the fetch has made one
		next := p.commit(p.base+"^{tree}", head)
		pack, err := p.Pack(t.Context(), head, next)
		must(t, errors.Join(err, user.run(t.Context(), call{args: []string{"index-pack", "--stdin"}, stdin: bytes.NewReader(pack)})))
		head = next
	}
	p.Mirror = user
	equal(t, "packs before", p.count("objects/pack/*.pack"), maxPacks+1)
	must(t, Tidy(t.Context(), filepath.Dir(p.dir), 0))
	equal(t, "packs after", p.count("objects/pack/*.pack"), 1)
	whole, err := p.Contains(t.Context(), head, p.base)
	equal(t, "the commits that no ref holds are there", whole && err == nil, true)
}

func TestAVanishedMirrorRefusesNothing(t *testing.T) {
	p := newProject(t)
	equal(t, "a bad pack is refused", Refused(p.Import(t.Context(), []byte("no pack"))), true)
	must(t, os.RemoveAll(p.dir))
	err := p.Import(t.Context(), []byte("no pack"))
	equal(t, "the mirror is blamed", errors.Is(err, errGone) && !Refused(err), true)
}

func TestNothingIsWrittenIntoAMirrorThatWasMadeAnew(t *testing.T) {
	p := newProject(t)
	tree, err := p.Tree(t.Context(), p.base)
	must(t, err)
	must(t, os.RemoveAll(p.dir))
	must(t, createMirror(t.Context(), p.dir))
	_, err = p.Commit(t.Context(), tree, "Work", origin.Author{Name: "a", Email: "a@example.com"}, p.base)
	equal(t, "the mirror is blamed", errors.Is(err, errGone), true)
}

func TestTidyRollsUpLooseObjects(t *testing.T) {
	p := newProject(t)
	var blobs strings.Builder
	for n := range maxLoose {
		fmt.Fprintf(&blobs, "blob\ndata 4\n%04d\n", n)
	}
	must(t, p.run(t.Context(), call{args: []string{"-c", "fastimport.unpackLimit=1000000", "fast-import", "--quiet"}, stdin: strings.NewReader(blobs.String())}))
	last, err := p.WriteBlob(t.Context(), []byte("last"))
	must(t, err)
	equal(t, "too many loose objects", len(upkeep{p.Mirror}.looseFiles()) > maxLoose, true)
	must(t, Tidy(t.Context(), filepath.Dir(p.dir), 0))
	equal(t, "loose objects", len(upkeep{p.Mirror}.looseFiles()), 0)
	text, err := p.ReadBlob(t.Context(), last, 10)
	equal(t, "the last one", fmt.Sprint(text, err), "last<nil>")
}

func TestTidyRemovesAMirrorThatALossOfPowerTore(t *testing.T) {
	p := newProject(t)
	commit := p.commit(p.base+"^{tree}", p.base)
	p.Close()
	must(t, os.Truncate(filepath.Join(p.dir, "objects", commit[:2], commit[2:]), 0))
	must(t, Tidy(t.Context(), filepath.Dir(p.dir), time.Hour))
	equal(t, "mirrors", p.count("../*"), 0)
}
