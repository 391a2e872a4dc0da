package sync

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/render"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
)

// syncPull opens the pull request after the first push, keeps its body up to date, and makes it ready when the loop is complete.
func (s *loopSync) syncPull(ctx context.Context) error {
	if s.loop.Adopted() {
		return nil // its title, its body and whether it is a draft stay its author's
	}
	if s.loop.Pushed == "" || s.loop.Ending != "" && s.view.PullNumber != 0 || len(s.loop.Commits) == 0 && s.view.PullNumber == 0 {
		return nil
	}
	if err := s.forgetSuperseded(ctx); err != nil {
		return err
	}
	if s.draftIsRecent() {
		return nil
	}
	want, err := s.pullHash()
	if err != nil {
		return err
	}
	ready := loop.Next(s.loop).Kind == loop.Complete && s.loop.Pushed == s.loop.Head && s.view.ReadyAt != s.loop.Head
	if s.view.PullNumber != 0 && s.view.PullHash == want && !ready {
		return nil
	}
	pull, err := s.ensurePull(ctx)
	if err != nil || pull.Number == 0 {
		return err
	}
	s.view.PullNumber = pull.Number
	s.view.PullURL = pull.URL
	s.view.PullHash = ""
	if pull.State != "open" {
		return nil
	}
	retitle, err := s.titleIsOutdated(ctx, pull, ready)
	if err != nil {
		return err
	}
	if err := s.editPull(ctx, pull, retitle); err != nil || !ready {
		return err
	}
	if pull.Draft {
		if err := s.repo.MarkReady(ctx, pull.NodeID); err != nil {
			return fmt.Errorf("making the pull request ready: %w", err)
		}
	}
	if err := s.requestReviews(ctx); err != nil {
		return err
	}
	s.view.ReadyAt = s.loop.Head
	return nil
}

// titleIsOutdated reports whether the title of a pull request that becomes ready differs from the work's, and is not a person's.
func (s *loopSync) titleIsOutdated(ctx context.Context, pull client.PullRequest, ready bool) (bool, error) {
	if !ready || pull.Title == render.PullTitle(s.loop) || pull.User.ID != s.bot.ID {
		return false, nil
	}
	events, err := s.repo.History(ctx, pull.Number)
	return !slices.ContainsFunc(events.Only("renamed"), func(e client.IssueEvent) bool { return e.Actor.ID != s.bot.ID }), err
}

// draftLag is how far the body of a draft may fall behind its loop, measured by the loop's UpdatedAt.
const draftLag = 30 * time.Minute

// draftIsRecent reports whether an edit of the draft's body, which costs two requests, can wait. While tasks
// go on, it waits until draftLag has passed. The status comment shows each commit.
func (s *loopSync) draftIsRecent() bool {
	if !s.view.Intact || s.view.PullNumber == 0 || s.view.PullHash == "" || s.view.ReadyAt != "" || !s.onlyProgress() {
		return false
	}
	_, tooSoon := s.nextProgressEdit()
	shown := len(s.page().Shown())
	return tooSoon || s.view.PullCommits <= shown && s.loop.UpdatedAt.Sub(s.view.PullAt) < draftLag
}

// forgetSuperseded makes way for a new pull request, if the old one was closed
// with its branch. GitHub does not reopen one whose branch was made anew.
func (s *loopSync) forgetSuperseded(ctx context.Context) error {
	if s.view.PullNumber != 0 && !s.view.RestoredAt.Equal(s.loop.RestoredAt) {
		pull, err := s.ensurePull(ctx)
		if err != nil {
			return err
		}
		if pull.Superseded(s.loop) {
			s.view.PullNumber = 0
			s.view.PullURL = ""
			s.view.ReadyAt = ""
		}
	}
	s.view.RestoredAt = s.loop.RestoredAt
	return nil
}

type pullEdit struct {
	Title string `json:"title,omitempty"`
	Body  string `json:"body,omitempty"`
}

func (s *loopSync) editPull(ctx context.Context, pull client.PullRequest, retitle bool) error {
	s.view.OffDefault = pull.Base.Ref != pull.Base.Repo.DefaultBranch
	var edit pullEdit
	if retitle {
		edit.Title = render.PullTitle(s.loop)
	}
	body, err := render.PullBody(s.page(), pull.Body, s.marker)
	if body != pull.Body {
		edit.Body = body
	}
	if err == nil && edit != (pullEdit{}) {
		_, err = client.Send[struct{}](ctx, s.repo.API, http.MethodPatch, fmt.Sprintf("pulls/%d", pull.Number), edit)
	}
	if err == nil {
		s.view.PullHash, err = s.pullHash()
		s.view.PullCommits = len(s.page().Shown())
		s.view.PullAt = s.loop.UpdatedAt
	}
	return client.Wrap("editing the pull request", err)
}

// pullHash leaves out the time, and the cost while it is rising: neither is worth an edit.
func (s *loopSync) pullHash() (string, error) {
	p := s.page()
	p.UpdatedAt = p.CreatedAt
	if loop.Next(s.loop).Runs() {
		p.Usage = metering.Usage{}
	}
	text, err := render.Pull(p)
	return hash(text), err
}

// ensurePull returns the loop's pull request, or the zero value if there can be none now.
func (s *loopSync) ensurePull(ctx context.Context) (client.PullRequest, error) {
	if s.view.PullNumber != 0 {
		return s.repo.Pull(ctx, s.view.PullNumber)
	}
	pull, err := s.findPull(ctx)
	if err != nil || pull.Number != 0 || s.loop.Ending != "" {
		return pull, err
	}
	pull, err = s.createPull(ctx)
	if client.PullExists(err) {
		if found, err := s.findPull(ctx); err != nil || found.Number != 0 {
			return found, err
		}
	}
	if client.NoCommits(err) && loop.Next(s.loop).Runs() {
		// The base has these commits already. The next push brings a new one.
		return client.PullRequest{}, nil
	}
	return pull, client.Wrap("opening a pull request from "+s.loop.Branch, err)
}

// findPull takes the pull request that has our marker, or an open one from the
// branch that we or a maintainer opened. An outsider's would let them end the loop.
func (s *loopSync) findPull(ctx context.Context) (client.PullRequest, error) {
	pulls, err := s.repo.PullsFrom(ctx, s.loop.Branch)
	if err != nil {
		return client.PullRequest{}, err
	}
	for _, pull := range pulls {
		if pull.User.ID == s.bot.ID && strings.Contains(pull.Body, s.marker("begin")) && !pull.Superseded(s.loop) {
			return pull, nil
		}
	}
	for _, pull := range pulls {
		switch {
		case pull.State != "open" || s.loop.Ending != "":
		case pull.User.ID == s.bot.ID:
			return pull, nil
		case pull.Base.Ref == s.loop.Base:
			if may, err := s.repo.IsMaintainer(ctx, pull.User); err != nil || may {
				return pull, err
			}
		}
	}
	return client.PullRequest{}, nil
}

type newPull struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	Head  string `json:"head"`
	Base  string `json:"base"`
	Draft bool   `json:"draft"`
}

// createPull opens a draft, or an ordinary pull request if the repository cannot have drafts.
// If the loop's base is gone, it takes the default branch.
func (s *loopSync) createPull(ctx context.Context) (client.PullRequest, error) {
	defaultBranch, err := s.repo.DefaultBranch(ctx)
	if err != nil {
		return client.PullRequest{}, err
	}
	template, err := pullTemplate(ctx, s.repo)
	if err != nil {
		return client.PullRequest{}, err
	}
	request := newPull{Title: render.PullTitle(s.loop), Head: s.loop.Branch, Base: s.loop.Base, Draft: true}
	for {
		s.view.OffDefault = request.Base != defaultBranch
		body, err := render.PullBody(s.page(), render.Outline(template, s.marker), s.marker)
		if err != nil {
			return client.PullRequest{}, err
		}
		request.Body = body
		pull, err := client.Send[client.PullRequest](ctx, s.repo.API, http.MethodPost, "pulls", request)
		switch {
		case request.Draft && client.NoDrafts(err):
			request.Draft = false
		case s.view.OffDefault && client.InvalidField(err, "base"):
			request.Base = defaultBranch
		default:
			return pull, err
		}
	}
}
