package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/loopquery"
	"github.com/ralphbot/ralphbot/queue"
)

// summary is what is shown of a loop both in the list and on the loop's own page.
type summary struct {
	queue.Entry
	Mark mark
	// Now is a sentence on what the loop does, or waits for.
	Now string
	// Question is the open one, if any.
	Question    *questions.Question
	Done, Total int
}

// running returns the iterations that are running now. A loop without a runner has none.
func running(e queue.Entry) []loop.Iteration {
	if e.Status != queue.Running {
		return nil
	}
	return e.Loop.Running
}

func summarise(e queue.Entry) summary {
	s := summary{Entry: e}
	s.Done, s.Total = e.Loop.Progress()
	if q, asking := e.Loop.Asking(); asking && e.Loop.Ending == "" {
		s.Question = &q
	}
	s.Mark, s.Now = s.state()
	return s
}

func (s summary) state() (mark, string) {
	l := s.Loop
	switch {
	case s.Standing.Hold == queue.HoldForOperator:
		return mark{"warn", "pause", "Set aside"}, "ralphbot cannot use its record of this loop. Nothing is lost, and the server's log tells the operator why."
	case l.Ending == loop.Merged:
		return mark{"merged", "merge", "Merged"}, "The pull request was merged."
	case l.Ending == loop.Unreachable:
		return mark{"plain", "skip", "Closed"}, "The issue or its repository is out of reach."
	case l.Ending != "":
		return mark{"plain", "skip", "Closed"}, "Closed without merging."
	case l.StoppedBy != "":
		return mark{"plain", "pause", "Stopped"}, "Stopped by " + l.StoppedBy + ". Its work is kept."
	case s.Question != nil:
		return mark{"warn", "ask", "Needs you"}, titleOf(*s.Question)
	case s.Status == queue.Complete && len(l.Commits) == 0 && s.PullNumber != 0:
		return mark{"good", "check", "Finished"}, "Finished without a change."
	case s.Status == queue.Complete && len(l.Commits) == 0:
		return mark{"good", "check", "Finished"}, "Finished without a change. There is no pull request."
	case s.Status == queue.Complete:
		return mark{"good", "pull", "Ready for review"}, "The work is done, in " + count(len(l.Commits), "commit") + "."
	case s.Status == queue.Running:
		return mark{"info", "run", "Working"}, s.activity()
	case s.Standing.Hold == loopquery.ForPause:
		return mark{"plain", "clock", "Paused"}, "The operator has paused all loops."
	case s.Standing.Hold == loopquery.ForBudget:
		return mark{"plain", "clock", "Paused"}, "This account has used up its monthly budget."
	case s.Status == queue.Sleeping:
		return mark{"plain", "clock", "Paused"}, page.Sentence(strings.TrimSuffix(l.Pause.Reason, ".")) + ". It resumes by itself."
	}
	return mark{"plain", "clock", "Queued"}, "Waiting for a runner."
}

// titleOf leaves an agent's words as they are.
func titleOf(q questions.Question) string {
	if q.Cause == questions.ByAgent {
		return q.Title
	}
	return page.Sentence(q.Title)
}

func (s summary) activity() string {
	var doing []string
	for _, it := range running(s.Entry) {
		doing = append(doing, job(s.Loop, it.Role, it.TaskID))
	}
	between := map[loop.ActionKind]string{
		loop.Configure:  "Reading the config.",
		loop.CheckBase:  "Checking `" + s.Loop.Base + "` before any change.",
		loop.Push:       "Pushing.",
		loop.CheckFinal: "Checking the result.",
	}
	return cmp.Or(strings.Join(doing, " · "), between[loop.Next(s.Loop).Kind], "Starting the next iteration.")
}

// job names what an iteration is for.
func job(l loop.Loop, role roles.Role, taskID string) string {
	switch {
	case role == roles.Setup:
		return "Repairing the recipe"
	case role == roles.Reviewer:
		return "Reviewing the result"
	case role == roles.Planner && taskID != "":
		return "Splitting " + taskID
	case role == roles.Planner:
		return "Planning"
	}
	if t, ok := l.Task(taskID); ok {
		return taskID + ": " + t.Title
	}
	return taskID
}

// Progress is a bar that shows the share of tasks that are done.
func (s summary) Progress() meter {
	tone := s.Mark.Tone
	if tone == "warn" {
		tone = "info"
	}
	return meter{tone, percent(float64(s.Done), float64(s.Total))}
}

// Path returns the address of the loop's page.
func (s summary) Path() string { return "/loops/" + s.Loop.ID }

// onGitHub returns the address of a page of the repository, or "" if that is not known.
func (s summary) onGitHub(path string) string {
	repo, ok := strings.CutSuffix(s.Loop.Issue.URL, fmt.Sprint("/issues/", s.Loop.Issue.Number))
	if !ok {
		return ""
	}
	return repo + path
}

// PullURL is empty while there is no pull request.
func (s summary) PullURL() string {
	if s.PullNumber == 0 {
		return ""
	}
	return s.onGitHub(fmt.Sprint("/pull/", s.PullNumber))
}

// QuestionURL leads to the open question's comment, or to the issue until that is posted.
func (s summary) QuestionURL() string {
	var view github.View
	if json.Unmarshal(s.View, &view) == nil {
		if id := view.QuestionComment(s.Question.ID); id != 0 {
			return fmt.Sprint(s.Loop.Issue.URL, "#issuecomment-", id)
		}
	}
	return s.Loop.Issue.URL
}

// CommitURL is empty for a commit that GitHub does not have.
func (s summary) CommitURL(id string) string {
	if s.Loop.Pushed == "" {
		return ""
	}
	unpushed := false
	for _, c := range s.Loop.Commits {
		unpushed = unpushed || c.Parent == s.Loop.Pushed
		if c.ID == id && !unpushed {
			return s.onGitHub("/commit/" + id)
		}
	}
	return ""
}
