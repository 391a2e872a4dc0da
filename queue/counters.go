package queue

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
)

// Counter is a total that only rises. It is counted in the transaction that
// records what happened, so it is exact, and outlives any process.
type Counter struct {
	Name, Help string
	// Labels have fixed values, so that no counter can name a repository or a person.
	Labels []Label
}

// Label is one dimension of a counter.
type Label struct {
	Name   string
	Values []string
}

func label[T ~string](name string, values ...T) Label {
	l := Label{Name: name}
	for _, value := range values {
		l.Values = append(l.Values, string(value))
	}
	return l
}

// forOperator stands in for the kind of a question that only the operator can settle.
const forOperator questions.Kind = "operator"

var questionKinds = label("kind", questions.Decide, questions.Blocked, questions.Approval, questions.Limit, forOperator)

var (
	iterationsEnded = Counter{"iterations", "Runs of an agent, by how they ended.", []Label{
		label("role", roles.Setup, roles.Planner, roles.Builder, roles.Reviewer),
		label("outcome", "done", "skipped", "asked", "failed", "interrupted"),
	}}
	attemptsFailed = Counter{"failed_attempts", "Failed iterations, by cause.", []Label{
		label("reason", failures.RedChecks, failures.Refused, failures.NoChange, failures.Unusable, failures.NoClaim,
			failures.BadPlan, failures.TimedOut, failures.Overflowed, failures.AgentFailed, failures.RunnerDied, failures.Collided),
	}}
	verdictsReached = Counter{"verdicts", "The judge's findings on the base, on a task and on the finished work.", []Label{
		label("stage", "base", "task", "final"),
		label("outcome", verdicts.Passed, verdicts.Failed, verdicts.CouldNotRun, "unchecked"),
	}}
	questionsAsked = Counter{"questions", "Questions that were asked.", []Label{questionKinds}}
	setbacksMet    = Counter{"setbacks", "Sleeps after a fault outside the agent's work, or to keep within a rate limit.", []Label{label("kind", "fault", "paced")}}
	loopsFinished  = Counter{"finishes", "Times that a loop's work became complete.", nil}
	loopsEnded     = Counter{"endings", "Loops that are over for good.", []Label{label("ending", loop.Merged, loop.Abandoned, loop.Unreachable)}}
	modelCost      = Counter{"model_cost_usd", "What models have cost, estimates included.", nil}
	modelRequests  = Counter{"model_requests", "Requests to models.", nil}
	modelTokens    = Counter{"model_tokens", "Tokens that the gateway metered.", []Label{label("kind", "input", "output")}}
	estimatedCost  = Counter{"model_estimated_usd", "The part of the cost for which a price or a count of tokens was missing.", nil}
	noticesSettled = Counter{"notices", "Notices for the outgoing webhook, by what became of them.", []Label{label("outcome", noticeSent, noticeMoot, noticeFailed)}}
)

// Counters lists every counter.
var Counters = []Counter{
	iterationsEnded, attemptsFailed, verdictsReached, questionsAsked, setbacksMet, loopsFinished, loopsEnded,
	modelCost, modelRequests, modelTokens, estimatedCost, noticesSettled,
}

// Series returns every combination of the labels' values.
func (c Counter) Series() [][]string {
	series := [][]string{nil}
	for _, l := range c.Labels {
		var longer [][]string
		for _, values := range series {
			for _, value := range l.Values {
				longer = append(longer, append(slices.Clip(values), value))
			}
		}
		series = longer
	}
	return series
}

type seriesKey struct{ counter, labels string }

func (c Counter) key(values []string) seriesKey { return seriesKey{c.Name, strings.Join(values, " ")} }

// Counts holds an amount for each series of each counter.
type Counts map[seriesKey]float64

// Of returns the amount of one series.
func (n Counts) Of(c Counter, values ...string) float64 { return n[c.key(values)] }

func (n Counts) add(c Counter, amount float64, values ...string) {
	if amount > 0 {
		n[c.key(values)] += amount
	}
}

// store adds at most one statement to a transaction's writes.
func (n Counts) store(batch *pgx.Batch) {
	if len(n) == 0 {
		return
	}
	var counters, labels []string
	var amounts []float64
	for key, amount := range n {
		counters = append(counters, key.counter)
		labels = append(labels, key.labels)
		amounts = append(amounts, amount)
	}
	batch.Queue(`INSERT INTO counters SELECT * FROM unnest($1::text[], $2::text[], $3::float8[])`, counters, labels, amounts)
}

// countsOf counts what one transition did.
func countsOf(before, after loop.Loop, events []loop.Event) Counts {
	n := Counts{}
	for _, event := range events {
		n.addEvent(event)
	}
	for _, it := range before.Running {
		if !after.Running.Has(it.Number) {
			n.add(iterationsEnded, 1, string(it.Role), iterationOutcome(events))
		}
	}
	if q, asked := newQuestion(before, after); asked {
		n.add(questionsAsked, 1, questionKind(q))
	}
	if isComplete(after) && !isComplete(before) && before.StoppedBy == "" {
		n.add(loopsFinished, 1)
	}
	if after.Ending != "" {
		n.add(loopsEnded, 1, string(after.Ending))
	}
	return n
}

func (n Counts) addEvent(event loop.Event) {
	switch e := event.(type) {
	case loop.Spent:
		n.add(modelCost, e.Usage.CostUSD)
		n.add(modelRequests, float64(e.Usage.Requests))
		n.add(modelTokens, float64(e.Usage.InputTokens), "input")
		n.add(modelTokens, float64(e.Usage.CachedTokens), "cached")
		n.add(modelTokens, float64(e.Usage.OutputTokens), "output")
		n.add(estimatedCost, e.Usage.EstimatedUSD)
	case loop.BaseChecked:
		n.addVerdict("base", e.Verdict)
	case loop.Committed:
		n.addVerdict("task", e.Commit.Verdict)
	case loop.FinalChecked:
		n.addVerdict("final", e.Verdict)
	case loop.AttemptFailed:
		n.add(attemptsFailed, 1, string(e.Failure.Kind))
		if e.Failure.Kind == failures.RedChecks || len(e.Verdict.Checks) > 0 {
			n.add(verdictsReached, 1, "task", string(verdicts.Failed))
		}
	case loop.SetBack:
		if e.Paced {
			n.add(setbacksMet, 1, "paced")
		} else {
			n.add(setbacksMet, 1, "fault")
		}
	}
}

func (n Counts) addVerdict(stage string, v verdicts.Verdict) {
	if len(v.Checks) == 0 {
		n.add(verdictsReached, 1, stage, "unchecked")
	} else {
		n.add(verdictsReached, 1, stage, string(v.Outcome()))
	}
}

// iterationOutcome reads the events that ended an iteration.
func iterationOutcome(events []loop.Event) string {
	for _, event := range events {
		switch event.(type) {
		case loop.Planned, loop.FollowedUp, loop.Committed, loop.Reviewed:
			return "done"
		case loop.NeededNoChange:
			return "skipped"
		case loop.AgentAsked:
			return "asked"
		case loop.AttemptFailed:
			return "failed"
		}
	}
	return "interrupted"
}

// newQuestion returns the question that a transition has put before people, if any.
func newQuestion(before, after loop.Loop) (questions.Question, bool) {
	was, _ := before.Asking()
	q, asking := after.Asking()
	return q, asking && q.ID != was.ID && after.Ending == ""
}

func isComplete(l loop.Loop) bool { return loop.Next(l).Kind == loop.Complete }
