package render

import (
	"time"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/evidence"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/internal/text"
)

// Status returns the status comment.
func Status(p Page) (string, error) { return execute("status.md", statusOf(p)) }

func statusOf(p Page) status {
	s := status{Page: p, Action: shownAction(p.Loop)}
	s.Question, s.Asks = p.Asking()
	if len(p.Running) > 0 && s.Action.Role == roles.Builder && p.Running[0].Role == roles.Builder {
		s.Action.TaskID = p.Running[0].TaskID
	}
	s.Current, _ = p.Task(s.Action.TaskID)
	s.Feedback, _ = p.Unplanned()
	return s
}

// shownAction looks past a step that takes a moment, since the status is not edited again when that step ends.
func shownAction(l loop.Loop) loop.Action {
	action := loop.Next(l)
	switch {
	case action.Kind == loop.Push:
		l.Pushed = l.Head
	case action.Kind == loop.CheckBase && len(l.Tasks) > 0 && l.Preparing.Command == "":
		l.Baseline = &verdicts.Verdict{}
	}
	if next := loop.Next(l); next.Runs() {
		return next
	}
	return action
}

type status struct {
	Page
	Action   loop.Action
	Question questions.Question
	Asks     bool
	// Current is the task in hand, or the zero value.
	Current loop.Task
	// Feedback is the follow-up that the planner is to read, or the zero value.
	Feedback loop.FollowUp
}

// Attempt is the number of the attempt that is running, or about to.
func (s status) Attempt() int {
	if s.Running.On(s.Current.ID) != 0 {
		return s.Current.Used()
	}
	return s.Current.Used() + 1
}

// Unreached names the folders that the commits change and that no check reaches.
func (s status) Unreached() []string { return evidence.Gather(s.Loop, s.Commits).Unreached }

// Resumes is when the pause ends, with the day if that is another.
func (s status) Resumes() string {
	until := s.Pause.Until.UTC()
	if until.Sub(s.UpdatedAt) >= 12*time.Hour {
		return until.Format("15:04 UTC on 2 January")
	}
	return until.Format("15:04 UTC")
}

// Counted is when the loop's place in the queue was.
func (s status) Counted() string { return s.Standing.At.UTC().Format("15:04 UTC on 2 January") }

// NextMonth is the day on which a monthly budget starts anew.
func (s status) NextMonth() string {
	at := s.Standing.At.UTC()
	return time.Date(at.Year(), at.Month()+1, 1, 0, 0, 0, 0, time.UTC).Format("2 January")
}

// Facts are the parts of the line of small print.
func (s status) Facts() []string {
	var facts []string
	held := s.Config != nil && s.PushMode() != config.PushEach || !s.Action.Runs()
	if n := s.Unpushed(); n > 0 && held && s.StoppedBy == "" {
		facts = append(facts, text.Count(n, "commit")+" not pushed")
	}
	if cost := s.Cost(); cost != "" && s.Usage.UnpricedTokens == 0 && s.Budget() > 0 {
		facts = append(facts, cost+" of "+metering.Dollars(s.Budget()))
	} else if cost != "" {
		facts = append(facts, cost)
	}
	return append(facts, s.UpdatedAt.UTC().Format("updated 15:04 UTC"))
}
