package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"
)

// LabelName is the label that starts a loop.
const LabelName = "ralph"

// A Label is on an issue.
type Label struct {
	Name string `json:"name"`
}

// IsOurs ignores letter case, as GitHub does.
func (l Label) IsOurs() bool { return strings.EqualFold(l.Name, LabelName) }

// An Issue has the fields that the API and webhooks both give. It is stored as part of a delivery.
type Issue struct {
	Number    int       `json:"number"`
	NodeID    string    `json:"node_id"`
	State     string    `json:"state"`
	Title     string    `json:"title"`
	Body      string    `json:"body"`
	User      Account   `json:"user"`
	Labels    []Label   `json:"labels"`
	Comments  int       `json:"comments"`
	UpdatedAt time.Time `json:"updated_at"`
	// Pull is set if the issue is a pull request.
	Pull *struct{} `json:"pull_request"`
}

// HasOurLabel reports whether the issue has the label that starts a loop.
func (i Issue) HasOurLabel() bool { return slices.ContainsFunc(i.Labels, Label.IsOurs) }

// A FetchedIssue is an issue as the API gives it.
type FetchedIssue struct {
	Issue
	URL           string `json:"html_url"`
	RepositoryURL string `json:"repository_url"`
	Comments      int    `json:"comments"`
	SubIssues     struct {
		Total int `json:"total"`
	} `json:"sub_issues_summary"`
}

// SubIssues lists those of an issue, in their order. They may be in other repositories.
func (r *Repo) SubIssues(ctx context.Context, number int) ([]FetchedIssue, error) {
	issues, err := List[FetchedIssue](ctx, r.API, fmt.Sprintf("issues/%d/sub_issues", number))
	return issues, Wrap("listing sub-issues", err)
}

// Issue reads an issue as it is now. It fails with ErrIssueGone if that was deleted or transferred.
func (r *Repo) Issue(ctx context.Context, number int) (*FetchedIssue, error) {
	issue, answer, err := GetIfChanged[FetchedIssue](ctx, r.API, fmt.Sprintf("issues/%d", number), "")
	if code := Status(err); code == http.StatusGone || code == http.StatusNotFound {
		return nil, ErrIssueGone
	}
	if err != nil {
		return nil, fmt.Errorf("reading the issue: %w", err)
	}
	if answer.Redirected {
		// GitHub redirects an issue that was transferred to a public repository,
		// but also every issue of a repository that was renamed.
		own, err := r.describe(ctx)
		if err != nil {
			return nil, fmt.Errorf("reading the repository: %w", err)
		}
		if own.APIURL != issue.RepositoryURL {
			return nil, ErrIssueGone
		}
	}
	return &issue, nil
}

// LastEdited is when an issue's body last changed, or zero. REST's updated_at moves with every comment.
func (r *Repo) LastEdited(ctx context.Context, nodeID string) (time.Time, error) {
	const query = `query($id: ID!) { node(id: $id) { ... on Issue { lastEditedAt } } }`
	data, err := graphQL[struct {
		Node struct{ LastEditedAt time.Time }
	}](ctx, r, query, nodeID)
	return data.Node.LastEditedAt, err
}

// CreateLabel gives the repository our label, unless it has it. It reads first,
// so that a retry uses none of the small allowance for writes.
func (r *Repo) CreateLabel(ctx context.Context) error {
	_, _, err := r.API.gh.Issues.GetLabel(ctx, r.Owner, r.Name, LabelName)
	if Status(err) != http.StatusNotFound {
		return Wrap("looking for the label", err)
	}
	_, _, err = r.API.gh.Issues.CreateLabel(ctx, r.Owner, r.Name, &gh.Label{
		Name: new(LabelName), Color: new("f2c744"), Description: new("ralphbot works on this issue and opens a pull request"),
	})
	if InvalidField(err, "name") { // someone else has just created it
		return nil
	}
	return Wrap("creating the label", err)
}

// RemoveLabel takes a label off an issue.
func (r *Repo) RemoveLabel(ctx context.Context, number int, label Label) error {
	_, err := r.API.gh.Issues.RemoveLabelForIssue(ctx, r.Owner, r.Name, number, url.PathEscape(label.Name))
	return Wrap("removing the label", err)
}

// Text is what comments and reviews have in common.
type Text struct {
	ID   int64   `json:"id"`
	Body string  `json:"body"`
	URL  string  `json:"html_url"`
	User Account `json:"user"`
}

// A Comment is in a conversation or on a diff. It is stored as part of a delivery.
type Comment struct {
	Text
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// Review is the id of the review that a comment on a diff is part of.
	Review int64 `json:"pull_request_review_id,omitempty"`
}

// Edited misses an edit in the second in which the comment was written.
func (c Comment) Edited() bool { return c.UpdatedAt.After(c.CreatedAt) }

// Comments lists the conversation of an issue or a pull request, oldest first.
func (r *Repo) Comments(ctx context.Context, number int) ([]Comment, error) {
	comments, err := List[Comment](ctx, r.API, fmt.Sprintf("issues/%d/comments", number))
	return comments, Wrap("listing comments", err)
}

// CreateComment adds to the conversation of an issue or a pull request, and returns the comment's id.
func (r *Repo) CreateComment(ctx context.Context, number int, body string) (int64, error) {
	created, err := Send[Identified](ctx, r.API, http.MethodPost, fmt.Sprintf("issues/%d/comments", number), map[string]string{"body": body})
	return created.ID, err
}
