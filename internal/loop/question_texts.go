package loop

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/internal/plan"
	"github.com/ralphbot/ralphbot/internal/prose"
)

var (
	dropOption = questions.Option{Label: "Drop this task", Detail: "The pull request will say so.", Effect: questions.DropTask}

	numberedLine = regexp.MustCompile(`^\s*(?:\d{1,2}|[A-Fa-f])[.)]\s+(.+)$`)
	recommended  = regexp.MustCompile(`(?i)\s*\(recommended\)`)
	bold         = regexp.MustCompile(`(^|\s)\*\*(\w[^*]*)\*\*`)
)

// agentQuestion reads a claim's text: a line of question, then prose and numbered options. Fenced code is neither.
func agentQuestion(e AgentAsked, t *Task) questions.Question {
	q := questions.Question{Kind: e.Ask, Cause: questions.ByAgent}
	var detail strings.Builder
	for line, isProse := range prose.Lines(strings.TrimSpace(e.Text)) {
		switch match := numberedLine.FindStringSubmatch(strings.TrimSuffix(line, "\n")); {
		case isProse && match != nil && e.Ask == questions.Decide:
			q.Options = append(q.Options, agentOption(match[1]))
		case isProse && q.Title == "":
			q.Title = strings.TrimSpace(bold.ReplaceAllString(line, "$1$2"))
		default:
			detail.WriteString(line)
		}
	}
	q.Detail = strings.TrimSpace(detail.String())
	q.Title = cmp.Or(q.Title, "The agent needs your help.")
	if e.Ask == questions.Decide {
		return q
	}
	if t != nil {
		e.Hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Hosts, t.LastFailure().Hosts))))
	}
	q.Options = hostOptions(e.Hosts)
	if t != nil && t.LastFailure().Kind == failures.Refused {
		q.Quote = t.LastFailure().Detail
		q.Patch = t.LastFailure().Patch
		q.Options = append(q.Options, allowOption(t.LastFailure()))
	}
	q.Options = append(q.Options, questions.RetryOption())
	return q
}

func agentOption(text string) questions.Option {
	plain := strings.ReplaceAll(recommended.ReplaceAllString(text, ""), "**", "")
	label, detail, _ := strings.Cut(plain, ". ")
	return questions.Option{
		Label:       strings.TrimRight(label, ". \r"),
		Detail:      strings.TrimSpace(detail),
		Recommended: recommended.MatchString(text),
	}
}

func hostOptions(hosts []string) []questions.Option {
	if len(hosts) == 0 {
		return nil
	}
	return []questions.Option{{Label: "Allow " + codeList(hosts), Detail: "For this loop only.", Effect: questions.AllowHosts, Subjects: hosts}}
}

func allowOption(f failures.Failure) questions.Option {
	return questions.Option{Label: "Allow this change", Detail: "The pull request will point it out.", Effect: questions.AllowChange, Subjects: f.Findings}
}

func stuckQuestion(t Task) questions.Question {
	last := t.LastFailure()
	q := questions.Question{
		Kind: questions.Limit, Cause: questions.ByAttempts, Role: roles.Builder, TaskID: t.ID,
		Title:   fmt.Sprintf("“%s” is not done after %s.", t.Title, count(t.Used(), "attempt")),
		Detail:  "Last attempt: " + last.Summary,
		Quote:   last.Detail,
		Options: []questions.Option{{Label: "Try again", Detail: "Add a hint if you have one.", Effect: questions.TryAgain}, dropOption},
	}
	switch last.Kind {
	case failures.Refused:
		q.Title = fmt.Sprintf("“%s” makes a change that needs your permission.", t.Title)
		q.Detail = ""
		q.Patch = last.Patch
		q.Options[0] = questions.Option{Label: "Try again without it", Effect: questions.TryAgain}
		q.Options = append(q.Options, allowOption(last))
	case failures.AgentFailed:
		q.Kind = questions.Blocked
		q.Title = fmt.Sprintf("the agent keeps failing on “%s”.", t.Title)
	default:
	}
	q.Options = append(q.Options, hostOptions(last.Hosts)...)
	return q
}

func planOrReviewQuestion(role roles.Role, effort Effort) questions.Question {
	last := effort.LastFailure()
	q := questions.Question{Kind: questions.Blocked, Role: role, Detail: "Last attempt: " + last.Summary, Quote: last.Detail}
	if role == roles.Reviewer {
		q.Title = fmt.Sprintf("no review after %s.", count(effort.Used(), "attempt"))
		q.Cause = questions.ByReview
		q.Options = []questions.Option{waiveReviewOption, questions.RetryOption()}
		return q
	}
	q.Title = fmt.Sprintf("no usable plan after %s.", count(effort.Used(), "attempt"))
	q.Cause = questions.ByPlan
	if last.Kind != failures.AgentFailed {
		q.Detail += "\n\nSay more about what you want, and the planner will use it."
	}
	q.Options = []questions.Option{questions.RetryOption()}
	return q
}

var waiveReviewOption = questions.Option{Label: "Finish without the reviewer's approval", Detail: "The pull request will say so.", Effect: questions.WaiveReview}

func reviewRoundsQuestion(wanted []plan.Task) questions.Question {
	var titles []string
	for _, t := range wanted {
		titles = append(titles, t.Title)
	}
	return questions.Question{
		Kind: questions.Limit, Cause: questions.ByReview, Role: roles.Reviewer,
		Title:   fmt.Sprintf("the reviewer still wants changes after %d rounds.", maxRounds),
		Quote:   strings.Join(titles, "\n"),
		Options: []questions.Option{{Label: "Keep going", Detail: "Add a hint if you have one.", Effect: questions.TryAgain}, waiveReviewOption},
	}
}

func iterationsQuestion(l Loop) questions.Question {
	more := capped(l.countedIterations()+iterationAllowance(l), l.Ceilings.Iterations) - l.countedIterations()
	title := fmt.Sprintf("the limit of %s is reached.", count(iterationLimit(l), "iteration"))
	return limitQuestion(questions.ByIterations, title, fmt.Sprint(more), more > 0)
}

func budgetQuestion(l Loop) questions.Question {
	spent := max(l.Usage.CostUSD, l.Budget())
	more := capped(spent+l.Config.Limits.CostUSD, l.Ceilings.CostUSD) - spent
	q := limitQuestion(questions.ByBudget, fmt.Sprintf("the budget of %s is spent.", metering.Dollars(l.Budget())), metering.Dollars(more), more > 0)
	if l.Usage.Estimated() {
		q.Detail = strings.TrimSpace(fmt.Sprintf("%s Of what was spent, %s is an estimate. "+
			"A model with no known price is charged at the dearest rate, until the operator gives its price with `--prices`.",
			q.Detail, metering.Dollars(l.Usage.EstimatedUSD)))
	}
	return q
}

func limitQuestion(cause questions.Cause, title, more string, raisable bool) questions.Question {
	if !raisable {
		return questions.Question{Kind: questions.Limit, Cause: questions.ByOperator, Title: title, Detail: "That is the most that a loop may use here.", Options: []questions.Option{questions.RetryOption()}}
	}
	return questions.Question{Kind: questions.Limit, Cause: cause, Title: title, Options: []questions.Option{{Label: "Allow " + more + " more", Effect: questions.RaiseLimit}}}
}

func timeQuestion(l Loop) questions.Question {
	return questions.Question{
		Kind: questions.Limit, Cause: questions.ByTime,
		Title:   fmt.Sprintf("the limit of %s of work is reached.", l.Config.Limits.Time),
		Options: []questions.Option{{Label: fmt.Sprintf("Allow %s more", l.Config.Limits.Time), Effect: questions.RaiseLimit}},
	}
}

func approvalQuestion(l Loop) questions.Question {
	var lines []string
	if l.Issue.Outsider {
		lines = append(lines, "The issue's author cannot write to this repository, so please check what it asks for.\n")
	} else if hasOutsidersText(l) {
		lines = append(lines, "The issue includes one whose author cannot write to this repository, so please check what that asks for.\n")
	} else if l.Issue.Edited {
		lines = append(lines, "The issue was edited after it was labelled, so please check what it asks for.\n")
	}
	for _, t := range l.Tasks {
		if t.State != Pending {
			continue
		}
		lines = append(lines, "- "+t.ID+": "+t.Title)
		if strings.ContainsAny(t.Verify, "\n`") {
			fence := strings.Repeat("`", 3+strings.Count(t.Verify, "`"))
			lines = append(lines, "  - verified by", fence, t.Verify, fence)
		} else if t.Verify != "" {
			lines = append(lines, "  - verified by `"+t.Verify+"`")
		}
	}
	return questions.Question{
		Kind: questions.Approval, Cause: questions.ByPlan, Title: "go ahead with this plan?", Detail: strings.Join(lines, "\n"),
		Options: []questions.Option{
			{Label: "Approve", Effect: questions.ApprovePlan},
			{Label: "Plan again", Detail: "Say what should change.", Effect: questions.Replan},
		},
	}
}

func deletedQuestion(l Loop) questions.Question {
	other := questions.Option{Label: "End the loop", Effect: questions.EndLoop}
	if l.Issue.Number == 0 {
		other = questions.RetryOption() // in the terminal, it is enough not to run it again
	}
	return questions.Question{
		Kind: questions.Blocked, Cause: questions.ByPush, Title: fmt.Sprintf("the branch `%s` was deleted.", l.Branch),
		Options: []questions.Option{{Label: "Push it again", Detail: "ralphbot has kept its commits.", Effect: questions.PushAgain}, other},
	}
}

func ciQuestion(e CIFailed, taskID string) questions.Question {
	return questions.Question{
		Kind: questions.Limit, Cause: questions.ByCI, TaskID: taskID, Quote: e.Log,
		Title: fmt.Sprintf("`%s` still fails after %d fixes.", e.Name, maxRounds),
		Options: []questions.Option{
			{Label: "Try again", Detail: "Add a hint if you have one.", Effect: questions.TryAgain},
			{Label: "Leave CI to me", Effect: questions.WaiveCI},
		},
	}
}

func noChecksQuestion() questions.Question {
	return questions.Question{
		Kind: questions.Decide, Cause: questions.ByChecks, Title: "this repository has no checks. Add some first?",
		Detail: "Without tests, a linter or a build to run, nothing shows that a task is done.",
		Options: []questions.Option{
			{Label: "Add checks", Detail: "The first task sets them up.", Recommended: true, Effect: questions.AddChecks},
			{Label: "Go on unchecked", Detail: "The pull request will say so.", Effect: questions.GoUnchecked},
			questions.RetryOption(),
		},
	}
}

// setupQuestion offers to go on without a setup that was only detected, since that may be unnecessary.
func setupQuestion(l Loop, failed verdicts.CheckResult, hosts []string) questions.Question {
	q := questions.Question{
		Kind: questions.Blocked, Cause: questions.ByBase, Title: fmt.Sprintf("`setup` failed on `%s`, before any change.", l.Base),
		Detail: baseDetail(l, failed), Quote: failed.Excerpt, Options: hostOptions(hosts),
	}
	if (l.SetupDetected || l.Repair.Of != "") && !l.Branched() {
		q.Options = append(q.Options, questions.Option{Label: "Go on without setup", Detail: "The checks use what the machine has. The pull request will say so.", Effect: questions.SkipSetup})
	}
	q.Options = append(q.Options, questions.RetryOption())
	return q
}

// baseDetail says what failed on the base, with all that may explain it.
func baseDetail(l Loop, failed verdicts.CheckResult) string {
	paragraphs := append([]string{fmt.Sprintf("`%s`: %s", failed.Command, failed.Summary)}, l.Gaps...)
	for _, item := range unchecked.Missing(l.Unchecked) {
		paragraphs = append(paragraphs, item.Describe()+".")
	}
	if l.Repair.Stage == RepairGivenUp && l.Repair.Account != "" {
		paragraphs = append(paragraphs, "An agent tried to repair the recipe, and says: "+l.Repair.Account)
	}
	return strings.Join(paragraphs, "\n\n")
}

func redBaseQuestion(l Loop, red []verdicts.CheckResult, hosts []string) questions.Question {
	names := checkNames(red)
	base := l.Base
	q := questions.Question{
		Kind: questions.Decide, Cause: questions.ByBase, Quote: red[0].Excerpt,
		Title:   fmt.Sprintf("%s already failed on `%s`.", codeList(names), base),
		Detail:  baseDetail(l, red[0]),
		Options: hostOptions(hosts),
	}
	if (verdicts.Verdict{Checks: red}).Outcome() == verdicts.CouldNotRun {
		q.Kind = questions.Blocked
		q.Title = fmt.Sprintf("%s could not run on `%s`.", codeList(names), base)
	} else {
		q.Options = append(q.Options, questions.Option{Label: "Due by the end", Detail: "The last commit must pass.", Effect: questions.MakeDue, Subjects: names})
	}
	q.Options = append(q.Options, skipOrRetry(l, names)...)
	return q
}

func finalQuestion(l Loop) questions.Question {
	red := l.Final.Red()
	return questions.Question{
		Kind: questions.Blocked, Cause: questions.ByChecks, Quote: red[0].Excerpt,
		Title:   fmt.Sprintf("all tasks are done, but %s did not pass.", codeList(checkNames(red))),
		Detail:  fmt.Sprintf("`%s`: %s", red[0].Command, red[0].Summary),
		Options: skipOrRetry(l, checkNames(red)),
	}
}

// skipOrRetry offers to skip the named checks, or to retry. Setup and services always run, so a
// failure of one can only be retried.
func skipOrRetry(l Loop, names []string) []questions.Option {
	for _, name := range names {
		isCheck := slices.ContainsFunc(l.Config.Checks, func(c config.Check) bool { return c.Name == name })
		if !isCheck && !strings.HasPrefix(name, verdicts.VerifyPrefix) {
			return []questions.Option{questions.RetryOption()}
		}
	}
	return []questions.Option{{Label: "Skip " + codeList(names), Detail: "The pull request will say so.", Effect: questions.SkipChecks, Subjects: names}, questions.RetryOption()}
}

func setbackQuestion(e SetBack) questions.Question {
	return questions.Question{
		Kind: questions.Blocked, Cause: questions.ByOperator, Quote: e.Detail, Options: []questions.Option{questions.RetryOption()},
		Title: fmt.Sprintf("%s, %d times in a row.", e.Reason, maxSetbacks+1),
	}
}

func checkNames(checks []verdicts.CheckResult) []string {
	names := make([]string, len(checks))
	for i, c := range checks {
		names[i] = c.Name
	}
	return names
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
