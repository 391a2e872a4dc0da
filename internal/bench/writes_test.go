//go:build bench && linux

package bench

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

// slowPlanner plans as many tasks as the issue has steps. Every role takes too long for two edits of the status to be merged.
const slowPlanner = `sleep 2.2; case $RALPH_ROLE in
	plan) { printf '['; grep -o 'Take step [0-9]*' .agent/REQUEST.md | sed 's/.*/{"title": "&"}/' | paste -sd,; printf ']'; } >.agent/tasks.json;;
	review) printf 'Take the steps\n\nAll are taken.\n' >.agent/pull-request.md; echo "<promise>COMPLETE</promise>";;
	*) ` + stamping + `;;
	esac`

// benchWrites counts what GitHub's limits on an installation count: every request to the API that is no read and mints no token.
func benchWrites(t *testing.T) {
	t.Run("count", func(t *testing.T) {
		const tasks, hourlyLimit = 6, 500
		s := newServer(t, slowPlanner, noRateLimits)
		files := sources(10, 1)
		files[configPath] = strings.Replace(checked, "review: false", "review: true", 1)
		repo := s.addRepo(files)
		loop := func(tasks int) func() {
			return func() {
				number, _ := s.label(repo, strings.ReplaceAll(checklist(tasks), "- [ ] ", "Please: "))
				s.awaitReady(repo, number)
			}
		}
		one, reads := s.countRequests(repo, loop(1))
		merge, _ := s.countRequests(repo, func() { must(t, repo.As(hub.Maintainer).Merge(repo.Pulls()[0].Number)) })
		several, _ := s.countRequests(repo, loop(tasks))
		further := float64(several-one) / (tasks - 1)
		report(row{what: "GitHub's writes for a one-task loop", ours: fmt.Sprint(one), beside: fmt.Sprint("its reads: ", reads), target: "8 at most", holds: one <= 8})
		report(row{what: "GitHub's writes for each further task", ours: fmt.Sprintf("%g", further), target: "2 at most", holds: further <= 2})
		report(row{
			what: "one-task loops an hour that GitHub allows an installation", ours: fmt.Sprint(hourlyLimit / one),
			beside: fmt.Sprintf("with the %d writes of each merge: %d", merge, hourlyLimit/(one+merge)),
		})
	})
	t.Run("burst", func(t *testing.T) {
		const loops, window = 30, 70 * time.Second
		s := newServer(t, instant)
		s.hub.EnforceLimits(1)
		repo := s.addRepo(sources(10, 1))
		began := time.Now()
		var issues []int
		for range loops {
			number, _ := s.label(repo, checklist(1))
			issues = append(issues, number)
		}
		time.Sleep(window - time.Since(began))
		done := slices.DeleteFunc(repo.Pulls(), func(p hub.Pull) bool { return p.Draft })
		for _, number := range issues {
			s.awaitReady(repo, number)
		}
		report(row{
			what: "pull requests that are ready 70 s after 30 labels, within GitHub's limits", ours: fmt.Sprint(len(done)),
			beside: fmt.Sprintf("all statuses say so after %.0f s, with %d refusals", time.Since(began).Seconds(), s.hub.LimitRefusals()),
		})
	})
}

var identifier = regexp.MustCompile(`/[0-9a-f]*\d[0-9a-f]*\b`)

// countRequests also prints the writes by route.
func (s *server) countRequests(repo *hub.Repo, work func()) (writes, reads int) {
	s.awaitNoRequests()
	before := len(s.hub.Requests())
	work()
	s.awaitNoRequests()
	byRoute := map[string]int{}
	for _, r := range s.hub.Requests()[before:] {
		switch {
		case r.Token == repo.As(hub.Maintainer).Token || strings.Contains(r.Path, ".git/") || strings.HasSuffix(r.Path, "/access_tokens"):
		case r.Method == http.MethodGet:
			reads++
		default:
			writes++
			byRoute[r.Method+" "+identifier.ReplaceAllString(r.Path, "/N")]++
		}
	}
	for _, route := range slices.Sorted(maps.Keys(byRoute)) {
		fmt.Fprintf(os.Stderr, "%5d %s\n", byRoute[route], route)
	}
	return writes, reads
}

// awaitNoRequests returns once the stand-in GitHub has had no request for a while.
func (s *server) awaitNoRequests() {
	for {
		select {
		case <-s.hub.Changed():
		case <-time.After(2500 * time.Millisecond):
			return
		}
	}
}
