package repo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/dirlock"
	"github.com/ralphbot/ralphbot/runner/internal/space"
)

const (
	// maxPacks is how many a mirror may have before they are combined. Each large change adds one.
	maxPacks = 20
	// maxLoose is the same for loose objects, of which each task adds about ten.
	maxLoose = 2000
	// abandonedAge is the age at which a temporary file is taken to be left by a crash, even in a mirror that is in use.
	abandonedAge = 24 * time.Hour
)

// tempFiles matches what git and this package remove themselves, unless they are killed.
var tempFiles = []string{
	"index-*", "lfs/draft-*", "*.lock", "refs/fetching/*", "refs/kept/*.lock",
	"objects/*.lock", "objects/tmp_*", "objects/??/tmp_*", "objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep",
}

// tempName names a temporary folder beside a mirror. Tidy removes it unless it is locked.
func tempName(mirror string) string { return filepath.Join(filepath.Dir(mirror), "aside-"+rand.Text()) }

// Tidy removes the mirrors in dir that are damaged, or unused for that long. From the
// others it clears what crashes left, and keeps their packs few.
func Tidy(ctx context.Context, dir string, unusedFor time.Duration) error {
	entries, problems := os.ReadDir(dir)
	if errors.Is(problems, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if err := tidy(ctx, filepath.Join(dir, entry.Name()), unusedFor); err != nil && !errors.Is(err, fs.ErrNotExist) {
			problems = errors.Join(problems, fmt.Errorf("tidying the mirror %s: %w", entry.Name(), err))
		}
	}
	return problems
}

func tidy(ctx context.Context, dir string, unusedFor time.Duration) error {
	u := upkeep{&Mirror{dir: dir}}
	isMirror := strings.HasSuffix(dir, ".git")
	unused, err := dirlock.Unused(dir)
	switch {
	case err != nil || unused == nil && !isMirror:
		return err
	case !isMirror:
		return unused.Remove()
	case unused == nil:
		return errors.Join(u.removeTempFiles(abandonedAge), u.repack(ctx))
	}
	info, err := unused.File.Stat()
	if err == nil && (time.Since(info.ModTime()) >= unusedFor || u.damaged()) {
		// Renamed first, so that a crash leaves no half of a mirror.
		unused.Path = tempName(dir)
		return errors.Join(os.Rename(dir, unused.Path), unused.Remove())
	}
	err = errors.Join(err, u.removeTempFiles(0), u.dropPackedFetches(ctx))
	unused.Unlock()
	if err != nil {
		return err
	}
	// The time is put back, so that tidying does not count as a use of the mirror.
	return errors.Join(u.repack(ctx), os.Chtimes(dir, time.Time{}, info.ModTime()))
}

// upkeep is the work that Tidy does inside one mirror.
type upkeep struct{ mirror *Mirror }

func (u upkeep) looseFiles() []string {
	names, _ := fs.Glob(os.DirFS(u.mirror.dir), "objects/??/[0-9a-f]*") // the pattern is a constant
	return names
}

// damaged reports whether a loss of power has left an object empty. Git does
// not wait for the disk after it writes a loose object. A damaged mirror is removed and made again.
func (u upkeep) damaged() bool {
	return slices.ContainsFunc(u.looseFiles(), func(name string) bool {
		info, err := os.Lstat(filepath.Join(u.mirror.dir, name))
		return err == nil && info.Size() == 0
	})
}

// removeTempFiles removes the temporary files of at least that age.
func (u upkeep) removeTempFiles(age time.Duration) (problems error) {
	for _, pattern := range tempFiles {
		names, _ := fs.Glob(os.DirFS(u.mirror.dir), pattern) // the patterns are constants
		for _, name := range names {
			path := filepath.Join(u.mirror.dir, name)
			if info, err := os.Lstat(path); err == nil && time.Since(info.ModTime()) >= age {
				problems = errors.Join(problems, os.RemoveAll(path))
			}
		}
	}
	return problems
}

// dropPackedFetches deletes the refs that crashed fetches left and that git has since packed.
// Unlike a file, a packed ref does not say how old it is.
func (u upkeep) dropPackedFetches(ctx context.Context) error {
	if packed, _ := os.ReadFile(filepath.Join(u.mirror.dir, "packed-refs")); !strings.Contains(string(packed), " refs/fetching/") {
		return nil
	}
	deletions, err := u.mirror.output(ctx, call{args: []string{"for-each-ref", "--format=delete %(refname)", "refs/fetching"}})
	if err != nil {
		return err
	}
	return u.mirror.run(ctx, call{args: []string{"update-ref", "--stdin"}, stdin: strings.NewReader(deletions)})
}

// repack combines small packs and loose objects. It drops no object, since no ref holds the commits of a running loop.
func (u upkeep) repack(ctx context.Context) error {
	packs, _ := fs.Glob(os.DirFS(u.mirror.dir), "objects/pack/*.pack")
	if len(packs) <= maxPacks && len(u.looseFiles()) <= maxLoose || space.Of(u.mirror.dir).Cramped() != nil {
		return nil
	}
	held, err := dirlock.Share(ctx, u.mirror.dir)
	if err != nil {
		return err
	}
	defer held.Unlock()
	return u.mirror.run(ctx, call{args: []string{"repack", "--quiet", "-d", "-n", "--geometric=2", "--no-write-bitmap-index"}})
}
