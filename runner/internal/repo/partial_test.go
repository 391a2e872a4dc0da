package repo

import (
	"context"
	"io"
	"path/filepath"
	"testing"

	"github.com/ralphbot/ralphbot/internal/origin"
)

// afresh returns the project as another machine sees it, once a person has changed it.
func (p project) afresh(script string) project {
	p.t.Helper()
	p.person(script)
	var err error
	p.Mirror, err = OpenMirror(p.t.Context(), filepath.Join(p.t.TempDir(), "other.git"), func(context.Context) (origin.Remote, error) { return p.remote, nil })
	must(p.t, err)
	p.base, err = p.At(p.remote).Fetch(p.t.Context(), "refs/heads/main")
	must(p.t, err)
	return p
}

func (p project) holds(name string) bool {
	p.t.Helper()
	found, err := p.lookUp(p.t.Context(), p.person("git rev-parse "+name))
	must(p.t, err)
	return found.id != ""
}

func TestAFirstPushFetchesNoOldBlobThoughTheBaseHasMoved(t *testing.T) {
	p := newProject(t).afresh("git rm -q a; git commit -qm remove; git tag start")
	work := p.commit(p.base+"^{tree}", p.base)
	p.person("git tag -d start; git commit -q --allow-empty -m later")
	must(t, p.At(p.remote).Push(t.Context(), "work", "", work))
	equal(t, "the deleted file is in the mirror", p.holds("work~2:a"), false)
}

func TestStoredWorkIsRestoredOnABaseWhoseFilesWereNeverFetched(t *testing.T) {
	first := newProject(t)
	box := first.workspace()
	box.agent("echo new >c")
	work := first.commit(box.take(first.base), first.base)
	pack, err := first.Pack(t.Context(), first.base, work)
	must(t, err)

	p := first.afresh("echo changed >a; git commit -qam change")
	equal(t, "the old base's file is in the mirror", p.holds("HEAD~:a"), false)
	must(t, p.Restore(t.Context(), work, pack))
	equal(t, "the work", p.changed(first.base, work), "+c")
}

func TestASandboxIsGivenOnlyBlobs(t *testing.T) {
	p := newProject(t)
	other := p.person("git checkout -qb other; echo secret >c; git add c; git commit -qm other; git rev-parse HEAD")
	for id, given := range map[string]bool{p.person("git rev-parse main:a"): true, other: false, p.person("git rev-parse other^{tree}"): false, "HEAD": false} {
		equal(t, "given "+id, History{p.Mirror}.WriteBlobs(t.Context(), io.Discard, []string{id}) == nil, given)
	}
}
