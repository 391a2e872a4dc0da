package intake

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/markdown"
	"github.com/ralphbot/ralphbot/github/internal/webhook"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loopquery"
)

//go:embed cannot_start.md
var cannotStart string

// cannotStartMarker has no loop's id in it, since there may be no loop.
const cannotStartMarker = "<!-- ralphbot:v1 issue cannot-start -->"

// labelled starts or resumes a loop, if the issue still has the label and a maintainer added it.
func (in *intake) labelled(ctx context.Context) error {
	r, err := in.app.Open(ctx, in.RepoKey())
	if err != nil {
		return err
	}
	now, err := labelledIssue(ctx, r, in.Number())
	if err != nil || now == nil {
		return err
	}
	may, err := in.maySteer(ctx, r)
	if err != nil {
		return err
	}
	if !may {
		return in.explainLabel(ctx, r)
	}
	key, err := labellingKey(ctx, r, in.Payload)
	if err != nil || key == "" {
		return err
	}
	return in.start(ctx, r, now, key, in.UpdatedAt())
}

// labelledIssue returns the issue if it is open and has the label, or else nil.
func labelledIssue(ctx context.Context, r *client.Repo, number int) (*client.FetchedIssue, error) {
	now, err := r.Issue(ctx, number)
	if errors.Is(err, client.ErrIssueGone) {
		return nil, nil
	}
	if err != nil || now.State != "open" || !now.HasOurLabel() {
		return nil, err
	}
	return now, nil
}

// start signals a new loop. It takes the text from the webhook, not from the issue as it is now: its
// author may have changed it since the maintainer read it.
func (in *intake) start(ctx context.Context, r *client.Repo, now *client.FetchedIssue, key string, asked time.Time) (err error) {
	if live, err := in.resumeLive(ctx, r, key, asked); err != nil || live {
		return err
	}
	if now.Pull != nil {
		return in.adopt(ctx, r, now, key, asked)
	}
	trusted := in.Issue.User.ID == in.Sender.ID
	if !trusted {
		trusted, err = r.IsMaintainer(ctx, in.Issue.User)
		if err != nil {
			return err
		}
	}
	changed, err := in.textChanged(ctx, r, asked)
	if err != nil {
		return err
	}
	issue := in.newIssue(r, now, in.Issue)
	issue.Outsider = !trusted
	issue.Edited = changed
	issue.SubIssues = now.SubIssues.Total > 0
	return in.signalStart(ctx, r, now, issue, key, asked)
}

var statusMarker = regexp.MustCompile(`<!-- ralphbot:v1 (\w+) status -->`)

// signalStart also says which loops have worked since the request, because only GitHub knows those of an earlier database.
func (in *intake) signalStart(ctx context.Context, r *client.Repo, now *client.FetchedIssue, issue loop.Issue, key string, asked time.Time) error {
	signal := Signal{RepoID: in.Repository.ID, Number: in.Number(), Key: key, Start: &issue}
	if now.Comments > 0 {
		bot, err := r.Bot(ctx)
		if err != nil {
			return err
		}
		comments, err := r.Comments(ctx, in.Number())
		if err != nil {
			return err
		}
		for _, c := range comments {
			if marker := statusMarker.FindStringSubmatch(c.Body); marker != nil && c.User.ID == bot.ID && !c.UpdatedAt.Before(asked) {
				signal.ShownSince = append(signal.ShownSince, marker[1])
			}
		}
	}
	in.signals = append(in.signals, signal)
	return nil
}

// newIssue is the request of a loop that the sender starts. Its text and author are those of written.
func (in *intake) newIssue(r *client.Repo, now *client.FetchedIssue, written client.Issue) loop.Issue {
	text := issueText(written)
	return loop.Issue{
		Installation: in.Installation.ID, RepoID: in.Repository.ID, Repo: r.FullName(),
		Number: in.Number(), URL: now.URL, Title: text.Title, Body: text.Body, Author: written.User.Login,
		StartedBy: in.Sender.Login, StartedByID: in.Sender.ID, Agent: agentLabel(now),
	}
}

// resumeLive reports whether the issue has a live loop, which is then resumed in place of a start.
func (in *intake) resumeLive(ctx context.Context, r *client.Repo, key string, asked time.Time) (bool, error) {
	loops, err := in.find(ctx, loopquery.Scope{RepoID: in.Repository.ID, Number: in.Number()})
	if err != nil || len(loops) == 0 {
		return false, err
	}
	if loops[0].Loop.Issue.Number != in.Number() {
		return true, nil // this is the loop's own pull request
	}
	if stopped, err := stoppedAfter(ctx, r, in.Number(), asked); err != nil || stopped {
		return true, err
	}
	signal := signalTo(loops[0].Loop, in.resumption(asked))
	signal.Key = key
	in.signals = append(in.signals, signal)
	return true, nil
}

func issueText(issue client.Issue) loop.IssueText {
	return loop.IssueText{Title: markdown.Title(issue.Title), Body: markdown.Visible(issue.Body)}
}

// explainLabel says, once for an issue, why the label started nothing.
func (in *intake) explainLabel(ctx context.Context, r *client.Repo) error {
	loops, err := in.find(ctx, loopquery.Scope{RepoID: in.Repository.ID, Number: in.Number()})
	if err != nil || len(loops) > 0 && loops[0].Loop.StoppedBy == "" {
		return err
	}
	return in.explainOnce(ctx, r, cannotStart, cannotStartMarker)
}

// explainOnce tells the sender why nothing was started, unless a comment with that marker is there.
func (in *intake) explainOnce(ctx context.Context, r *client.Repo, text, marker string) error {
	bot, err := r.Bot(ctx)
	if err != nil {
		return err
	}
	comments, err := r.Comments(ctx, in.Number())
	explains := func(c client.Comment) bool { return c.User.ID == bot.ID && strings.Contains(c.Body, marker) }
	if err != nil || slices.ContainsFunc(comments, explains) {
		return err
	}
	// Labelling does not subscribe anyone to an issue, so only a mention reaches them.
	_, err = r.CreateComment(ctx, in.Number(), "@"+in.Sender.Login+" "+strings.TrimSpace(text)+"\n\n"+marker)
	return client.Wrap("saying why no loop starts", err)
}

// labellingKey returns the id of the event that the delivery reports, or "" if
// the label has been put on again since: that labelling has its own delivery,
// with the text that goes with it.
func labellingKey(ctx context.Context, r *client.Repo, p webhook.Payload) (string, error) {
	events, err := r.History(ctx, p.Number())
	if err != nil {
		return "", err
	}
	var reported client.IssueEvent
	distance := func(e client.IssueEvent) time.Duration { return e.CreatedAt.Sub(p.UpdatedAt()).Abs() }
	for _, e := range events.Only("labeled") {
		if e.Actor.ID == p.Sender.ID && (reported.ID == 0 || distance(e) <= distance(reported)) {
			reported = e
		}
	}
	switch last := events.Last("labeled", "unlabeled"); {
	case reported.ID == 0 || last.Event != "labeled":
		return "", fmt.Errorf("the events of %s/%s#%d do not show the label yet", r.Owner, r.Name, p.Number())
	case reported.ID != last.ID:
		return "", nil
	}
	return reported.Key(), nil
}

// createLabels gives the label to the repositories that the App has just got.
func (in *intake) createLabels(ctx context.Context) error {
	return client.Each(slices.Concat(in.Repositories, in.Added), func(repository client.Identified) error {
		r, err := in.app.Open(ctx, client.RepoKey{Installation: in.Installation.ID, ID: repository.ID})
		if err == nil {
			err = r.CreateLabel(ctx)
		}
		if client.Gone(err) {
			return nil
		}
		return err
	})
}

// agentLabel returns the agent that a label such as ralph:codex asks for.
func agentLabel(issue *client.FetchedIssue) string {
	for _, l := range issue.Labels {
		if prefix, agent, found := strings.Cut(l.Name, ":"); found && (client.Label{Name: prefix}).IsOurs() {
			return strings.ToLower(strings.TrimSpace(agent))
		}
	}
	return ""
}
