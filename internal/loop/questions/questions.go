// Package questions holds what a loop asks a maintainer, and works out which option a reply chooses.
//
// A Question has numbered Options, and each Option has an Effect. When to ask, and what an Effect
// does to a loop, is decided in package loop. A reply whose meaning is in doubt chooses nothing.
package questions

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop/roles"
)

// Question is something that the loop needs from a maintainer. Only the first
// open one is shown, so that a reply of "1" can mean only one thing. All of its
// text may come from an agent or a program.
type Question struct {
	// ID counts from 1 within the loop.
	ID    int        `json:"id"`
	Kind  Kind       `json:"kind"`
	Cause Cause      `json:"cause"`
	Role  roles.Role `json:"role,omitempty"`
	// TaskID is the task that waits. Without one, the whole loop does.
	TaskID string `json:"task_id,omitempty"`
	// Title is one line, Detail is Markdown, and Quote is a program's output.
	Title   string   `json:"title"`
	Detail  string   `json:"detail,omitempty"`
	Quote   string   `json:"quote,omitempty"`
	Options []Option `json:"options,omitempty"`
	// Patch is the change that one of the options would allow.
	Patch string `json:"patch,omitempty"`
	// Diff is set if the question asks for a change to be approved.
	Diff Diff `json:"diff,omitzero"`
	// Key is set if the question is about an API key that the provider refused.
	Key Key `json:"key,omitzero"`
	// AskedAt is when it was first shown; zero while it queues behind another.
	AskedAt  time.Time `json:"asked_at,omitzero"`
	Reminded bool      `json:"reminded,omitempty"`
	Answer   *Answer   `json:"answer,omitempty"`
}

// Choices returns the options that have a number.
func (q Question) Choices() []Option {
	if q.Retries() {
		return q.Options[:len(q.Options)-1]
	}
	return q.Options
}

// Retries reports whether the question takes the reply "retry".
func (q Question) Retries() bool {
	return len(q.Options) > 0 && q.Options[len(q.Options)-1].Effect == Retry
}

// Offers reports whether one of the options has that effect.
func (q Question) Offers(effect Effect) bool {
	return slices.ContainsFunc(q.Options, func(o Option) bool { return o.Effect == effect })
}

// ApprovesPush reports whether the question asks for the approval of a push.
func (q Question) ApprovesPush() bool { return q.Kind == Approval && q.Cause == ByPush }

// Chosen returns the option that the answer picked by number.
func (q Question) Chosen() (Option, bool) {
	if q.Answer == nil || q.Answer.Choice == 0 {
		return Option{}, false
	}
	return q.Options[q.Answer.Choice-1], true
}

// Said returns the answer in words: the chosen option, and whatever was added.
func (q Question) Said() string {
	said := q.Answer.Text
	if option, ok := q.Chosen(); ok {
		said = strings.TrimSpace(option.Label+". "+option.Detail) + "\n" + said
	}
	return cmp.Or(strings.TrimSpace(said), "Retry.")
}

// Kind is what a waiting loop needs.
type Kind string

// The kinds of question.
const (
	Decide   Kind = "decide"
	Blocked  Kind = "blocked"
	Approval Kind = "approval"
	Limit    Kind = "limit"
)

// Cause is where a question comes from.
type Cause string

// The causes of questions.
const (
	ByAgent      Cause = "agent"
	ByConfig     Cause = "config"
	ByBase       Cause = "base"
	ByRecipe     Cause = "recipe"
	ByOperator   Cause = "operator" // only whoever runs ralphbot can fix it
	ByPush       Cause = "push"
	ByChecks     Cause = "checks"
	ByAttempts   Cause = "attempts"
	ByIterations Cause = "iterations"
	ByBudget     Cause = "budget"
	ByTime       Cause = "time"
	ByReview     Cause = "review"
	ByCI         Cause = "ci"
	ByPlan       Cause = "plan"
)

// Option is one numbered choice. A Retry option comes last and has no number:
// it is chosen by the word, or by a reply in prose.
type Option struct {
	Label       string `json:"label"`
	Detail      string `json:"detail,omitempty"`
	Recommended bool   `json:"recommended,omitempty"`
	Effect      Effect `json:"effect,omitempty"`
	// Subjects are the hosts, checks or findings that the effect is about.
	Subjects []string `json:"subjects,omitempty"`
}

// Effect is what choosing an option does, beyond telling the agent.
type Effect string

// The effects of options.
const (
	Retry         Effect = "retry"
	DropTask      Effect = "drop-task"
	AllowHosts    Effect = "allow-hosts"
	AllowChange   Effect = "allow-change"
	MakeDue       Effect = "make-due"
	SkipChecks    Effect = "skip-checks"
	SkipSetup     Effect = "skip-setup"
	AddChecks     Effect = "add-checks"
	GoUnchecked   Effect = "go-unchecked"
	RaiseLimit    Effect = "raise-limit"
	ApprovePlan   Effect = "approve"
	ApprovePush   Effect = "approve-push"
	ApproveRecipe Effect = "approve-recipe"
	RejectRecipe  Effect = "reject-recipe"
	WaiveCI       Effect = "waive-ci"
	Replan        Effect = "replan"
	WaiveReview   Effect = "waive-review"
	DropRemoved   Effect = "drop-removed"
	RedoRemoved   Effect = "redo-removed"
	// FollowBranch continues on a branch that somebody else made. Its Subjects are that branch's tip
	// and the tip's base commit.
	FollowBranch Effect = "follow-branch"
	PushAgain    Effect = "push-again"
	EndLoop      Effect = "end-loop"
	TryAgain     Effect = "try-again"
)

// Answer is a maintainer's reply to a question, as it was read.
type Answer struct {
	By  string `json:"by"`
	URL string `json:"url,omitempty"`
	// Choice is the option's number, or 0.
	Choice int `json:"choice,omitempty"`
	// Text is what was said in words, beyond the choice.
	Text string `json:"text,omitempty"`
	// Withdrawn means that nobody answered: what was asked about has changed.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// Diff names the two ends of a change that a question is about.
type Diff struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Key names a model's API key without giving it away.
type Key struct {
	// Name is the variable that holds it, or whatever else a runner knows the credential by.
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
}

// RetryOption returns the option that the reply "retry" chooses.
func RetryOption() Option { return Option{Label: "Retry", Effect: Retry} }
