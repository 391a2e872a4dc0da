package sync

import (
	"context"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/render"
	"github.com/ralphbot/ralphbot/internal/erase"
	"github.com/ralphbot/ralphbot/internal/loop"
)

// syncErasures takes the words of deleted comments out of texts that are otherwise written
// once or seldom: the pull request's body, even of a closed one, and ralphbot's comments.
func (s *loopSync) syncErasures(ctx context.Context) error {
	if s.view.Erasures.Words != s.loop.Erasures.Words && s.view.PullNumber != 0 {
		if err := s.rewordPull(ctx); err != nil {
			return err
		}
	}
	if s.view.Erasures.Echoes != s.loop.Erasures.Echoes {
		// The loop no longer has the words, so each comment is rendered again and compared.
		page := s.page()
		answered := page
		answered.Ending = "" // or the responses that an ended loop has made would not be rendered
		for _, c := range slices.Concat(render.Thread(page), render.FollowUps(answered)) {
			if err := s.reword(ctx, c); err != nil && !client.Rejected(err) {
				return err
			}
		}
	}
	s.view.Erasures = s.loop.Erasures
	return nil
}

// rewordPull renders the body again. People may have changed the title, so that is
// replaced only if the planner's title held the deleted words.
func (s *loopSync) rewordPull(ctx context.Context) error {
	pull, err := s.repo.Pull(ctx, s.view.PullNumber)
	if err != nil {
		return err
	}
	return s.editPull(ctx, pull, strings.Contains(loop.Title(s.loop), erase.Mark) && s.view.Erasures.Echoes != s.loop.Erasures.Echoes)
}

// reword brings a comment that has been posted up to date.
func (s *loopSync) reword(ctx context.Context, c render.Comment) error {
	shown, err := s.find(ctx, placeOf(c), c.Key)
	if err != nil || shown.ID == 0 {
		return err
	}
	body, err := c.Body()
	want := s.marked(c.Key, body)
	if err != nil || want == shown.Body {
		return err
	}
	return client.Wrap("rewording "+c.Key, s.edit(ctx, placeOf(c), shown.ID, want))
}
