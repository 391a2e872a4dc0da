package repo

import (
	"errors"
	"strings"
	"testing"
)

func TestTheTreeIsTakenWhateverTheAgentDidWithGit(t *testing.T) {
	const edit = "echo new >a; rm b; echo x >'機能 c'; "
	for name, script := range map[string]string{
		"nothing":      edit + "echo noise >run.log",
		"commits":      edit + "git add -A; git commit -qm one; git commit -q --allow-empty -m two; git gc -q --prune=now",
		"branches":     "git checkout -q --orphan other; " + edit + "git commit -qam one; git branch -qD ralph",
		"stash":        "echo gone >stashed; git stash -qu; " + edit,
		"removed .git": edit + "rm -rf .git",
		"lock":         edit + "touch .git/index.lock",
		"index flags":  "git update-index --assume-unchanged a; " + edit,
		"hooks": edit + `mkdir -p .git/hooks; printf '#!/bin/sh\ntouch hooked\nexit 1\n' >.git/hooks/post-index-change
			chmod +x .git/hooks/*`,
		"config": edit + `echo '*' >~/ignore; git config --global core.excludesFile ~/ignore; echo '*' >.git/info/exclude
			git config core.worktree /tmp`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			d := p.workspace()
			d.agent(script)
			equal(t, "changes", p.changed(p.base, d.take(p.base)), "a -b +機能 c")
		})
	}
}

func TestLeftoversAndNotesStayOut(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent("mkdir deps empty; (cd deps; touch $(seq 100)); touch '[id].js' 'é #1'; echo rewritten >a")
	must(t, d.Settle(t.Context(), p.base))
	d.agent("mkdir .agent; touch .agent/LEARNING.md deps/y i.js empty/new")
	equal(t, "changes", p.changed(p.base, d.take(p.base)), "+empty/new +i.js")
	equal(t, "the agent's view", d.agent("git status --short; ls deps/1 deps/y"), "?? empty/\n?? i.js\ndeps/1\ndeps/y")
}

func TestAQuickEditNeverHasTheSecondOfTheSnapshotsFile(t *testing.T) {
	for _, setup := range []string{"true", "echo rewritten >a"} {
		p := newProject(t)
		d := p.workspace()
		d.agent(setup)
		must(t, d.Settle(t.Context(), p.base))
		equal(t, "after "+setup, d.agent(`was=$(stat -c %Y a); echo eno >a; [ $(stat -c %Y a) -gt $was ] && echo later`), "later")
	}
}

func TestUndoRestoresTrackedFiles(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent("echo formatted >a; rm b")
	paths, err := d.Undo(t.Context())
	must(t, err)
	equal(t, "paths", strings.Join(paths, " "), "a b")
	equal(t, "files", d.agent("cat a b"), "one\ntwo")
}

func TestUnfinishedWorkIsLaidOnAMovedHead(t *testing.T) {
	for name, c := range map[string]struct{ meanwhile, wantInA string }{
		"clean":    {"echo theirs >b", "mine"},
		"conflict": {"echo theirs >a", "theirs\n=======\nmine\n>>>>>>>"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			work := func(script string) string {
				d := p.workspace()
				d.agent(script)
				return p.commit(d.take(p.base), p.base)
			}
			unfinished := work("echo mine >a; touch new")
			head := work(c.meanwhile)
			d := p.workspace()
			must(t, d.MoveTo(t.Context(), p.base, head, unfinished))
			equal(t, "HEAD and status", d.agent("git rev-parse HEAD; git status --short"), head+"\n M a\n?? new")
			equal(t, "a holds "+c.wantInA, strings.Contains(d.agent("cat a"), c.wantInA), true)
			equal(t, "changes", p.changed(head, d.take(head)), "a +new")
		})
	}
}

func TestAPackWithAGitFolderIsRefused(t *testing.T) {
	for _, folder := range []string{".git", ".GIT", "git~1", ".."} {
		p := newProject(t)
		tree := p.person(`inner=$(printf '100644 blob %s\tconfig\n' $(git rev-parse HEAD:a) | git mktree)
			printf '040000 tree %s\t` + folder + `\n' $inner | git mktree`)
		pack := p.person("echo " + tree + " | git pack-objects -q --revs --stdout; echo end")
		err := p.Import(t.Context(), []byte(strings.TrimSuffix(pack, "end")))
		if err == nil || !strings.Contains(err.Error(), "hasDot") {
			t.Errorf("%s: got %v", folder, err)
		}
		_, err = p.git(t.Context(), "cat-file", "-e", tree)
		equal(t, "the mirror lacks the tree", err != nil, true)
	}
}

func TestATreeThatGitRefusesIsTheAgentsToMend(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent(`printf '[submodule "../up"]\npath = x\nurl = ./x\n' >.gitmodules`)
	if _, err := d.Take(t.Context(), p.base); !errors.As(err, new(*Unusable)) {
		t.Errorf("got %v, want Unusable", err)
	}
}

func TestAFileThatIsIgnoredLaterLeavesTheTree(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent("mkdir build; touch build/out")
	equal(t, "at a checkpoint", p.changed(p.base, d.take(p.base)), "+build/out")
	d.agent("echo /build/ >>.gitignore")
	equal(t, "at the end", p.changed(p.base, d.take(p.base)), ".gitignore")
}

func TestANestedRepositoryWithoutACommitIsTakenAsFiles(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent(`git init -q app; touch app/main; git init -q 'app/in "here"'; touch 'app/in "here"/deep'; git init -q void
		git init -q lib; cd lib; touch code; git add .; git -c user.name=a -c user.email=a@example.com commit -qm start`)
	equal(t, "changes", p.changed(p.base, d.take(p.base)), `+app/in "here"/deep +app/main +lib`) // lib is for the guards
}

func TestWorkBesideLeftoversIsTaken(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent(`mkdir data; touch data/test.db 'data/a "b" ' "$(printf 'c\nd')" lock`)
	must(t, d.Settle(t.Context(), p.base))
	must(t, d.Settle(t.Context(), p.base))
	d.agent("touch data/schema.sql; git add -f lock")
	tree := d.take(p.base)
	equal(t, "changes", p.changed(p.base, tree), "+data/schema.sql +lock")

	next := p.workspace()
	next.agent("touch lock")
	must(t, next.Settle(t.Context(), p.base))
	must(t, next.MoveTo(t.Context(), p.base, p.base, p.commit(tree, p.base)))
	equal(t, "in another sandbox", next.take(p.base), tree)
}

func TestLineEndingsThatWereCommittedAgainstTheAttributesAreNoChange(t *testing.T) {
	p := newProject(t)
	p.person(`printf 'x\r\n' >'old [1].txt'; printf 'x\r\ny\n' >mixed.bat; git add .
		printf '*.txt text\n*.bat eol=crlf\n' >.gitattributes; git add .gitattributes; git commit -qm attributes`)
	var err error
	p.base, err = p.At(p.remote).Fetch(t.Context(), "refs/heads/main")
	must(t, err)
	d := p.workspace()
	d.agent("touch -d 2001-01-01 *")
	rewritten, err := d.Undo(t.Context())
	must(t, err)
	equal(t, "rewritten", strings.Join(rewritten, " "), "")
	d.agent(`touch -d 2002-01-01 *; printf 'x\r\n' >new.txt; printf 'x\n' >plain.txt`)
	tree := d.take(p.base)
	equal(t, "changes", p.changed(p.base, tree), "+new.txt +plain.txt")
	view, err := p.View(t.Context(), tree)
	must(t, err)
	equal(t, "a new file follows the attributes", view.entries["new.txt"].Blob, view.entries["plain.txt"].Blob)
}

func TestLineEndingsOfANewerBaseAreNoChange(t *testing.T) {
	p := newProject(t)
	fetch := func(script string) string {
		p.person(script + "; git commit -qm more")
		tip, err := p.At(p.remote).Fetch(t.Context(), "refs/heads/main")
		must(t, err)
		return tip
	}
	const upload = `git update-index --add --cacheinfo 100644,$(printf 'x\r\n' | git hash-object -w --stdin),`
	p.base = fetch(upload + "old.txt; echo '*.txt text' >.gitattributes; git add .gitattributes")
	d := p.workspace()
	newer := fetch(upload + "new.txt")
	must(t, d.CatchUp(t.Context(), p.base, newer))
	d.agent("touch -d 2001-01-01 *")
	equal(t, "changes", p.changed(newer, d.take(newer)), "")
}

func TestAMoveGivesTheCommitWhateverWasCheckedOut(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent("echo new >a")
	next := p.commit(d.take(p.base), p.base)
	d.agent("echo stray >b")
	d.take(p.base)
	must(t, d.MoveTo(t.Context(), p.base, next, ""))
	equal(t, "files", d.agent("cat a b"), "new\ntwo")
}

func TestAChangeIsTakenOrNamedAsLeftOut(t *testing.T) {
	for name, c := range map[string]struct{ script, changes, leftOut string }{
		"nothing":             {"git status --short", "", ""},
		"staged by force":     {"touch new.log; git add -f new.log", "+new.log", ""},
		"committed by force":  {"touch new.log; git add -f new.log; git commit -qm log", "+new.log", ""},
		"staged and unstaged": {"touch new.log; git add -f new.log; git reset -q", "", "ignored new.log"},
		"staged and removed":  {"touch new.log; git add -f new.log; rm new.log", "", ""},
		"no longer tracked":   {"echo b >>.gitignore; git rm -q --cached b", ".gitignore -b", "ignored b"},
		"index built anew":    {"git rm -rq --cached .; git add .", "-kept.log", "ignored kept.log"},
		"index removed":       {"rm .git/index", "", ""},
		"repository anew":     {"rm -rf .git; git init -q; git add a b", "", ""},
		"in .agent":           {"cd .agent; echo more >rule; touch new staged; git add -f staged", ".agent/rule +.agent/staged", "ignored .agent/new"},
		"leftover":            {"touch -d tomorrow lock", "", "leftover lock"},
		"submodule":           {"touch sub/code", "", "submodule sub"},
		"stash":               {"echo new >a; git stash -q", "", "unmerged stash"},
		"another branch":      {"git switch -qc side; echo new >a; git commit -qam side; git switch -q ralph", "", "unmerged side"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.person(`mkdir .agent; touch .agent/rule kept.log; printf '[submodule "sub"]\npath = sub\nurl = ./sub\n' >.gitmodules; git add -f .
				git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm more`)
			var err error
			p.base, err = p.At(p.remote).Fetch(t.Context(), "refs/heads/main")
			must(t, err)
			d := p.workspace()
			d.agent("touch lock setup.log")
			must(t, d.Settle(t.Context(), p.base))
			d.agent(c.script)
			equal(t, "changes", p.changed(p.base, d.take(p.base)), c.changes)
			equal(t, "left out", d.leftOut(), c.leftOut)
		})
	}
}

func TestAnIgnoredFileThatWasStagedIsRestored(t *testing.T) {
	p := newProject(t)
	d := p.workspace()
	d.agent("touch new.log; git add -f new.log")
	next := p.workspace()
	must(t, next.MoveTo(t.Context(), p.base, p.base, p.commit(d.take(p.base), p.base)))
	equal(t, "changes", p.changed(p.base, next.take(p.base)), "+new.log")
}
