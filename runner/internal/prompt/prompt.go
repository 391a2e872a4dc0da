// Package prompt writes what an agent reads: its prompt, and the files in .agent/.
//
// The texts are in templates/. Each prompt has its unchanging part first, so that providers can
// cache it. It describes only one task, so that it does not grow with the plan. Example claims and
// other people's text appear only in code blocks, so an agent that echoes its prompt makes no
// claim.
package prompt

import (
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/internal/memory"
	"github.com/ralphbot/ralphbot/internal/recipe"
	"github.com/ralphbot/ralphbot/internal/text"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
)

const (
	// maxRequest limits how much of the request a prompt quotes. The agent finds all of it in
	// REQUEST.md.
	maxRequest = 70 << 10
	// maxNotChecked limits how many tests and folders a prompt names as not checked.
	maxNotChecked = 30
)

//go:embed templates/*.md
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"quote":  quote,
	"code":   code,
	"review": Review,
	"asked":  asked,
	"author": author,
	"log":    LogPath,
}).ParseFS(files, "templates/*.md"))

// view is what the templates see.
type view struct {
	loop.Loop
	Background
	Request   string
	Task      loop.Task
	Attempt   int
	Effort    loop.Effort
	FollowUp  loop.FollowUp
	Checks    []config.Check
	Decisions []questions.Question
	Remarks   []loop.Guidance
	// Recipe is the one in force, as YAML.
	Recipe     string
	NotChecked []unchecked.Item
	// LeftOut describes the changes that were left out of a commit.
	LeftOut string
	Sandbox
}

// Sandbox is what the agent's sandbox holds.
type Sandbox struct {
	Browser bool
	// MayBuild means that what a planner changes in it can become the commit of a plan's only task.
	MayBuild bool
	// Resumed means that the agent still has the conversation of its last attempt.
	Resumed bool
	// Restored means that earlier work was applied to the head, which may have moved since.
	Restored bool
	// Kept means that the sandbox is the last attempt's.
	Kept bool
	// Lost means that there was earlier work, which could not be restored.
	Lost bool
}

// Background is what the repository brings to every prompt. Either part may be empty.
type Background struct {
	// Instructions are the project's own.
	Instructions string
	// Memory is the result of Facts.
	Memory string
}

// Facts words what the repository remembers.
func Facts(facts []memory.Fact) string {
	var all strings.Builder
	for _, f := range facts {
		all.WriteString(f.By)
		if f.Path != "" {
			all.WriteString(", on " + f.Path)
		}
		all.WriteString(": " + f.Words + "\n\n")
	}
	return all.String()
}

// Render returns the prompt for an iteration.
func Render(l loop.Loop, it loop.Iteration, background Background, sandbox Sandbox) (string, error) {
	v := view{
		Loop: l, Background: background, Sandbox: sandbox, Attempt: it.Attempt,
		Request: clip.Text(request(l.Issue), maxRequest),
		Effort:  l.EffortAt(it.Role, it.TaskID),
		Remarks: guidance(l),
		Checks: slices.DeleteFunc(slices.Clone(l.Config.Checks), func(c config.Check) bool {
			return l.Waivers[c.Name] == verdicts.SkipCheck
		}),
		Decisions: decisions(l, it),
	}
	v.Recipe = string(recipe.YAML(l.Config.Recipe(), nil))
	v.NotChecked = slices.DeleteFunc(loop.NotChecked(l), func(item unchecked.Item) bool { return item.Kind == unchecked.Job || item.Kind == unchecked.Step })
	v.NotChecked = v.NotChecked[:min(len(v.NotChecked), maxNotChecked)]
	v.Task, _ = l.Task(it.TaskID)
	v.LeftOut = leftOut(l.Commits, it.Role)
	v.FollowUps = followUps(l)
	var following bool
	v.FollowUp, following = l.Unplanned()
	name := string(it.Role)
	switch {
	case sandbox.Resumed:
		name = "retry"
	case it.Role == roles.Planner && it.TaskID != "":
		name = "split"
	case it.Role == roles.Planner && following:
		name = "followup"
	}
	return render(name, v)
}

// SendBack returns what a builder is told when it tries to stop with work that would fail.
func SendBack(l loop.Loop, taskID string, f failures.Failure) (string, error) {
	task, _ := l.Task(taskID)
	return render("retry", view{Loop: l, Task: task, Effort: loop.Effort{Failures: []failures.Failure{f}}})
}

// TellLeftOut returns what a builder is told when its work passes, but some of its changes would be
// left out of the commit.
func TellLeftOut(task loop.Task, leftOut string) (string, error) {
	return render("leftout", view{Task: task, LeftOut: leftOut})
}

// maxLeftOut bounds the remarks that a prompt repeats.
const maxLeftOut = 20

// leftOut returns what was left out of the last commit or, for a reviewer, of any.
func leftOut(commits []loop.Commit, role roles.Role) string {
	if role != roles.Reviewer {
		commits = commits[max(0, len(commits)-1):]
	}
	var lines []string
	for _, commit := range commits {
		for _, remark := range commit.Verdict.Remarks {
			if remark.LeftOut {
				lines = append(lines, commit.TaskID+": "+remark.Text)
			}
		}
	}
	return strings.Join(lines[max(0, len(lines)-maxLeftOut):], "\n")
}

func render(name string, v view) (string, error) {
	var out strings.Builder
	if err := templates.ExecuteTemplate(&out, name+".md", v); err != nil {
		return "", fmt.Errorf("writing the %s prompt: %w", name, err)
	}
	return strings.TrimSpace(out.String()) + "\n", nil
}

// instructs reports whether the agent should be told the answer to a question.
func instructs(q questions.Question, it loop.Iteration) bool {
	if q.Answer == nil || q.Answer.Withdrawn {
		return false
	}
	// An answer with no text, such as "retry", matters only to the agent that asked.
	ownWork := q.Role == it.Role && q.TaskID == it.TaskID && (q.Cause == questions.ByAgent || q.Answer.Choice != 0)
	return ownWork || q.Answer.Text != "" || (q.Cause == questions.ByAgent && q.Kind == questions.Decide)
}

// request returns the issue as one Markdown text.
func request(issue loop.Issue) string {
	return text.WithTitle(issue.Title, issue.Body)
}

// LogPath returns where the agent finds a stored log.
func LogPath(name string) string { return path.Join(Dir, "logs", path.Base(name)) }

// quote fences text with more backticks than it holds, so that it cannot end its own block.
func quote(s string) string {
	s = visible(s)
	fence := longerThanIn(s, "```")
	return fence + "text\n" + strings.TrimSpace(s) + "\n" + fence
}

// code formats one line as inline code, with more backticks than the line holds.
func code(s string) string {
	s = clip.Line(visible(s), 1000)
	ticks := longerThanIn(s, "`")
	if ticks != "`" || s == "" {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

// visible removes invisible characters, which could hide a run of backticks from quote and code.
func visible(s string) string {
	return strings.ReplaceAll(clip.Plain(strings.ToValidUTF8(s, "\uFFFD")), "\uFEFF", "")
}

func longerThanIn(s, ticks string) string {
	for strings.Contains(s, ticks) {
		ticks += ticks
	}
	return ticks
}
