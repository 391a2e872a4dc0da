package scenarios

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/local"
	"github.com/ralphbot/ralphbot/internal/loop"
)

func (w *world) check(want run, got local.Summary) {
	if string(got.Outcome) != want.Outcome || got.Iterations != want.Iterations {
		w.t.Errorf("%s (%s) after %d iterations, want %s after %d", got.Outcome, got.Reason, got.Iterations, want.Outcome, want.Iterations)
	}
	if commits := w.commits(); commits != want.Commits {
		w.t.Errorf("%d commits on the branch, want %d", commits, want.Commits)
	}
	var attempts []int
	for _, task := range w.loop().Tasks {
		attempts = append(attempts, task.Attempts)
	}
	if want.Attempts != nil && !slices.Equal(attempts, want.Attempts) {
		w.t.Errorf("attempts %v, want %v", attempts, want.Attempts)
	}
	if got.Outcome == local.Complete {
		w.accept()
	}
	if w.t.Failed() {
		return
	}
	w.search(want.Has, true)
	w.search(want.Lacks, false)
}

func (w *world) search(texts map[string][]string, wanted bool) {
	for place, parts := range texts {
		text := w.text(place)
		for _, part := range parts {
			if strings.Contains(text, part) != wanted {
				w.t.Errorf("%q in %s: %t, want %t. It ends:\n%s", part, place, !wanted, wanted, text[max(0, len(text)-2000):])
			}
		}
	}
}

func (w *world) hasBranch() bool { return git(w.t, w.repo, "branch", "--list", w.branch) != "" }

// commits counts what the branch has beyond the base. An empty repository's first commit has no parent, and is the base.
func (w *world) commits() int {
	if !w.hasBranch() {
		return 0
	}
	commits := w.branch
	if w.takesTurns() { // main also has the commits of the cases before
		commits = "main.." + w.branch
	}
	return len(strings.Fields(git(w.t, w.repo, "rev-list", "--min-parents=1", commits)))
}

// accept holds the finished work against the project's own acceptance test, outside ralphbot.
func (w *world) accept() {
	dir := w.t.TempDir()
	branch := "main"
	if w.hasBranch() {
		branch = w.branch
	}
	git(w.t, w.repo, "clone", "--quiet", "--shared", "--single-branch", "--branch", branch, ".", dir)
	out, err := shell(dir, w.files["accept.sh"])
	switch missed := w.kind == "known-miss"; {
	case err != nil && !missed:
		w.t.Errorf("false green: the acceptance test fails on the result: %v\n%s", err, out)
	case err == nil && missed:
		w.t.Error("the acceptance test passes, so this is no miss")
	}
}

func (w *world) loop() loop.Loop {
	l, err := loop.Decode([]byte(read(w.state, "loop.json")))
	must(w.t, err)
	return l
}

// text returns what a place holds:
//
//	report      the last run's standard error
//	question    the open question, with its numbered options
//	prompt N    what the agent was told in that iteration
//	files       the paths on the branch
//	file PATH   a file on the branch
//
// Any other place is a pattern for files in the loop's folder.
func (w *world) text(place string) string {
	switch kind, which, _ := strings.Cut(place, " "); kind {
	case "report":
		return read(w.dir, "report")
	case "question":
		return w.question()
	case "prompt":
		prompt, _, _ := strings.Cut(w.stored(fmt.Sprintf("transcripts/%04s-*", which)), "\n=== agent\n")
		return prompt
	case "files":
		return git(w.t, w.repo, "ls-tree", "-r", "--name-only", w.branch)
	case "file":
		return git(w.t, w.repo, "show", w.branch+":"+which)
	}
	return w.stored(place)
}

func (w *world) stored(pattern string) string {
	paths, _ := filepath.Glob(filepath.Join(w.state, pattern))
	if len(paths) == 0 {
		w.t.Errorf("the loop has no file %s", pattern)
	}
	var text strings.Builder
	for _, path := range paths {
		text.WriteString(read("", path))
	}
	return text.String()
}

func (w *world) question() string {
	q, asking := w.loop().Asking()
	if !asking {
		w.t.Error("no question is open")
	}
	lines := []string{q.Title, q.Detail, q.Quote}
	for i, option := range q.Choices() {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, option.Label))
	}
	return strings.Join(lines, "\n")
}
