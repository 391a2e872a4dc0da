package loop

import (
	"slices"

	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
)

// Effort counts the attempts at one piece of work.
type Effort struct {
	Attempts int `json:"attempts,omitempty"`
	// Forgiven is the number of attempts that no longer count against the
	// limit, because a maintainer has answered since, or their runner died.
	Forgiven int `json:"forgiven,omitempty"`
	// Deaths counts the attempts whose runner died.
	Deaths int `json:"deaths,omitempty"`
	// Failures holds the latest few, oldest first.
	Failures []failures.Failure `json:"failures,omitempty"`
	// Repeats counts how many times in a row the latest failure has repeated the one before it.
	Repeats int `json:"repeats,omitempty"`
	// Escalated is set for good once a failure has repeated.
	Escalated bool `json:"escalated,omitempty"`
}

const (
	keptFailures = 4
	// freeDeaths is how often a runner may die on one task at no cost in
	// attempts. After that the task itself may be what kills it.
	freeDeaths = 10
)

// Used is the number of attempts that count against the limit.
func (e Effort) Used() int { return e.Attempts - e.Forgiven }

// LastFailure returns the latest failure, or the zero value.
func (e Effort) LastFailure() failures.Failure {
	if len(e.Failures) == 0 {
		return failures.Failure{}
	}
	return e.Failures[len(e.Failures)-1]
}

func (e *Effort) fail(f failures.Failure) {
	if f.Kind == failures.RunnerDied {
		e.Deaths++
		if e.Deaths <= freeDeaths {
			e.Forgiven = min(e.Forgiven+1, e.Attempts)
			if len(e.Failures) > 0 {
				return // the failure before it is still the one that the agent needs to hear of
			}
		}
	}
	last := e.LastFailure()
	if e.Used() > 1 && f.Kind == last.Kind && f.Signature == last.Signature && f.Kind != failures.RunnerDied {
		e.Repeats++
		e.Escalated = true
	} else {
		e.Repeats = 0
	}
	kept := e.Failures[max(0, len(e.Failures)-keptFailures+1):]
	e.Failures = append(slices.Clone(kept), f)
}

func (e *Effort) forgive() {
	e.Forgiven = e.Attempts
	e.Repeats = 0
}

// EffortAt returns the attempts at the work that an iteration is for.
func (l Loop) EffortAt(role roles.Role, taskID string) Effort { return *effortOf(&l, role, taskID) }

func effortOf(l *Loop, role roles.Role, taskID string) *Effort {
	if t := l.task(taskID); t != nil && role == roles.Builder {
		return &t.Effort
	}
	switch role {
	case roles.Setup:
		return &l.Repair.Effort
	case roles.Reviewer:
		return &l.Review.Effort
	default:
		return &l.Planning
	}
}
