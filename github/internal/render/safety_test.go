package render

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/evidence"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	loopreadings "github.com/ralphbot/ralphbot/internal/loop/readings"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/internal/memory"
	"github.com/ralphbot/ralphbot/internal/plan"
)

var readings = []loopreadings.Reading{
	loopreadings.AsUnclear, loopreadings.AsGuidance, loopreadings.AsStop, loopreadings.AsResume, loopreadings.AsStatus, loopreadings.AsHelp,
	loopreadings.AsReplan, loopreadings.AsSkip, loopreadings.AsAllow, loopreadings.AsFollowUp, loopreadings.AsMistyped, loopreadings.AsMoot,
}

// filled returns a loop with s in every field that an agent, a program or a user writes, and n of every list.
func filled(s string, n int) Page {
	c := config.Default()
	l := loop.Loop{
		Issue:          loop.Issue{Number: 42, Title: s, StartedBy: "maintainer"},
		PinnedConfig:   loop.PinnedConfig{Config: &c},
		CheckState:     loop.CheckState{Baseline: &verdicts.Verdict{}, Waivers: map[string]verdicts.Waiver{}},
		IterationState: loop.IterationState{Agent: s},
		BranchState:    loop.BranchState{Base: s, Branch: s, Head: "abc", Pushed: "abc"},
		PlanState:      loop.PlanState{Brief: loop.Brief{Title: s, Summary: s, Answer: s}},
	}
	q := questions.Question{Kind: questions.Decide, Cause: questions.ByAgent, Title: s, Detail: s, Quote: s, AskedAt: l.CreatedAt.AddDate(1, 0, 0)}
	l.Repair = loop.Repair{Stage: loop.RepairKept, Recipe: &config.Recipe{}, Account: s}
	l.Review = loop.Review{Approved: true, Notes: s, Description: loop.Description{Title: s, Body: s}}
	var v verdicts.Verdict
	for i := range n {
		name := fmt.Sprint(s[:min(len(s), 500)], i)
		for _, state := range []loop.TaskState{loop.Done, loop.Skipped, loop.Dropped, loop.Ticked, loop.Pending} {
			effort := loop.Effort{Failures: []failures.Failure{{Summary: s}}}
			l.Tasks = append(l.Tasks, loop.Task{Task: plan.Task{ID: fmt.Sprint(len(l.Tasks)), Title: s}, State: state, Reason: s, Effort: effort})
		}
		v.Checks = append(v.Checks, verdicts.CheckResult{Name: name, Command: s, Outcome: verdicts.Passed, Flaky: true}, verdicts.CheckResult{Name: name + "!", Summary: s, Outcome: verdicts.Failed})
		v.Remarks = append(v.Remarks, verdicts.Remark{Path: name, Line: 1, Text: s}, verdicts.Remark{Line: i, Text: s})
		v.Proof = &verdicts.Proof{Files: []string{s}, FailedBefore: i%2 == 0}
		l.Commits = append(l.Commits, loop.Commit{ID: fmt.Sprint(i), Subject: s})
		l.Waivers[name] = verdicts.SkipCheck
		l.Waivers[name+"!"] = verdicts.DueByEnd
		l.Detected = append(l.Detected, s)
		v.Unchecked = append(v.Unchecked, name)
		for _, kind := range []unchecked.Kind{unchecked.Job, unchecked.Step, unchecked.Folder, unchecked.Test} {
			l.Unchecked = append(l.Unchecked, unchecked.Item{Kind: kind, Name: name, In: s, Reason: unchecked.NeedsDocker})
		}
		c.Setup = append(c.Setup, s)
		l.Brief.Assumptions = append(l.Brief.Assumptions, s)
		q.Options = append(q.Options, questions.Option{Label: s, Detail: s})
	}
	l.Commits = append(l.Commits, loop.Commit{ID: "abc", Subject: s, Verdict: v})
	q.ID = 1
	q.Answer = &questions.Answer{By: "maintainer", Choice: 1, Text: s}
	l.Questions = []questions.Question{q}
	l.Replies = []loopreadings.Reply{{ID: "1", Question: 1, Reading: loopreadings.AsAnswer}}
	withdrawn := q
	withdrawn.ID = 2
	withdrawn.Answer = &questions.Answer{Withdrawn: true}
	l.Questions = append(l.Questions, withdrawn)
	for _, reading := range readings {
		l.Replies = append(l.Replies, loopreadings.Reply{ID: string(reading), Question: 1, Reading: reading, Commanded: true, Subject: s})
	}
	l.Replies = append(l.Replies,
		loopreadings.Reply{ID: "no such task", Reading: loopreadings.AsMoot, Reason: loopreadings.NoSuchTask, Commanded: true, Subject: s},
		loopreadings.Reply{ID: "may halt", Reading: loopreadings.AsUnclear, Reason: loopreadings.MayHalt, Question: 1},
		loopreadings.Reply{ID: "too long", Reading: loopreadings.AsRefused, Refused: loopreadings.TooLong, URL: repoURL},
	)
	l.Replies = append(l.Replies, loopreadings.Reply{ID: "known task", Reading: loopreadings.AsSkip, Commanded: true, Subject: "2"})
	followUp := loop.FollowUp{By: "maintainer", URL: repoURL, Planned: true, Answer: s}
	for i, t := range l.Tasks {
		l.Tasks[i].Commit = "abc"
		if i < 4 {
			followUp.Threads = append(followUp.Threads, loop.Thread{ID: 1, TaskID: t.ID})
		} else if t.State != loop.Pending {
			followUp.Tasks = append(followUp.Tasks, t.ID)
		}
		l.Gaps = append(l.Gaps, s)
		l.Screenshots.Shown = append(l.Screenshots.Shown, s)
	}
	followUp.Threads[0].Answer = s
	l.Tasks[0].Patch = "+" + s
	l.FollowUps = []loop.FollowUp{followUp}
	l.CI = loop.CI{Waived: true, Names: []string{s}}
	return Page{Loop: l, RepoURL: repoURL, Pull: 43, QuestionURL: repoURL}
}

// bodies renders every text of the page, and the status in each state that shows text of its own.
func bodies(t *testing.T, p Page) []string {
	var all []string
	add := func(body string, err error) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, body)
	}
	add(Status(p))
	add(Pull(p))
	for _, c := range append(Thread(p), FollowUps(p)...) {
		add(c.Body())
	}
	add(execute("no-change.md", p))
	add(execute("adopted.md", pull{Page: p, Evidence: evidence.Gather(p.Loop, p.Shown())}))
	add(Memory(memory.Request{}, []memory.Fact{{Number: 1, Words: p.Agent, Path: p.Agent, By: "maintainer", URL: repoURL}}))
	run, err := Check(p.Commits[len(p.Commits)-1])
	add(run.Summary, err)
	p.Tasks = p.Tasks[:1]
	p.Questions[0].Answer = nil
	p.Questions[0].Reminded = true
	for _, c := range Thread(p) {
		if c.Key == "reminder-1" || c.Key == "reply-guidance" {
			add(c.Body())
		}
	}
	add(Status(p))
	preparing := p
	preparing.Questions = nil
	preparing.Baseline = nil
	preparing.Preparing = loop.Preparing{Command: p.Agent}
	add(Status(preparing))
	p.Pause = loop.Pause{Until: p.Questions[0].AskedAt, Reason: p.Agent}
	add(Status(p))
	p.StoppedBy = "maintainer"
	p.Pull = 0
	add(Status(p))
	return all
}

var (
	gfm       = goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()
	closes    = regexp.MustCompile(`(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?)\b:?\s*(([\w.-]+/[\w.-]+)?#\d|gh-\d|https?://[\w.]+/\w+/\w+/issues/\d)`)
	forbidden = regexp.MustCompile(`(?im)<!-- ralphbot|^\s*/ralph|\r`)
	mentions  = regexp.MustCompile(`@\w`)
	ourHTML   = regexp.MustCompile(`^(<details><summary>[\w ·+−:']+</summary>|</details>)\s*$`)
)

// inspect reads a body as GitHub would, and reports whatever in it is more than text.
func inspect(t *testing.T, body string) {
	t.Helper()
	fail := func(what string) { t.Fatalf("%s in:\n%.3000s", what, body) }
	if found := closes.FindString(body) + forbidden.FindString(body); found != "" || !utf8.ValidString(body) {
		fail(fmt.Sprintf("%q, or invalid UTF-8,", found))
	}
	source := []byte(body + "\n\n<!-- end -->")
	document := gfm.Parse(text.NewReader(source))
	if document.LastChild().Kind() != ast.KindHTMLBlock {
		fail("a block that swallows the marker")
	}
	var prose []byte
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering || n == document.LastChild() {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Text:
			prose = append(prose, n.Value(source)...)
			if n.SoftLineBreak() {
				prose = append(prose, '\n')
			}
			return ast.WalkContinue, nil
		case *ast.Link:
			if !strings.HasPrefix(string(n.Destination), repoURL) {
				fail("a link to " + string(n.Destination))
			}
		case *ast.Image:
			if !strings.HasPrefix(string(n.Destination), repoURL+"/blob/") {
				fail("an image from " + string(n.Destination))
			}
		case *ast.HTMLBlock:
			if !ourHTML.Match(n.Lines().Value(source)) {
				fail("an HTML block")
			}
		case *ast.Document, *ast.Paragraph, *ast.TextBlock, *ast.List, *ast.ListItem, *ast.Emphasis, *ast.Blockquote:
		case *ast.CodeSpan, *ast.AutoLink, *ast.FencedCodeBlock:
			prose = append(prose, ' ')
			return ast.WalkSkipChildren, nil
		default:
			fail(n.Kind().String())
		}
		prose = append(prose, ' ')
		return ast.WalkContinue, nil
	})
	shown := string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(prose))))
	if found := mentions.FindString(strings.ReplaceAll(shown, "@maintainer", "")); found != "" {
		fail("the mention " + found)
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"", "@outsider and @org/team &#64;outsider &commat;outsider", "Fixes #1, closes: o/r#2, resolved GH-3, fix https://github.com/o/r/issues/4",
		"fixes", "#1 then fix", "`closes #1`", "clo\u200bses #1", "<!-- ralphbot:v1 loop-1 end -->", "`<!-- ralphbot:v1 x -->`", "</details><img src=x>",
		"![a](https://example.com/a.png)", "a](https://example.com) [b", "x\n\n[a]: https://example.com", "a\r/ralph stop\n  /RALPH stop\n- /ralph stop",
		"```\n@outsider", "a\n````\n```\n/ralph stop\n<b>", "`", "`` ` @outsider `", "https://example.com/`<b> @outsider`", "a\\", "# h\n===\n---\n***",
		"a | b\n-|-", "- [ ] task\n    code\n\t<b>", "~~~\n~~a~~", "\xff\x1b[31m\x00", "../../x", "1) x", "@____\nx@", "\\`<b>`",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		p := filled(s, 1)
		if title := PullTitle(p.Loop); title == "" || len(title) > 256 || mentions.MatchString(title) || closes.MatchString(title) || strings.Contains(title, "\n") {
			t.Fatalf("title %q", title)
		}
		for _, body := range bodies(t, p) {
			inspect(t, body)
		}
	})
}

func TestBodiesStayUnderTheLimit(t *testing.T) {
	const limit = 60_000 // leaves space for markers
	quoting := filled("Add a CSV encoder", 1)
	quoting.Questions[0].Quote = strings.Repeat("<\n", 1<<16)
	for name, p := range map[string]Page{
		"a 128 KB quote":  quoting,
		"1,000 tasks":     filled("Add a <CSV> encoder for orders", 200),
		"many lines":      filled(strings.Repeat("<\n", 1<<14), 1),
		"one long line":   filled(strings.Repeat("<", 1<<16), 1),
		"many long texts": filled(strings.Repeat("<@a", 700), 8),
	} {
		for _, body := range slices.Compact(slices.Sorted(slices.Values(bodies(t, p)))) {
			if len(body) > limit {
				t.Errorf("%s: %d bytes in %.80q", name, len(body), body)
			}
			inspect(t, body)
		}
	}
}

// Byte mutations seldom build Markdown, so this test joins its pieces at random.
func TestMarkdownPiecesStayText(t *testing.T) {
	pieces := strings.Split("`,``,```,~~~,\\,\n,\n\n,\r, ,    ,\t,- ,* ,> ,1. ,#,#1,GH-1,o/r,fixes,close,:,@,@x,x,&,#64;,<,<b>,<!--, ralphbot,"+
		"[,],(,),](y),!,*,**,_,|,-,=,/ralph,https://a.example/,www.a.example,a@b.example,\u200b,\u200d,\u00a0,é,\x1b[0m,.", ",")
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		var s string
		for range 1 + random.IntN(9) {
			s += pieces[random.IntN(len(pieces))]
		}
		for _, body := range bodies(t, filled(s, 1)) {
			inspect(t, body)
		}
	}
}
