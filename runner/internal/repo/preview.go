package repo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// maxComparedSize is that of the largest file whose lines are compared. Git takes a larger one for binary.
	maxComparedSize   = 1 << 20
	maxPreviewedFiles = 1000
)

// Preview returns the difference for a person to read, in about limit bytes, and only for the paths if there
// are any. No file takes more than half of that. A line that begins with a backslash says what is left out.
func (m *Mirror) Preview(ctx context.Context, from, to string, limit int, paths ...string) (string, error) {
	from, to, err := m.boundedTrees(ctx, from, to)
	if err != nil || from == to {
		return "", err
	}
	patch, sink := io.Pipe()
	defer patch.Close()
	go func() {
		sink.CloseWithError(m.run(ctx, call{
			args:     slices.Concat([]string{"diff-tree", "-r", "--patch", "--find-renames", "--ignore-submodules=none", from, to, "--"}, paths),
			settings: []string{"--literal-pathspecs", "-c", fmt.Sprint("core.bigFileThreshold=", maxComparedSize)},
			stdout:   sink,
		}))
	}()
	return shortenPatch(patch, limit)
}

func shortenPatch(patch io.Reader, limit int) (string, error) {
	var out strings.Builder
	var files, fileEnd, leftOut int
	endFile := func() {
		if leftOut > 0 {
			fmt.Fprintf(&out, "\\ Lines left out: %d\n", leftOut)
		}
		leftOut = 0
	}
	lines := bufio.NewScanner(patch)
	lines.Buffer(nil, 2*maxComparedSize)
	for lines.Scan() {
		line := lines.Text()
		if strings.HasPrefix(line, "diff --git ") {
			endFile()
			files++
			if files > maxPreviewedFiles || out.Len() > limit+limit/4 {
				return out.String() + "\\ More files are left out\n", nil
			}
			fileEnd = min(limit, out.Len()+limit/2)
		} else if leftOut > 0 || out.Len()+len(line) > fileEnd {
			leftOut++
			continue
		}
		out.WriteString(line + "\n")
	}
	endFile()
	return strings.ToValidUTF8(out.String(), "\uFFFD"), lines.Err()
}
