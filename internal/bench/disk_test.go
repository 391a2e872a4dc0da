//go:build bench && linux

package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

const deletedBlobs, blobSize = 287, 1_000_000

// withDeletedBlobs commits random files to a checkout, and then deletes them.
func withDeletedBlobs(t *testing.T, checkout string) string {
	t.Helper()
	stream, sink := io.Pipe()
	go func() {
		const commit = "commit refs/heads/main\ncommitter Bench <bench@example.com> now\ndata 4\nData\n"
		fmt.Fprint(sink, commit, "from refs/heads/main^0\n")
		for n := range deletedBlobs {
			fmt.Fprintf(sink, "M 644 inline old/%d\ndata %d\n", n, blobSize)
			_, _ = io.CopyN(sink, rand.Reader, blobSize) // git fails if this does
			fmt.Fprint(sink, "\n", commit)
		}
		fmt.Fprint(sink, "D old\n")
		sink.Close()
	}()
	load := shell(t, checkout, "git -c core.compression=0 fast-import --quiet --date-format=now")
	load.Stdin = stream
	output(t, load)
	return checkout
}

// megabytes is the size of what the server keeps for repositories, which is all but its database.
func (s *server) megabytes() float64 {
	return number(s.t, output(s.t, shell(s.t, s.dir, "du -sB1 --exclude=postgres . 2>/dev/null || true")), `^(\d+)`) / 1e6
}

// benchHistory changes the setup before each loop, so that each makes a snapshot.
func benchHistory(t *testing.T) {
	const snapshots, servers = 3, 3
	measure := func(checkout string) (first, later time.Duration, disk float64) {
		var firsts, laters []time.Duration
		for range servers {
			s := newServer(t, stamping, noRateLimits)
			repo := s.addClone("project", checkout)
			for n := range snapshots {
				_, err := repo.As(hub.Maintainer).Push("main", "Change the setup", map[string]string{configPath: fmt.Sprintf("setup: [echo %d]\n", n) + checked})
				must(t, err)
				labelled := s.finish(repo, 1)
				if n == 0 {
					firsts = append(firsts, s.lastStamp(repo).Sub(labelled))
				} else {
					laters = append(laters, s.lastStamp(repo).Sub(labelled))
				}
			}
			disk = s.megabytes()
		}
		return median(firsts), median(laters), disk
	}
	bareFirst, bareLater, _ := measure(newCheckout(t, sources(10, 1)))
	first, later, disk := measure(withDeletedBlobs(t, newCheckout(t, sources(10, 1))))
	const history = deletedBlobs * blobSize / 1e6
	report(row{
		what: "disk, for a tiny tree with 287 MB of deleted blobs, after 3 snapshots", ours: fmt.Sprintf("%.1f MB", disk),
		beside: fmt.Sprint("the history: ", history, " MB"), target: "the history once at most", holds: disk <= history,
	})
	compare("label to the first agent there", first, "with no history", bareFirst, 2)
	compare("the same, for each new snapshot", later, "with no history", bareLater, 2)
}

// benchToolchain needs micromamba, and conda-forge.
func benchToolchain(t *testing.T) {
	s := newServer(t, stamping, noRateLimits)
	use := func(name string) (time.Duration, float64) {
		files := sources(10, 1)
		maps.Copy(files, map[string]string{configPath: "tools: {node: 22}\n" + strings.Replace(checked, "grep -q TASK work.txt", "node --version | grep v22", 1)})
		repo := s.addClone(name, newCheckout(t, files))
		before := s.megabytes()
		labelled := s.finish(repo, 1)
		s.awaitNoRequests()
		return s.lastStamp(repo).Sub(labelled), s.megabytes() - before
	}
	firstTime, firstDisk := use("first")
	secondTime, secondDisk := use("second")
	report(row{
		what: "a second repository that needs Node.js 22: time to its agent, and disk", ours: fmt.Sprintf("%s, %.1f MB", formatDuration(secondTime), secondDisk),
		beside: fmt.Sprintf("the first: %s, %.0f MB", formatDuration(firstTime), firstDisk), target: "no download, and no second copy",
		holds: secondDisk < firstDisk/100 && secondTime < firstTime/5,
	})
}
