// Package intake turns a delivery into events for loops.
//
// A webhook only claims that something has happened. Interpret asks GitHub whether it still
// holds, and whether the sender may write to the repository: only maintainers steer a loop.
// Each Signal carries an id of GitHub's where it could otherwise take effect twice.
//
// To act on another webhook, give it a Kind in package webhook, and a case in dispatch.
package intake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/ratelimit"
	"github.com/ralphbot/ralphbot/github/internal/webhook"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loopquery"
	"github.com/ralphbot/ralphbot/internal/memory"
)

// Signal is what a delivery means for one loop, or for the repository's memory. One of Start, Event, Memory and Forget is set.
type Signal struct {
	RepoID int64
	// Number is the loop's issue.
	Number int
	// Start is a maintainer's labelling: start a loop, or resume a stopped one.
	Start *loop.Issue
	// ShownSince names the loops whose status the issue has shown since that labelling.
	ShownSince []string
	// Key is set for a labelling, and for an event that could be applied twice. The store uses a key
	// only once. It is the same whether a webhook or a sweep told of the event.
	Key   string
	Event loop.Event
	// Loop is the loop's id. It is set only with a loop.Edited, which may be for a loop that has ended.
	Loop string
	// Memory is a request to the repository's memory, and Forget names a comment whose words must leave it.
	Memory *memory.Request
	Forget string
}

// Finder looks up loops.
type Finder func(context.Context, loopquery.Scope) ([]loopquery.Live, error)

// An Interpreter says what deliveries mean. It keeps nothing between them.
type Interpreter struct {
	app *client.App
	log *slog.Logger
}

// New makes no request.
func New(app *client.App, log *slog.Logger) *Interpreter { return &Interpreter{app: app, log: log} }

// intake is the work on one delivery. It collects the signals.
type intake struct {
	webhook.Payload
	event   string
	app     *client.App
	log     *slog.Logger
	find    Finder
	retries retries
	signals []Signal
}

// Interpret checks a delivery against GitHub's present state and says what it means.
// A delivery that concerns no loop costs no request, unless it may start one or is about an installation.
// The signals are valid even with an error, which is worth a retry unless it is Gone.
func (i *Interpreter) Interpret(ctx context.Context, d webhook.Delivery, find Finder) ([]Signal, error) {
	p, kind := webhook.Parse(d)
	in := &intake{
		Payload: p, event: d.Event, app: i.app, log: i.log, find: find,
		retries: retries{failures: d.Failures, log: i.log, repoID: p.Repository.ID},
	}
	priority := ratelimit.Urgent
	if kind == webhook.Installed {
		priority = ratelimit.Background
	}
	err := in.dispatch(ratelimit.WithPriority(ctx, priority), kind)
	return in.signals, err
}

func (in *intake) dispatch(ctx context.Context, kind webhook.Kind) error {
	switch kind {
	case webhook.Labelled:
		return in.labelled(ctx)
	case webhook.Withdrawn:
		return in.forThread(ctx, in.stop)
	case webhook.Reopened:
		return in.forThread(ctx, in.byMaintainer(in.resume))
	case webhook.Commented:
		return in.commented(ctx)
	case webhook.AskedInline:
		return in.adoptByReview(ctx, in.Comment.Review, in.Comment.Body)
	case webhook.Reviewed:
		if err := in.adoptByReview(ctx, in.Review.ID, in.Review.Body); err != nil || len(in.signals) > 0 {
			return err
		}
		return in.forThread(ctx, in.byMaintainer(in.readReview))
	case webhook.TextEdited:
		return in.textEdited(ctx)
	case webhook.QuestionDeleted:
		return in.forThread(ctx, func(_ context.Context, _ *client.Repo, l loopquery.Live) error {
			in.send(l, loop.QuestionDeleted{})
			return nil
		})
	case webhook.PullClosed:
		return in.forThread(ctx, in.end)
	case webhook.PullPushed:
		return in.forThread(ctx, in.checkPush)
	case webhook.BranchPushed:
		return in.forScope(ctx, loopquery.Scope{RepoID: in.Repository.ID, Base: in.Branch()}, in.checkBranch)
	case webhook.CIFailed:
		if in.CheckRun.App.ID == in.app.ID {
			return nil
		}
		return in.forScope(ctx, loopquery.Scope{RepoID: in.Repository.ID, Commit: in.Commit()}, in.reportCI)
	case webhook.Installed:
		return in.createLabels(ctx)
	case webhook.Moved:
		return in.locateAll(ctx)
	case webhook.DefaultBranchChanged:
		return in.forScope(ctx, loopquery.Scope{RepoID: in.Repository.ID, Base: in.Changes.DefaultBranch.From}, in.followRename)
	default:
		return nil
	}
}

// A step works out what the delivery means for one loop.
type step func(context.Context, *client.Repo, loopquery.Live) error

func (in *intake) send(l loopquery.Live, events ...loop.Event) {
	for _, event := range events {
		in.signals = append(in.signals, signalTo(l.Loop, event))
	}
}

func signalTo(l loop.Loop, event loop.Event) Signal {
	return Signal{RepoID: l.Issue.RepoID, Number: l.Issue.Number, Event: event}
}

// forScope runs a step on each loop in a scope.
func (in *intake) forScope(ctx context.Context, scope loopquery.Scope, do step) error {
	loops, err := in.find(ctx, scope)
	if err != nil {
		return err
	}
	return client.Each(loops, func(l loopquery.Live) error { return in.run(ctx, l, do) })
}

// forThread runs a step on the loop of the delivery's issue or pull request.
func (in *intake) forThread(ctx context.Context, do step) error {
	// A sync may have opened the pull request without having stored its number yet. Loops with no
	// number are looked up first, so that one whose number is stored between the two queries is still found.
	var candidates []loopquery.Live
	var err error
	if in.Pull.User.Type == "Bot" || in.Issue.Pull != nil && in.Issue.User.Type == "Bot" {
		candidates, err = in.find(ctx, loopquery.Scope{RepoID: in.Repository.ID, PullUnknown: true})
		if err != nil {
			return err
		}
	}
	loops, err := in.find(ctx, loopquery.Scope{RepoID: in.Repository.ID, Number: in.Number()})
	if err != nil {
		return err
	}
	if len(loops) > 0 {
		return in.run(ctx, loops[0], do)
	}
	return client.Each(candidates, func(l loopquery.Live) error {
		return in.run(ctx, l, func(ctx context.Context, r *client.Repo, l loopquery.Live) error {
			pull, err := r.Pull(ctx, in.Number())
			if err != nil || !pull.BelongsTo(l.Loop) {
				return err
			}
			l.PullNumber = in.Number()
			return do(ctx, r, l)
		})
	})
}

// run takes one step, and finds out what became of a repository that is out of reach.
func (in *intake) run(ctx context.Context, l loopquery.Live, do step) error {
	r, err := in.app.Open(ctx, client.KeyOf(l.Loop.Issue))
	if err == nil {
		err = do(ctx, r, l)
	}
	if !client.OutOfReach(err) {
		return err
	}
	events, retry := locate(ctx, in.app, l.Loop, in.Installation.ID)
	for _, event := range events {
		in.send(l, event)
		if _, moved := event.(loop.Relocated); moved {
			retry = errors.New("the repository has moved, so the delivery is read again")
		}
	}
	if retry != nil || len(events) > 0 {
		return retry
	}
	return err
}

// maxRetries is how often a delivery waits for something to appear on GitHub: about three minutes in all.
const maxRetries = 12

// retries lets a delivery wait for GitHub's answers, which can lag behind its webhooks.
type retries struct {
	// failures counts the earlier tries of this delivery.
	failures int
	log      *slog.Logger
	repoID   int64
}

// waitFor returns an error, so that the delivery is tried again. After maxRetries it gives up, and returns nil.
func (r retries) waitFor(ctx context.Context, what string) error {
	if r.failures < maxRetries {
		return fmt.Errorf("waiting for %s", what)
	}
	r.log.WarnContext(ctx, "no longer waiting", "for", what, "repository", r.repoID)
	return nil
}

// byMaintainer skips a step unless the sender may write to the repository.
func (in *intake) byMaintainer(do step) step {
	return func(ctx context.Context, r *client.Repo, l loopquery.Live) error {
		if may, err := in.maySteer(ctx, r); err != nil || !may {
			return err
		}
		return do(ctx, r, l)
	}
}

func (in *intake) maySteer(ctx context.Context, r *client.Repo) (bool, error) {
	may, err := r.IsMaintainer(ctx, in.Sender)
	if err == nil && !may {
		in.log.InfoContext(ctx, "ignoring someone without write permission",
			"repo", r.FullName(), "issue", in.Number(), "sender", in.Sender.Login, "action", in.Action)
	}
	return may, err
}
