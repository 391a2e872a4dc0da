package repo

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/origin"
)

func TestPushIsCompareAndSwap(t *testing.T) {
	const branch = "feat/機能#12"
	for name, c := range map[string]struct{ person, refusal string }{
		"untouched": {"true", ""},
		"moved":     {"git checkout -q $b; git commit -q --allow-empty -m mine; git checkout -q main", "stale info"},
		"rewound":   {"git branch -f $b main", "stale info"},
		"deleted":   {"git branch -qD $b", "stale info"},
		"rule": {
			`mkdir -p .git/hooks; printf '#!/bin/sh\necho must be signed\nexit 1\n' >.git/hooks/pre-receive; chmod +x .git/hooks/pre-receive`,
			"must be signed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			first := p.commit(p.base+"^{tree}", p.base)
			second := p.commit(p.base+"^{tree}", first)
			for range 2 { // as after a crash between the push and its record
				must(t, p.At(p.remote).Push(t.Context(), branch, "", first))
			}
			const where = "git for-each-ref --format='%(objectname)' refs/heads/feat"
			before := p.person("b='" + branch + "'; " + c.person + "; " + where)
			err := p.At(p.remote).Push(t.Context(), branch, first, second)
			if c.refusal == "" {
				must(t, err)
				must(t, p.At(p.remote).Push(t.Context(), branch, first, second))
				fetched, err := p.At(p.remote).Fetch(t.Context(), "refs/heads/"+branch)
				must(t, err)
				equal(t, "branch", fetched, second)
				return
			}
			var refusal *Refusal
			if !errors.As(err, &refusal) || !strings.Contains(refusal.Output, c.refusal) {
				t.Fatalf("got %v, want a refusal with %q", err, c.refusal)
			}
			equal(t, "moved", refusal.Moved, name != "rule")
			equal(t, "branch", p.person(where), before)
		})
	}
}

func TestAMissingBranchIsNamed(t *testing.T) {
	p := newProject(t)
	_, err := p.At(p.remote).Fetch(t.Context(), "refs/heads/absent")
	equal(t, "ErrNoBranch", errors.Is(err, ErrNoBranch), true)
}

func TestTheTokenIsInNoArgumentOrFile(t *testing.T) {
	const token = "dummy-token-for-this-test"
	p := newProject(t)
	git, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + p.remote.URL, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ralphbot",
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()

	// This git has the real one trace its own and its children's arguments into the mirror.
	bin := t.TempDir()
	trace := filepath.Join(p.dir, "trace")
	wrapper := "#!/bin/sh\necho \"$@\" >>'" + trace + "'\nGIT_TRACE='" + trace + "' exec '" + git + "' \"$@\"\n"
	must(t, os.WriteFile(filepath.Join(bin, "git"), []byte(wrapper), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))

	remote := origin.Remote{URL: server.URL + "/.git", Token: token}
	must(t, p.At(remote).Push(t.Context(), "ralph/1", "", p.commit(p.base+"^{tree}", p.base)))
	_, err = p.At(remote).Fetch(t.Context(), "refs/heads/ralph/1")
	must(t, err)
	_, err = p.At(origin.Remote{URL: remote.URL}).Fetch(t.Context(), "refs/heads/main")
	equal(t, "refused without the token", err != nil, true)

	traced, err := os.ReadFile(trace)
	must(t, err)
	equal(t, "the HTTP helper was traced", bytes.Contains(traced, []byte("remote-http")), true)
	must(t, filepath.WalkDir(p.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		for _, secret := range []string{token, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))} {
			equal(t, path+" holds the token", bytes.Contains(data, []byte(secret)), false)
		}
		return err
	}))
}
