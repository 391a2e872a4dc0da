package repo

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox/bubblewrap"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == sandbox.GuestArg {
		os.Exit(sandbox.GuestMain())
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// project is a person's repository with one commit on main, and a mirror of it.
type project struct {
	*Mirror
	t      *testing.T
	remote origin.Remote
	base   string
}

func newProject(t *testing.T) project {
	t.Helper()
	p := project{t: t, remote: origin.Remote{URL: t.TempDir()}}
	p.person("git init -q -b main; echo one >a; echo two >b; echo '*.log' >.gitignore; git add .; git commit -qm base")
	var err error
	p.Mirror, err = OpenMirror(t.Context(), filepath.Join(t.TempDir(), "mirror.git"), func(context.Context) (origin.Remote, error) { return p.remote, nil })
	must(t, err)
	p.base, err = p.At(p.remote).Fetch(t.Context(), "refs/heads/main")
	must(t, err)
	return p
}

// person runs a script in the person's repository.
func (p project) person(script string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), "sh", "-ec", script)
	cmd.Stderr = p.t.Output()
	cmd.Dir = p.remote.URL
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "EMAIL=maintainer@example.com",
		"GIT_AUTHOR_NAME=maintainer", "GIT_COMMITTER_NAME=maintainer",
	}
	out, err := cmd.Output()
	must(p.t, err)
	return strings.TrimSpace(string(out))
}

func (p project) commit(tree, parent string) string {
	p.t.Helper()
	id, err := p.Commit(p.t.Context(), tree, "Work", origin.Author{Name: "ralphbot", Email: "ralphbot@example.com"}, parent)
	must(p.t, err)
	return id
}

// changed lists what differs, with "+" before a new path and "-" before a removed one.
func (p project) changed(from, to string) string {
	p.t.Helper()
	changes, err := p.Changes(p.t.Context(), from, to)
	must(p.t, err)
	var paths []string
	for _, c := range changes {
		switch {
		case c.Old.Blob == "":
			paths = append(paths, "+"+c.Path())
		case c.New.Blob == "":
			paths = append(paths, "-"+c.Path())
		default:
			paths = append(paths, c.Path())
		}
	}
	return strings.Join(paths, " ")
}

// workspace is a sandbox with the project's base checked out.
type workspace struct {
	Checkout
	t *testing.T
}

func (p project) workspace() workspace {
	t := p.t
	t.Helper()
	backend, err := bubblewrap.Open(t.Context(), bubblewrap.Options{Dir: t.TempDir()})
	must(t, err)
	box, err := backend.Start(t.Context(), sandbox.Spec{})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	d := workspace{Checkout{Mirror: p.Mirror, Box: box}, t}
	must(t, d.Create(t.Context(), p.base, Names{}))
	return d
}

func (d workspace) agent(script string) string {
	d.t.Helper()
	var out strings.Builder
	exit, err := d.Box.Run(d.t.Context(), sandbox.Command{Args: []string{"sh", "-ec", script}, Stdout: &out, Stderr: d.t.Output()})
	if err != nil || exit != 0 {
		d.t.Fatalf("%s: exit %d, error %v", script, exit, err)
	}
	return strings.TrimSpace(out.String())
}

func (d workspace) take(head string) string {
	d.t.Helper()
	tree, err := d.Take(d.t.Context(), head)
	must(d.t, err)
	return tree
}

// leftOut lists what the last take left out, in order.
func (d workspace) leftOut() string {
	d.t.Helper()
	omissions, err := d.LeftOut(d.t.Context())
	must(d.t, err)
	var all []string
	for _, o := range omissions {
		all = append(all, string(o.Reason)+" "+o.Path)
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}
