package repo

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
)

// Pack returns the objects that the wanted commits need beyond those of have.
// A wanted name that begins with "^" is left out in the same way as have.
func (m *Mirror) Pack(ctx context.Context, have string, want ...string) ([]byte, error) {
	if err := m.completeAll(ctx, want[0]); err != nil {
		return nil, err
	}
	var pack bytes.Buffer
	err := m.writePack(ctx, &pack, slices.Concat(want, []string{"^" + have}))
	return pack.Bytes(), err
}

func (m *Mirror) writePack(ctx context.Context, w io.Writer, revisions []string) error {
	return m.run(ctx, call{
		args:   []string{"pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"},
		stdin:  strings.NewReader(strings.Join(revisions, "\n") + "\n"),
		stdout: w,
	})
}
