package dashboard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/readings"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/internal/recipe"
)

var (
	plain  = mark{"plain", "dot", ""}
	good   = mark{"good", "check", "Passed"}
	bad    = mark{"bad", "cross", "Failed"}
	asking = mark{"warn", "ask", "Question"}
	paused = mark{"plain", "pause", ""}

	outcomes = map[verdicts.Outcome]mark{verdicts.Passed: good, verdicts.Failed: bad, verdicts.CouldNotRun: {"warn", "skip", "Could not run"}}
)

func ignore(*timelineBuilder, []byte) error { return nil }

func fixedTitle(m mark, title string) eventHandler {
	return func(b *timelineBuilder, _ []byte) error { b.add(m, title); return nil }
}

// eventHandlers has an entry for each kind of event.
var eventHandlers = map[string]eventHandler{
	"created": decoding(func(b *timelineBuilder, issue loop.Issue) {
		b.add(plain, cmp.Or(issue.StartedBy, "A maintainer")+" labelled the issue")
	}),
	"configured": decoding(func(b *timelineBuilder, e loop.Configured) {
		m := b.add(plain, fmt.Sprintf("Read the config, on `%s` at `%s`", e.Base, short(e.BaseCommit)))
		m.Notes = slices.Concat(e.Detected, e.Gaps)
		for _, item := range e.Unchecked {
			m.Notes = append(m.Notes, "Not checked. "+item.Describe())
		}
	}),
	"preparing":        ignore,
	"question-deleted": ignore,
	"setup-failed": decoding(func(b *timelineBuilder, e loop.SetupFailed) {
		b.interrupt("Setup failed.")
		b.checked("the base's setup", "on the base", verdicts.Verdict{Checks: []verdicts.CheckResult{e.Result}})
	}),
	"recipe-written": decoding((*timelineBuilder).recipeWritten),
	"base-checked": decoding(func(b *timelineBuilder, e loop.BaseChecked) {
		b.checked("the base, before any change", "on the base", e.Verdict)
	}),
	"final-checked": decoding(func(b *timelineBuilder, e loop.FinalChecked) {
		b.checked("the result at `"+short(e.Head)+"`", "on the result", e.Verdict)
	}),
	"pushed": decoding(func(b *timelineBuilder, e loop.BranchPushed) { b.add(plain, "Pushed `"+short(e.Commit)+"`") }),

	"started":   decoding((*timelineBuilder).start),
	"spent":     decoding((*timelineBuilder).addUsage),
	"planned":   decoding((*timelineBuilder).planned),
	"committed": decoding((*timelineBuilder).committed),
	"failed":    decoding((*timelineBuilder).failed),
	"reviewed":  decoding((*timelineBuilder).reviewed),
	"skipped": decoding(func(b *timelineBuilder, e loop.NeededNoChange) {
		b.addLogs(b.setResult(mark{"plain", "skip", ""}, "Needed no change: "+e.Reason))
	}),
	"followed-up": decoding(func(b *timelineBuilder, e loop.FollowedUp) {
		b.setResult(good, "Made "+count(len(e.Tasks), "task")+" of the feedback.")
	}),
	"agent-asked": decoding(func(b *timelineBuilder, _ loop.AgentAsked) { b.setResult(paused, "The agent needs a person.") }),

	"interrupted":  decoding(func(b *timelineBuilder, _ loop.Interrupted) { b.interrupt("Interrupted.") }),
	"obstructed":   decoding(func(b *timelineBuilder, _ loop.Obstructed) { b.interrupt("Something was in the way.") }),
	"budget-spent": decoding(func(b *timelineBuilder, _ loop.BudgetSpent) { b.interrupt("Stopped at the budget.") }),
	"agent-limited": decoding(func(b *timelineBuilder, e loop.AgentLimited) {
		b.interrupt("`" + e.Agent + "` met its usage limit.")
	}),
	"set-back": decoding(func(b *timelineBuilder, e loop.SetBack) {
		b.setResult(mark{"plain", "clock", ""}, "Paused: "+e.Reason).Quote = e.Detail
		b.interrupt("Paused.")
	}),

	"replied": decoding((*timelineBuilder).replied),
	"follow-up": decoding(func(b *timelineBuilder, e loop.FollowUp) {
		b.addComment(e.By+" reviewed the pull request", e.Text, e.URL)
	}),
	"edited": decoding((*timelineBuilder).edited),
	"stopped": decoding(func(b *timelineBuilder, e loop.Stopped) {
		b.interrupt("Stopped.")
		b.add(paused, "Stopped by "+e.By)
	}),
	"resumed": decoding(func(b *timelineBuilder, e loop.Resumed) { b.add(plain, "Resumed by "+e.By) }),
	"ended":   decoding((*timelineBuilder).ended),
	"ci-failed": decoding(func(b *timelineBuilder, e loop.CIFailed) {
		m := b.add(bad, fmt.Sprintf("The repository's CI failed: `%s` on `%s`", e.Name, short(e.Head)))
		m.Quote = e.Log
		m.Links = onGitHub(e.URL)
	}),
	"conflicted": decoding(func(b *timelineBuilder, e loop.Conflicted) {
		b.add(bad, "The pull request conflicts with `"+e.Base+"`")
	}),
	"branch-moved": decoding(func(b *timelineBuilder, e loop.BranchMoved) {
		b.add(plain, "Someone else moved the branch to `"+short(e.To)+"`")
	}),
	"ci-exposed": decoding(func(b *timelineBuilder, e loop.CIExposed) {
		b.add(plain, "Pushes need approval").Notes = []string{e.Exposure.Describe()}
	}),
	"workflows-changed": decoding(func(b *timelineBuilder, e loop.WorkflowsChanged) {
		b.interrupt("Interrupted.")
		b.add(plain, "The base's workflows have changed, so the work moves onto `"+short(e.Base)+"`")
	}),
	"preview-pushed":    ignore,
	"branch-rewritten":  fixedTitle(bad, "The branch was rewritten"),
	"branch-deleted":    fixedTitle(bad, "The branch was deleted"),
	"relocated":         fixedTitle(plain, "The repository or its base branch has a new name"),
	"revised":           fixedTitle(plain, "Took the request as it reads now"),
	"reminded":          fixedTitle(plain, "A reminder was due"),
	"key-mended":        fixedTitle(plain, "Trying the model's key again"),
	"woke":              ignore,
	"screenshots-shown": ignore,
	"check-failed":      ignore, // the attempt's verdict shows it
	"base-flaked": decoding(func(b *timelineBuilder, e loop.BaseFlaked) {
		b.add(plain, "`"+e.Check+"` also fails some of the time on the base")
	}),
}

func (b *timelineBuilder) checked(what, occasion string, v verdicts.Verdict) {
	m := outcomes[v.Outcome()]
	if len(v.Checks) == 0 || v.Untested {
		m = plain
	}
	added := b.add(m, "Checked "+what)
	added.occasion = occasion
	b.addVerdict(added, v)
}

func (b *timelineBuilder) recipeWritten(e loop.RecipeWritten) {
	if e.Recipe == nil {
		b.setResult(paused, "Wrote no recipe.").Said = e.Account
		return
	}
	m := b.setResult(good, "Wrote a recipe.")
	m.Said = e.Account
	m.Quote = string(recipe.YAML(*e.Recipe, nil))
}

func (b *timelineBuilder) planned(e loop.Planned) {
	if e.FromIssue {
		b.add(plain, "Took "+count(len(e.Tasks), "task")+" from the issue")
		return
	}
	b.setResult(good, "Planned "+count(len(e.Tasks), "task")+".")
}

func (b *timelineBuilder) committed(e loop.Committed) {
	m := b.setResult(good, "Committed as `"+short(e.Commit.ID)+"`.")
	if url := b.CommitURL(e.Commit.ID); url != "" {
		m.Links = append(m.Links, link{Text: "Commit", URL: url})
	} else {
		m.Unpushed = slices.ContainsFunc(b.Loop.Commits, func(c loop.Commit) bool { return c.ID == e.Commit.ID })
	}
	b.addVerdict(m, e.Commit.Verdict)
}

func (b *timelineBuilder) failed(e loop.AttemptFailed) {
	result := e.Failure.Summary
	if slices.Contains([]failures.Kind{failures.RedChecks, failures.Refused, failures.NoChange}, e.Failure.Kind) {
		result = "The agent claimed it was done, but " + result
	}
	m := b.setResult(bad, page.Sentence(result))
	if len(e.Verdict.Checks) > 0 {
		b.addVerdict(m, e.Verdict)
		return
	}
	m.Quote = e.Failure.Detail
	b.addLogs(m)
}

func (b *timelineBuilder) reviewed(e loop.Reviewed) {
	m := good
	result := "Approved."
	if len(e.Tasks) > 0 {
		m = bad
		result = "Asked for " + count(len(e.Tasks), "more task") + "."
	}
	b.setResult(m, result).Said = e.Notes
}

func (b *timelineBuilder) replied(e loop.Replied) {
	title := e.By + " wrote"
	if i := slices.IndexFunc(b.Loop.Replies, func(r readings.Reply) bool { return r.ID == e.ID && r.Reading == readings.AsAnswer }); i >= 0 {
		title = e.By + " answered"
		for _, q := range b.Loop.Questions {
			if option, chose := q.Chosen(); chose && q.ID == b.Loop.Replies[i].Question {
				title += ": " + option.Label
			}
		}
	}
	b.addComment(title, e.Text, e.URL)
}

func (b *timelineBuilder) edited(e loop.Edited) {
	if e.Deleted {
		b.add(plain, "A comment was deleted, and its words were removed")
		return
	}
	b.addComment("A comment was edited", e.Text, e.URL)
}

func (b *timelineBuilder) addComment(title, text, url string) {
	const most = 600
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	m := b.add(plain, title)
	m.Said = text
	m.Links = onGitHub(url)
}

func onGitHub(url string) []link {
	if url == "" {
		return nil
	}
	return []link{{Text: "On GitHub", URL: url}}
}

func (b *timelineBuilder) ended(e loop.Ended) {
	m := mark{"plain", "skip", ""}
	title := "Closed"
	switch e.Ending {
	case loop.Merged:
		m = mark{"merged", "merge", ""}
		title = "Merged"
	case loop.Unreachable:
		title = "Ended: the issue or its repository is out of reach"
	default:
	}
	if e.By != "" {
		title += " by " + e.By
	}
	b.add(m, title)
}
