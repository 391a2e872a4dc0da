package sync

import (
	"time"

	"github.com/ralphbot/ralphbot/github/internal/render"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loopquery"
)

// View is what GitHub was last seen to show for a loop. It only saves requests:
// Sync reaches the same result from an older View, or from none. It is stored as
// JSON, and fields are only ever added.
type View struct {
	// Standing is not stored: the caller sets it before each Sync.
	Standing loopquery.Position `json:"-"`
	// Intact is not stored either. The caller sets it if this is what the last Sync returned.
	// Then no write can have been forgotten, and GitHub need not be asked.
	Intact bool `json:"-"`

	PullNumber int    `json:"pull_number,omitempty"`
	PullURL    string `json:"pull_url,omitempty"`
	PullHash   string `json:"pull_hash,omitempty"`
	// PullCommits and PullAt are the loop's number of pushed commits and its UpdatedAt when the body was last written.
	PullCommits int       `json:"pull_commits,omitempty"`
	PullAt      time.Time `json:"pull_at,omitzero"`
	// ReadyAt is the head at which the pull request was made ready. If a person
	// turns it back into a draft, it stays one until there is a newer head.
	ReadyAt string `json:"ready_at,omitempty"`
	// RestoredAt is copied from the loop once it has been checked whether the restored branch needs a new pull request.
	RestoredAt time.Time `json:"restored_at,omitzero"`
	// OffDefault means that the pull request's base is not the default branch.
	OffDefault bool `json:"off_default,omitempty"`

	StatusID   int64  `json:"status_id,omitempty"`
	StatusHash string `json:"status_hash,omitempty"`
	// StatusAt is the loop's UpdatedAt when the status was known to be right.
	StatusAt time.Time `json:"status_at,omitzero"`
	// ProgressAt is when the status was written, if it told of nothing but progress.
	ProgressAt time.Time `json:"progress_at,omitzero"`

	// Milestone is how far the loop had come then.
	Milestone milestone `json:"milestone,omitzero"`
	// Comments holds the ids of all other comments, or skipped, by their keys.
	Comments map[string]int64 `json:"comments,omitempty"`
	// DeletedQuestions is copied from the loop once the open question's comment has been looked for.
	DeletedQuestions int `json:"deleted_questions,omitempty"`
	// CheckRuns counts the commits, from the first, that have their check run.
	CheckRuns int `json:"check_runs,omitempty"`
	// CheckRunAt is the last of them. If it is no longer in that place, people have removed commits.
	CheckRunAt string `json:"check_run_at,omitempty"`
	// CheckRunInDoubt means that the request for the next one failed, and may have made it.
	CheckRunInDoubt bool `json:"check_run_in_doubt,omitempty"`
	// CleanedUp means that the label and the branches of an ended loop have been removed, as far as they should be.
	CleanedUp bool `json:"tidied,omitempty"`
	// Erasures are copied from the loop once the deleted words have been taken out of ralphbot's texts on GitHub too.
	Erasures loop.Erasures `json:"erasures,omitzero"`
}

// QuestionComment returns the id of the comment that asks a question, or 0 if there is none yet.
func (v View) QuestionComment(question int) int64 {
	return max(0, v.Comments[render.QuestionKey(question)])
}
