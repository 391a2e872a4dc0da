package intake

import (
	"context"
	_ "embed" // for the comment's text
	"slices"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/markdown"
	"github.com/ralphbot/ralphbot/github/internal/source"
	"github.com/ralphbot/ralphbot/github/internal/webhook"
	"github.com/ralphbot/ralphbot/internal/command"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loopquery"
)

//go:embed cannot_push.md
var cannotPush string

const cannotPushMarker = "<!-- ralphbot:v1 issue cannot-push -->"

func asksForWork(c command.Comment) bool { return c.Kind == command.Request || c.Verb == command.Start }

// adoptByComment starts a loop on a pull request that has none, if a maintainer's comment asks for work.
func (in *intake) adoptByComment(ctx context.Context) error {
	loops, err := in.find(ctx, loopquery.Scope{RepoID: in.Repository.ID, Number: in.Number()})
	if err != nil || len(loops) > 0 {
		return err
	}
	r, asked, err := in.maintainersComment(ctx, asksForWork)
	if r == nil {
		return err
	}
	now, err := r.Issue(ctx, in.Number())
	if err != nil || now.State != "open" {
		return err
	}
	request := in.replied("/ralph " + asked.Text)
	request.Material, err = materialAbove(ctx, r, in.Number(), in.Comment.ID)
	if err != nil {
		return err
	}
	if asked.Text != "" {
		in.signals = []Signal{{RepoID: in.Repository.ID, Number: in.Number(), Event: request}}
	}
	err = in.adoptWith(ctx, r, now, source.Comment.Key(in.Comment.ID), in.Comment.CreatedAt)
	if len(in.signals) > 0 {
		acknowledge(ctx, r, in.log, source.Comment, in.Comment.ID)
	}
	return err
}

// adoptByReview starts a loop on a pull request that has none, if a text of a maintainer's review asks
// for work. The loop is then given the whole review.
func (in *intake) adoptByReview(ctx context.Context, id int64, body string) error {
	if command.ParseAsAddressed(markdown.Reply(body)).Kind != command.Request {
		return nil
	}
	loops, err := in.find(ctx, loopquery.Scope{RepoID: in.Repository.ID, Number: in.Number()})
	if err != nil || len(loops) > 0 {
		return err
	}
	r, err := in.app.Open(ctx, in.RepoKey())
	if err != nil {
		return err
	}
	bot, err := r.Bot(ctx)
	if err != nil || !asksForWork(command.Parse(source.Words(body, bot))) {
		return err
	}
	if may, err := in.maySteer(ctx, r); err != nil || !may {
		return err
	}
	in.Review, err = client.Get[client.Review](ctx, r.API, source.Review.Path(in.Number(), id))
	if err != nil {
		return client.Wrap("reading the review", err)
	}
	now, err := r.Issue(ctx, in.Number())
	if err != nil || now.State != "open" {
		return err
	}
	// The review is read first, so that a failure to read it leaves no loop that a retry would take for an older one.
	if err := in.readReview(ctx, r, loopquery.Live{Loop: loop.Loop{Issue: loop.Issue{RepoID: in.Repository.ID, Number: now.Number}}}); err != nil {
		in.signals = nil
		return err
	}
	return in.adoptWith(ctx, r, now, source.Review.Key(id), in.Review.SubmittedAt)
}

// adoptWith is adopt for a delivery whose signals so far are its request. They follow the start, and go
// before any red CI, so that the request gets a task and an answer of its own.
func (in *intake) adoptWith(ctx context.Context, r *client.Repo, now *client.FetchedIssue, key string, asked time.Time) error {
	request := in.signals
	in.signals = nil
	err := in.adopt(ctx, r, now, key, asked)
	if len(in.signals) > 0 {
		in.signals = slices.Insert(in.signals, 1, request...)
	}
	return err
}

// adopt signals a loop on the branch of somebody else's pull request, and what is already wrong there.
func (in *intake) adopt(ctx context.Context, r *client.Repo, now *client.FetchedIssue, key string, asked time.Time) error {
	bot, err := r.Bot(ctx)
	if err != nil || now.User.ID == bot.ID { // ralphbot's own belongs to its issue's loop
		return err
	}
	pull, err := r.Pull(ctx, now.Number)
	if err != nil {
		return err
	}
	if pull.Head.Repo.ID != in.Repository.ID || pull.Head.Ref == pull.Base.Repo.DefaultBranch {
		return in.explainOnce(ctx, r, cannotPush, cannotPushMarker)
	}
	issue := in.newIssue(r, now, now.Issue)
	issue.Pull = loop.AdoptedPull{Base: pull.Base.Ref, Branch: pull.Head.Ref, Head: pull.Head.SHA, Since: asked}
	l := loopquery.Live{Loop: loop.New("", issue, asked), PullNumber: now.Number}
	events, err := in.presentFailures(ctx, r, l.Loop)
	if err != nil {
		return err
	}
	if err := in.signalStart(ctx, r, now, issue, key, asked); err != nil {
		return err
	}
	if pull.Mergeable != nil && !*pull.Mergeable {
		err = in.checkBranch(ctx, r, l)
	}
	in.send(l, events...)
	return err
}

// presentFailures reads the CI that has failed already, as if its webhooks came now.
func (in *intake) presentFailures(ctx context.Context, r *client.Repo, l loop.Loop) ([]loop.Event, error) {
	runs, err := r.AllCheckRuns(ctx, l.Head)
	if err != nil {
		return nil, client.Wrap("reading the commit's checks", err)
	}
	statuses, err := r.Statuses(ctx, l.Head)
	if err != nil {
		return nil, client.Wrap("reading the commit's statuses", err)
	}
	var failed []webhook.Payload
	for _, run := range runs {
		if client.IsFailure(run.Conclusion) && run.App.ID != in.app.ID {
			failed = append(failed, webhook.Payload{CheckRun: webhook.CheckRun{CIRun: run.CIRun, App: client.Identified{ID: run.App.ID}}})
		}
	}
	for _, status := range statuses {
		if client.IsFailure(status.State) {
			failed = append(failed, webhook.Payload{SHA: l.Head, Context: status.Context})
		}
	}
	c := &ciReader{repo: r, loop: l, log: in.log, retries: in.retries}
	for _, c.Payload = range failed[:min(len(failed), maxLogs)] {
		if err := c.read(ctx); err != nil {
			return nil, err
		}
	}
	return c.events, nil
}
