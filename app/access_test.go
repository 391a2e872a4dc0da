package app_test

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/ralphbot/ralphbot/internal/standin/hub"
	"github.com/ralphbot/ralphbot/queue"
)

// routes lists every route as "METHOD /pattern". The dashboard's mux cannot be walked, so its source is read.
func (s *site) routes() []string {
	s.Helper()
	found := map[string]bool{}
	s.must(chi.Walk(s.server.Config.Handler.(chi.Routes), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		found[method+" "+route] = true
		return nil
	}))
	source, err := os.ReadFile("internal/dashboard/dashboard.go")
	s.must(err)
	for _, match := range regexp.MustCompile(`mux\.Handle(?:Func)?\("([^"]+)"`).FindAllStringSubmatch(string(source), -1) {
		found[strings.TrimSuffix(match[1], "{$}")] = true
	}
	if !found["GET /loops/{id}"] || !found["GET /api/v1/loops"] {
		s.Fatalf("routes are missing from %v", found)
	}
	return slices.Sorted(maps.Keys(found))
}

// A new route fails this test until it guards what it shows, or is named here as showing nothing.
func TestNoRouteShowsALoopToThoseWithoutAccess(t *testing.T) {
	showsNothing := regexp.MustCompile(`^/(healthz|readyz|metrics|webhook|setup|setup/\*|static/\*|favicon.ico|login|logout|auth/\w+)$`)
	operators := regexp.MustCompile(`^POST /api/|/admission$`)
	private := regexp.MustCompile(privateTitle + `|acme/hush`)

	s := newSite(t)
	lease := s.lease()
	_, err := lease.Record(t.Context(), map[string][]byte{
		"transcripts/0001-build.log": []byte(privateTitle), "logs/test.log": []byte(privateTitle),
		"diffs/0001.diff":      []byte("diff --git a/a b/a\n"),
		"screenshots/home.png": []byte("\x89PNG\r\n\x1a\n" + privateTitle),
	})
	s.must(err)
	feed := queue.NewFeeds().Open(lease)
	say(feed, privateTitle)
	feed.Close()
	pathOf := func(pattern, id string) string {
		return strings.NewReplacer("{id}", id, "/loops/*", "/loops/"+id, "/repositories/*", "/repositories/acme/hush", "{owner}/{name}", "acme/hush", "/*", "/x",
			"diffs/{name}", "diffs/0001.diff", "transcripts/{name}", "transcripts/0001-build.log", "logs/{name}", "logs/test.log", "screenshots/{name}", "screenshots/home.png").Replace(pattern)
	}

	reader := s.signedIn(hub.Maintainer)
	stranger := s.signedIn(neighbour)
	for _, route := range s.routes() {
		method, pattern, _ := strings.Cut(route, " ")
		path := pathOf(pattern, s.id)
		nobody := s.visitor().do(method, path, nil)
		denied := stranger.do(method, path, nil)
		if private.MatchString(strings.ReplaceAll(nobody.body, path, "") + denied.body) { // the way on after signing in is no secret
			t.Errorf("%s shows the loop:\n%s\n%s", route, nobody.body, denied.body)
		}
		if pattern == "/logout" {
			stranger = s.signedIn(neighbour)
		}
		if showsNothing.MatchString(pattern) {
			continue
		}
		if nobody.status != http.StatusUnauthorized && nobody.url.Path != "/login" {
			t.Errorf("%s without signing in: got %d at %s", route, nobody.status, nobody.url)
		}
		if pattern == "/health" {
			if denied.url.Path != "/" || reader.get(path).url.Path != "/" {
				t.Errorf("%s is open to others than the operator", route)
			}
			continue
		}
		if denied.header.Get("Content-Security-Policy") == "" || denied.header.Get("Cache-Control") != "no-store" || denied.url.Path != path {
			t.Errorf("%s: ended on %s with %v", route, denied.url, denied.header)
		}
		if strings.Contains(path, s.id) {
			absent := stranger.do(method, pathOf(pattern, "nosuchloop"), nil)
			if denied.status != absent.status || denied.body != strings.ReplaceAll(absent.body, "nosuchloop", s.id) {
				t.Errorf("%s tells a hidden loop from none:\n%d %s\n%d %s", route, denied.status, denied.body, absent.status, absent.body)
			}
		}
		// The same request must show the loop to a reader, or the above proves nothing.
		switch {
		case operators.MatchString(route):
			s.expect(reader.do(method, path, nil), http.StatusForbidden, "only read")
		case strings.HasSuffix(pattern, "/live"):
			reader.listen().next("line", privateTitle)
		default:
			if got := reader.do(method, path, nil); got.status != http.StatusOK || !private.MatchString(got.body) {
				t.Errorf("%s shows a reader nothing: %d %s", route, got.status, got.body)
			}
		}
	}
	s.expect(stranger.get("/api/v1/loops?repo=acme/hush"), http.StatusOK, `"loops":[]`)
	s.expect(stranger.get("/api/v1/overview"), http.StatusOK, `"total":{"loops":0,`)
	s.expect(reader.get("/api/v1/overview?days=1"), http.StatusOK, `"total":{"loops":1,`)
}
