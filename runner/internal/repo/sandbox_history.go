package repo

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
)

// History gives sandboxes their share of a mirror, which is a partial clone of it in turn.
type History struct{ Mirror *Mirror }

// WriteBlobs writes a pack of blobs for a sandbox that asks for them. It gives out no other kind of object, since
// a commit or a tree would lead to what the sandbox's own history does not hold.
func (h History) WriteBlobs(ctx context.Context, w io.Writer, ids []string) error {
	var missing []string
	for _, id := range ids {
		if !objectID.MatchString(id) {
			return fmt.Errorf("%.50q is no object's id", id)
		}
		if found, err := h.Mirror.lookUp(ctx, id); err != nil {
			return err
		} else if found.id == "" {
			missing = append(missing, id)
		}
	}
	if err := h.Mirror.fetchBlobs(ctx, missing); err != nil {
		return err
	}
	for _, id := range ids {
		if found, err := h.Mirror.lookUp(ctx, id); err != nil || found.kind != "blob" {
			return cmp.Or(err, fmt.Errorf("%s is not a file's contents", id))
		}
	}
	return h.packObjects(ctx, w, strings.NewReader(strings.Join(ids, "\n")+"\n"))
}

// write writes a pack for a sandbox: the commits and trees of the revisions, and the blobs that the
// commits in checkedOut have beyond the commit have, which may be empty.
func (h History) write(ctx context.Context, w io.Writer, revisions []string, have string, checkedOut ...string) error {
	var objects bytes.Buffer
	listed := strings.NewReader(strings.Join(revisions, "\n") + "\n")
	err := h.Mirror.run(ctx, call{args: []string{"rev-list", "--objects", "--filter=blob:none", "--missing=allow-any", "--stdin"}, stdin: listed, stdout: &objects})
	if err != nil {
		return err
	}
	for _, commit := range checkedOut {
		changes, err := h.Mirror.Changes(ctx, cmp.Or(have, EmptyTree), commit)
		if err != nil {
			return err
		}
		for _, c := range changes {
			if c.New.Blob != "" && !c.New.IsSubmodule() {
				objects.WriteString(c.New.Blob + "\n")
			}
		}
	}
	return h.packObjects(ctx, w, &objects)
}

func (h History) packObjects(ctx context.Context, w io.Writer, ids io.Reader) error {
	return h.Mirror.run(ctx, call{args: []string{"pack-objects", "--quiet", "--stdout", "--delta-base-offset"}, stdin: ids, stdout: w})
}
