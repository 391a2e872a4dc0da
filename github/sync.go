package github

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/render"
	"github.com/ralphbot/ralphbot/internal/loop"
)

// View is what GitHub was last seen to show for a loop. It only saves requests:
// Sync reaches the same result from an older View, or from none. It is stored as
// JSON, and fields are only ever added.
type View struct {
	// Standing is not remembered: the caller sets it before each Sync.
	Standing loop.Standing `json:"-"`
	// Intact, likewise, promises that this is what the last Sync returned, so GitHub need not be asked what that did.
	Intact bool `json:"-"`

	PullNumber int    `json:"pull_number,omitempty"`
	PullURL    string `json:"pull_url,omitempty"`
	PullHash   string `json:"pull_hash,omitempty"`
	// PullCommits and PullAt are the count of commits that its body was written for, and the loop's UpdatedAt then.
	PullCommits int       `json:"pull_commits,omitempty"`
	PullAt      time.Time `json:"pull_at,omitzero"`
	// ReadyAt is the head at which the pull request was made ready. If a person
	// turns it back into a draft, it stays one until there is a newer head.
	ReadyAt string `json:"ready_at,omitempty"`
	// RestoredAt is the loop's, once the pull request is known to have outlived that.
	RestoredAt time.Time `json:"restored_at,omitzero"`
	// OffDefault means that its base is not the default branch.
	OffDefault bool `json:"off_default,omitempty"`

	StatusID   int64  `json:"status_id,omitempty"`
	StatusHash string `json:"status_hash,omitempty"`
	// StatusAt is the loop's UpdatedAt when the status was known to be right.
	StatusAt time.Time `json:"status_at,omitzero"`
	// ProgressAt is when the status was written, if it told of nothing but progress.
	ProgressAt time.Time `json:"progress_at,omitzero"`

	// Comments holds the ids of all other comments, or unsaid, by their keys.
	Comments map[string]int64 `json:"comments,omitempty"`
	// CheckRuns counts the commits, from the first, that have their check run.
	CheckRuns int `json:"check_runs,omitempty"`
	// CheckRunAt is the last of them. If it is no longer in that place, people have removed commits.
	CheckRunAt string `json:"check_run_at,omitempty"`
	// CheckRunInDoubt means that the request for the next one failed, and may have made it.
	CheckRunInDoubt bool `json:"check_run_in_doubt,omitempty"`
	// Tidied means that the label and the branches of an ended loop have been seen to.
	Tidied bool `json:"tidied,omitempty"`
}

// syncer is one run of Sync.
type syncer struct {
	*repo
	loop loop.Loop
	view View
	bot  account
	// listed holds the App's comments by marker, for each place that has been searched.
	listed map[place]map[string]posted
}

// Sync renders what GitHub should show for the loop and sends the difference.
// It returns the view so far also with an error. Calls for one loop must not overlap.
func (a *App) Sync(ctx context.Context, l loop.Loop, v View) (View, error) {
	if l.Ending == loop.Unreachable {
		return v, nil
	}
	ctx = withErrand(ctx, errand{priority: urgent})
	r, err := a.open(ctx, keyOf(l.Issue))
	if err != nil {
		return v, err
	}
	s := &syncer{repo: r, loop: l, view: v, listed: map[place]map[string]posted{}}
	s.view.Comments = map[string]int64{}
	maps.Copy(s.view.Comments, v.Comments)
	if s.bot, err = r.self(ctx); err != nil {
		return v, err
	}
	err = s.syncParts(ctx)
	return s.view, err
}

// syncParts sends questions first, since the loop waits on them. One part's failure or
// wait does not hide the others, unless GitHub wants no more requests.
func (s *syncer) syncParts(ctx context.Context) error {
	// A pull request or a status that is new, or ready, is news. The rest are edits.
	pull, status := background, background
	if s.view.PullNumber == 0 || !loop.Next(s.loop).Runs() && s.view.ReadyAt != s.loop.Head {
		pull = normal
	}
	if s.view.StatusID == 0 {
		status = normal
	}
	var failures []error
	var soonest postponed
	for _, part := range []struct {
		priority priority
		sync     func(context.Context) error
	}{{urgent, s.syncThread}, {pull, s.syncPull}, {normal, s.tidy}, {status, s.syncStatus}, {background, s.syncChecks}, {normal, s.syncFollowUps}} {
		err := part.sync(withErrand(ctx, errand{priority: part.priority, writes: true}))
		if wait, is := errors.AsType[postponed](err); is {
			if soonest.until.IsZero() || wait.until.Before(soonest.until) {
				soonest = wait
			}
			continue
		}
		if _, limited := RetryAfter(err); limited || Gone(err) {
			return err
		}
		// Locks are seldom lifted, and a loop that is not running syncs again when it is resumed.
		if refused(err, http.StatusForbidden, "is locked") && (s.loop.Ending != "" || s.loop.StoppedBy != "") {
			continue
		}
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil || soonest.until.IsZero() {
		return err
	}
	return soonest
}

func (s *syncer) page() render.Page {
	p := render.Page{Loop: s.loop, Standing: s.view.Standing, RepoURL: s.url, LogURL: s.logURL(), Pull: s.view.PullNumber, OffDefault: s.view.OffDefault, WasReady: s.view.ReadyAt != ""}
	if q, asking := s.loop.Asking(); asking {
		if id := s.view.Comments[render.QuestionKey(q.ID)]; id > 0 {
			p.QuestionURL = fmt.Sprintf("%s/issues/%d#issuecomment-%d", s.url, s.loop.Issue.Number, id)
		}
	}
	return p
}

// logURL is the loop's page, or "" if the dashboard has no public address.
func (s *syncer) logURL() string {
	if s.app.dashboardURL == "" {
		return ""
	}
	return s.app.dashboardURL + "/loops/" + url.PathEscape(s.loop.ID)
}

// marker names one thing of one loop in a hidden comment. Anyone can copy it, so
// it counts only in what the App's own user wrote.
func (s *syncer) marker(key string) string {
	return fmt.Sprintf("<!-- ralphbot:v1 %s %s -->", url.QueryEscape(s.loop.ID), url.QueryEscape(key))
}

func hash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
