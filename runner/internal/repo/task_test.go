package repo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ralphbot/ralphbot/internal/origin"
)

// watchGit returns a function that tells which git commands were started since its last call.
func watchGit(t *testing.T) func() string {
	git, err := exec.LookPath("git")
	must(t, err)
	bin := t.TempDir()
	log := filepath.Join(bin, "log")
	wrapper := fmt.Sprintf("#!/bin/sh\n(while [ $1 = -c ]; do shift 2; done; echo $1 >>'%s')\nexec '%s' \"$@\"\n", log, git)
	must(t, os.WriteFile(filepath.Join(bin, "git"), []byte(wrapper), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return func() string {
		started, _ := os.ReadFile(log)
		must(t, os.RemoveAll(log))
		return string(started)
	}
}

// overHTTP serves the person's repository. A push is first shown to meddle, which may answer it.
func (p project) overHTTP(meddle func(backend http.Handler, w http.ResponseWriter, r *http.Request)) origin.Remote {
	git, err := exec.LookPath("git")
	must(p.t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + p.remote.URL, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ralphbot",
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "dummy" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasSuffix(r.URL.Path, "/git-receive-pack") && meddle != nil {
			meddle(backend, w, r)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	p.t.Cleanup(server.Close)
	return origin.Remote{URL: server.URL + "/.git", Token: "dummy"}
}

// plainOperator keeps this machine's own settings for git out of a test, and gives the file for others.
func plainOperator(t *testing.T) (config string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "ALL_PROXY", "all_proxy"} {
		t.Setenv(name, "")
	}
	return filepath.Join(home, ".gitconfig")
}

// task does on the host what a runner does for one task, but for the push.
func (p project) task(head, name string) string {
	ctx := p.t.Context()
	blob, err := p.WriteBlob(ctx, []byte(name+"\n"))
	must(p.t, err)
	tree, err := p.Edit(ctx, head, []Entry{{Path: "tasks/" + name, Mode: modeFile, Blob: blob}, {Path: "a", Mode: modeFile, Blob: blob}})
	must(p.t, err)
	commit := p.commit(tree, head)
	pack, err := p.Pack(ctx, head, commit, "^"+p.base)
	must(p.t, errors.Join(err, p.Import(ctx, pack)))
	equal(p.t, "changes", p.changed(head, commit), "a +tasks/"+name)
	_, err = p.Stat(ctx, p.base, commit)
	must(p.t, err)
	return commit
}

func TestMoreFilesStartNoMoreProcesses(t *testing.T) {
	started := watchGit(t)
	commandsFor := func(files int) string {
		p := newProject(t)
		p.person(fmt.Sprintf("for n in $(seq %d); do mkdir d$n; echo $n >d$n/f; done; git add .; git commit -qm more", files))
		head, err := p.At(p.remote).Fetch(t.Context(), "refs/heads/main")
		must(t, err)
		started()
		changes, err := p.Changes(t.Context(), p.base, head)
		must(t, err)
		equal(t, "changes", len(changes), files)
		for _, change := range changes {
			_, err = p.ReadBlob(t.Context(), change.New.Blob, maxRead)
			must(t, err)
			_, err = p.Sizes(t.Context(), []string{change.New.Blob})
			must(t, err)
		}
		commands := started()
		// On a slow machine, an idle git cat-file may have been replaced a few times.
		equal(t, "few readers", strings.Count(commands, "cat-file") < 10, true)
		return strings.Join(strings.Fields(strings.ReplaceAll(commands, "cat-file", "")), " ")
	}
	equal(t, "commands", commandsFor(30), commandsFor(1))
}

func TestAPushOverHTTPThatGoesWrongHalfway(t *testing.T) {
	for _, name := range []string{"the answer is lost", "a person comes first"} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			plainOperator(t)
			theirs := p.person("git branch work; git commit -q --allow-empty -m mine; git rev-parse HEAD")
			var pushes atomic.Int32
			remote := p.overHTTP(func(backend http.Handler, w http.ResponseWriter, r *http.Request) {
				if pushes.Add(1); name == "the answer is lost" {
					w = httptest.NewRecorder()
				} else {
					p.person("git branch -f work main")
				}
				backend.ServeHTTP(w, r)
			})
			ours := p.task(p.base, "ours")
			err := p.At(remote).Push(t.Context(), "work", p.base, ours)
			if name == "the answer is lost" {
				must(t, err)
				equal(t, "the branch", p.person("git rev-parse work"), ours)
			} else {
				refusal, _ := errors.AsType[*Refusal](err)
				equal(t, "refused as moved", refusal != nil && refusal.Moved, true)
				equal(t, "the branch", p.person("git rev-parse work"), theirs)
			}
			equal(t, "pushes", pushes.Load(), 1)
		})
	}
}

func TestTasksShareAMirrorWhileOthersGiveUp(t *testing.T) {
	p := newProject(t)
	other := p
	var err error
	other.Mirror, err = OpenMirror(t.Context(), p.dir, p.origin)
	must(t, err)
	defer other.Close()
	var tasks sync.WaitGroup
	for n, p := range []project{p, p, p, other} {
		tasks.Go(func() {
			head := p.base
			for step := range 5 {
				head = p.task(head, fmt.Sprint(n%2, step)) // two write the same objects
				ctx, giveUp := context.WithCancel(t.Context())
				go giveUp()
				if _, err := p.View(ctx, head); err != nil && !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			}
			stat, err := p.Stat(t.Context(), p.base, head)
			equal(t, "the total", fmt.Sprint(stat, err), "{6 6 1} <nil>")
		})
	}
	tasks.Wait()
	_, err = p.git(t.Context(), "fsck", "--strict")
	must(t, err)
}
