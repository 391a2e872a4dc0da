package sync

import (
	"context"
	"net/http"
	"regexp"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/ratelimit"
	"github.com/ralphbot/ralphbot/github/internal/render"
	"github.com/ralphbot/ralphbot/github/internal/source"
	"github.com/ralphbot/ralphbot/internal/loop"
)

const statusKey = "status"

var updatedAt = regexp.MustCompile(`(?m)updated \d\d:\d\d UTC$`)

// statusHash leaves out the time, which alone is not worth an edit.
func statusHash(body string) string { return hash(updatedAt.ReplaceAllString(body, "")) }

func (s *loopSync) syncStatus(ctx context.Context) error {
	body, err := render.Status(s.page())
	if err != nil {
		return err
	}
	want := statusHash(s.marked(statusKey, body))
	if s.view.StatusHash == want && (s.view.Intact || s.view.StatusAt.Equal(s.loop.UpdatedAt)) {
		return nil
	}
	if s.progressIsRecent() {
		return nil
	}
	if until, tooSoon := s.nextProgressEdit(); tooSoon {
		return ratelimit.Postponed{Until: until}
	}
	if s.view.StatusID != 0 {
		err = s.editStatus(ctx, body)
	}
	if deleted := client.Status(err) == http.StatusNotFound; deleted || s.view.StatusID == 0 {
		err = s.createStatus(ctx, body)
	}
	if err != nil {
		// The write may have taken effect all the same.
		s.view.StatusHash = ""
		return err
	}
	s.view.StatusHash = want
	s.view.StatusAt = s.loop.UpdatedAt
	s.view.ProgressAt = time.Time{}
	if s.onlyProgress() {
		s.view.ProgressAt = time.Now()
		s.view.Milestone = milestoneOf(s.loop)
	}
	return nil
}

// A milestone is the part of a working loop's state whose every change is worth an edit. GitHub allows an installation
// only 500 writes an hour, so a task that goes well has one. The last has none, since the end comes next.
type milestone struct {
	Done, Total, Retries int
	Repair               loop.RepairStage
	// Command is the one that a slow check of the base has come to.
	Command string
}

func milestoneOf(l loop.Loop) milestone {
	m := milestone{Repair: l.Repair.Stage, Command: l.Preparing.Command}
	m.Done, m.Total = l.Progress()
	m.Done = max(0, min(m.Done, m.Total-1))
	for _, t := range l.Tasks {
		m.Retries += max(0, t.Attempts-1)
	}
	return m
}

// progressLag is how old a status may get before any progress is worth an edit.
const progressLag = 15 * time.Minute

// progressIsRecent reports whether the status is near enough to a loop that is simply at work.
func (s *loopSync) progressIsRecent() bool {
	return s.view.Intact && s.view.StatusHash != "" && s.onlyProgress() && time.Since(s.view.ProgressAt) < progressLag && s.view.Milestone == milestoneOf(s.loop)
}

// progressEvery is the least time between two edits that tell of nothing but progress.
const progressEvery = 2 * time.Second

// onlyProgress reports whether the loop is simply at work, with nothing that a person should see at once.
func (s *loopSync) onlyProgress() bool { return s.loop.Unattended() && s.view.Standing.Hold == "" }

// nextProgressEdit says when more progress may be shown, and whether it is too soon for that now.
func (s *loopSync) nextProgressEdit() (until time.Time, tooSoon bool) {
	until = s.view.ProgressAt.Add(progressEvery)
	left := time.Until(until) // if it is more than progressEvery, another machine's clock is wrong
	return until, s.view.Intact && s.onlyProgress() && left > 0 && left <= progressEvery
}

func (s *loopSync) statusPlace() place { return place{s.loop.Issue.Number, source.Comment} }

func (s *loopSync) createStatus(ctx context.Context, body string) error {
	found, err := s.find(ctx, s.statusPlace(), statusKey)
	if err != nil {
		return err
	}
	s.view.StatusID = found.ID
	s.view.StatusHash = ""
	if found.ID != 0 {
		return s.editStatus(ctx, body)
	}
	s.view.StatusID, err = s.post(ctx, s.loop.Issue.Number, statusKey, body)
	return err
}

// editStatus reads the comment first, unless the view says that its text differs. An equal hash does
// not prove that GitHub has that text: a later sync may have changed it, and its view been lost.
func (s *loopSync) editStatus(ctx context.Context, body string) error {
	want := s.marked(statusKey, body)
	if s.view.StatusHash == "" || s.view.StatusHash == statusHash(want) {
		shown, err := client.Get[client.Text](ctx, s.repo.API, source.Comment.Path(s.loop.Issue.Number, s.view.StatusID))
		if err != nil || statusHash(shown.Body) == statusHash(want) {
			return client.Wrap("reading the status", err)
		}
	}
	return client.Wrap("editing the status", s.edit(ctx, s.statusPlace(), s.view.StatusID, want))
}
