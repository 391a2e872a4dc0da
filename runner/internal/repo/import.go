package repo

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// packSignature begins a pack. The number of its objects follows, in four bytes.
const packSignature = "PACK\x00\x00\x00\x02"

// Like git fetch, Import stores a small pack as loose objects, because every git process opens
// every pack. Unpacking expands the deltas, and these limits keep the result under 100 MB.
const (
	maxUnpackedObjects = 48
	maxUnpackedBytes   = 1 << 20
	unpackedObjectSize = "GIT_ALLOC_LIMIT=2m"
)

// Import adds a pack's objects, and refuses malformed ones and paths such as .git.
// Nothing of a refused pack stays in the mirror.
func (m *Mirror) Import(ctx context.Context, pack []byte) error {
	count, ok := bytes.CutPrefix(pack, []byte(packSignature))
	if ok && len(count) >= 4 && binary.BigEndian.Uint32(count) <= maxUnpackedObjects && len(pack) <= maxUnpackedBytes {
		err := m.quarantine(ctx, call{args: []string{"unpack-objects", "--strict", "-q"}, env: []string{unpackedObjectSize}, stdin: bytes.NewReader(pack)})
		if !Refused(err) {
			return err
		}
	}
	return m.quarantine(ctx, call{args: []string{"index-pack", "--strict", "--stdin"}, stdin: bytes.NewReader(pack)})
}

// Restore is Import for a commit's pack that was stored, perhaps by another machine. That builds on the files of the commit's parents.
func (m *Mirror) Restore(ctx context.Context, commit string, pack []byte) error {
	err := m.Import(ctx, pack)
	if !Refused(err) {
		return err
	}
	var parents string
	if m.inQuarantine(func(env []string, _ string) (err error) {
		if err := m.run(ctx, call{args: []string{"index-pack", "--stdin"}, env: env, stdin: bytes.NewReader(pack)}); err != nil {
			return err
		}
		parents, err = m.output(ctx, call{args: []string{"rev-parse", commit + "^@"}, env: env})
		return err
	}) != nil {
		return err
	}
	if err := m.completeAll(ctx, strings.Fields(parents)...); err != nil {
		return err
	}
	return m.Import(ctx, pack)
}

// quarantine has git write objects to a temporary folder, and moves them in only if it succeeds.
// Git makes some of its checks, such as that of .gitmodules, after it has written.
func (m *Mirror) quarantine(ctx context.Context, c call) error {
	return m.inQuarantine(func(env []string, incoming string) error {
		c.env = append(c.env, env...)
		if err := m.run(ctx, c); err != nil {
			return err
		}
		if err := moveObjects(incoming, filepath.Dir(incoming)); err != nil {
			return m.diskFault("importing a pack", err)
		}
		return nil
	})
}

// inQuarantine calls use with a temporary folder for objects, and the variables that have git write there.
func (m *Mirror) inQuarantine(use func(env []string, incoming string) error) error {
	objects, err := filepath.Abs(filepath.Join(m.dir, "objects"))
	if err != nil {
		return err
	}
	incoming, err := os.MkdirTemp(objects, "tmp_incoming_")
	if err != nil {
		return m.diskFault("importing a pack", err)
	}
	defer os.RemoveAll(incoming)
	quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(objects) + `"` // unquoted, a colon would end the path
	return use([]string{"GIT_OBJECT_DIRECTORY=" + incoming, "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + quoted}, incoming)
}

// moveObjects moves commits and a pack's index last, so that after a crash Has is
// never true of a commit whose files are missing.
func moveObjects(from, to string) error {
	var first, last []string
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
		case filepath.Ext(path) == ".idx" || filepath.Ext(path) == "" && isLooseCommit(path):
			last = append(last, path)
		default:
			first = append(first, path)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, path := range append(first, last...) {
		target := to + strings.TrimPrefix(path, from)
		if err := moveObject(path, target); err != nil {
			return err
		}
	}
	return nil
}

// moveObject makes the target's folder if it is missing. It tries more than once,
// because a git that runs at the same time may remove a folder that is empty.
func moveObject(path, target string) error {
	err := syscall.Rename(path, target)
	for tries := 0; tries < 3 && errors.Is(err, fs.ErrNotExist); tries++ {
		err = os.Mkdir(filepath.Dir(target), 0o700)
		if err == nil || errors.Is(err, fs.ErrExist) {
			err = syscall.Rename(path, target)
		}
	}
	return err
}

func isLooseCommit(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len("commit"))
	if inflated, err := zlib.NewReader(file); err == nil {
		_, _ = io.ReadFull(inflated, start)
	}
	return string(start) == "commit"
}
