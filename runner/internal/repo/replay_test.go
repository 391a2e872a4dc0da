package repo

import (
	"strings"
	"testing"
)

func TestReplayPutsAChangeOnALaterCommit(t *testing.T) {
	for name, c := range map[string]struct{ first, second, changed, conflicts string }{
		"apart":            {"echo x >a", "echo y >b; echo z >c", "b +c", ""},
		"the same":         {"echo x >a", "echo x >a", "", ""},
		"one line":         {"echo x >a", "echo y >a; echo z >c", "a +c", "a"},
		"a renamed file":   {"git mv a moved", "echo more >>a", "moved", ""},
		"a removed file":   {"rm a", "echo y >a", "+a", "a"},
		"an odd file name": {"echo x >'機能 \"c\"'", "echo y >'機能 \"c\"'", `機能 "c"`, `機能 "c"`},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			work := func(script string) string {
				p.person("git checkout -q -B work main; " + script + "; git add -A; git commit -qm work")
				commit, err := p.At(p.remote).Fetch(t.Context(), "refs/heads/work")
				must(t, err)
				return commit
			}
			onto := work(c.first)
			tree, err := p.Tree(t.Context(), work(c.second))
			must(t, err)
			merged, conflicts, err := p.Replay(t.Context(), p.base, tree, onto)
			must(t, err)
			equal(t, "conflicts", strings.Join(conflicts, " "), c.conflicts)
			equal(t, "changes", p.changed(onto, merged), c.changed)
		})
	}
}
