// Package repo moves git objects between a remote, the host and sandboxes.
//
// A [Mirror] is a bare repository on the host. A [Checkout] is the working tree in
// a sandbox. Only packs pass between them. The host handles objects and never the
// agent's files, so no hook, config file or symlink that an agent wrote meets a
// host process.
//
// Git does all the work, and this package keeps these things true around it:
//
//   - A pack from a sandbox is limited in size, and enters the mirror only after
//     git's strict checks have passed in a quarantine (import.go).
//   - A tree is measured before it is listed, compared or edited, and is refused
//     if it is too large or too deep (tree.go).
//   - A git that was killed, or a full disk, is the host's fault. It is never
//     reported as a fault in the agent's work (git.go).
//   - Old blobs stay at the remote until something needs them (partial.go).
//   - A push moves a branch only from where it was expected (remote.go).
//   - The number of processes does not grow with the number of files (catfile.go).
package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/dirlock"
)

// Mirror is the host's copy of one repository's objects. Goroutines, loops and processes may share it.
type Mirror struct {
	dir    string
	origin Origin
	// lock keeps Tidy from removing the mirror. It is nil for one that is being made or tidied.
	lock *dirlock.Folder

	contents, headers catFile
	// withinLimits holds the ids of the trees that have passed checkLimits.
	withinLimits sync.Map
	// complete holds those whose blobs are all here.
	complete sync.Map
}

// An Origin gives access to the repository that has the blobs which a mirror lacks.
type Origin func(context.Context) (origin.Remote, error)

var errGone = errors.New("the mirror was removed from the runner's disk")

// OpenMirror opens the mirror in dir, and creates it if it is missing. It is in use until Close.
func OpenMirror(ctx context.Context, dir string, from Origin) (*Mirror, error) {
	for {
		lock, err := dirlock.Share(ctx, dir)
		if err == nil {
			lock.Touch()
			return &Mirror{dir: dir, origin: from, lock: lock}, nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = createMirror(ctx, dir)
		}
		if err != nil {
			return nil, fmt.Errorf("opening a mirror: %w", err)
		}
	}
}

// createMirror builds a mirror under another name and renames it, so that nobody sees half of one.
func createMirror(ctx context.Context, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft, err := dirlock.Claim(ctx, tempName(dir))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Remove() }() // if that fails, Tidy removes it
	if _, err := (&Mirror{dir: draft.Path}).git(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	if err := os.Rename(draft.Path, dir); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

// Gone reports whether someone has removed the mirror since it was opened.
func (m *Mirror) Gone() bool { return m.lock != nil && !m.lock.InPlace() }

// Close ends this use of the mirror.
func (m *Mirror) Close() {
	m.contents.close()
	m.headers.close()
	m.lock.Touch()
	m.lock.Unlock()
}
