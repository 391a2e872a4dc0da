// Package runnerorigin gives a runner what it needs of a loop's repository on GitHub: where to
// fetch and push, the config, a free name for the branch, what came with the issue, and signed commits.
//
// The runner declares the interface and knows nothing of GitHub. The only token
// that it gets for writing is for the contents of that one repository.
package runnerorigin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/ciaccess"
	"github.com/ralphbot/ralphbot/internal/origin"
)

// Origin is a loop's repository, as a runner needs it.
type Origin struct {
	// ReserveBranch, if it is set, reports whether no other loop has been given a name, and then keeps it for this one.
	ReserveBranch func(ctx context.Context, name string) (bool, error)

	app   *client.App
	log   *slog.Logger
	issue loop.Issue

	mu sync.Mutex
	// signed says, by branch, whether its rules want signatures.
	signed map[string]bool
	git    atomic.Pointer[client.Token]
}

// New returns the origin of a loop on that issue. It makes no request.
func New(app *client.App, issue loop.Issue, log *slog.Logger) *Origin {
	return &Origin{app: app, issue: issue, log: log, signed: map[string]bool{}}
}

// gitTokenMargin is how long a token must still be valid when git gets it, to last through a long fetch or push.
const gitTokenMargin = 30 * time.Minute

// Remote returns the clone URL and a token, good for this repository's contents alone.
func (o *Origin) Remote(ctx context.Context) (origin.Remote, error) {
	token, err := o.gitToken(ctx)
	if err != nil {
		return origin.Remote{}, err
	}
	return origin.Remote{URL: token.Repo.CloneURL, Token: token.Secret}, nil
}

func (o *Origin) gitToken(ctx context.Context) (*client.Token, error) {
	if token := o.git.Load(); token != nil && time.Until(token.Expires) >= gitTokenMargin {
		return token, nil
	}
	fresh, err := o.app.MintForGit(ctx, client.KeyOf(o.issue))
	if err == nil {
		o.git.Store(fresh)
	}
	return fresh, err
}

// CopilotToken mints a token that bills Copilot to the repository's owner, and can do nothing else.
func (o *Origin) CopilotToken(ctx context.Context) (token string, expires time.Time, err error) {
	minted, err := o.app.MintForCopilot(ctx, client.KeyOf(o.issue))
	if err != nil {
		return "", time.Time{}, err
	}
	return minted.Secret, minted.Expires, nil
}

// Start returns the config, the base, a name for a new branch, and what came with the issue.
func (o *Origin) Start(ctx context.Context) (start origin.Start, err error) {
	r, err := o.app.Open(ctx, client.KeyOf(o.issue))
	if err != nil {
		return origin.Start{}, err
	}
	start.Config, err = o.configSources(ctx, r)
	if err != nil {
		return origin.Start{}, err
	}
	start.MayPushWorkflows = r.MayPushWorkflows
	settings, _ := config.Load(start.Config...) // the runner loads it too, and reports its mistakes
	if pull := o.issue.Pull; pull.Branch != "" {
		start.Base = pull.Base
		start.Branch = pull.Branch
		start.Exposure, err = exposure(ctx, r, settings, pull.Base)
		return start, err
	}
	start.Base = settings.Base
	if start.Base == "" {
		start.Base, err = r.DefaultBranch(ctx)
	} else {
		err = checkBranch("base", start.Base)
	}
	name, mistake := branchName(settings.Branch, o.issue)
	if err := cmp.Or(err, mistake); err != nil {
		return origin.Start{}, err
	}
	start.Empty, err = hasNoCommit(ctx, r, start.Base)
	if err != nil {
		return origin.Start{}, err
	}
	start.Branch, err = freeBranch(ctx, r, name, o.ReserveBranch)
	if err != nil {
		return origin.Start{}, err
	}
	if !start.Empty {
		start.Exposure, err = exposure(ctx, r, settings, start.Base)
		if err != nil {
			return origin.Start{}, err
		}
	}
	start.Related, err = related(ctx, r, o.issue)
	if err != nil {
		return origin.Start{}, err
	}
	comments, err := earlierComments(ctx, r, o.issue)
	if err != nil {
		return origin.Start{}, err
	}
	for _, c := range comments {
		start.Remarks = append(start.Remarks, c.guidance())
	}
	start.Images, err = o.images(ctx, r, comments)
	return start, err
}

// exposure looks for CI that is configured outside the repository, if the config needs to know.
func exposure(ctx context.Context, r *client.Repo, settings config.Config, base string) (*ciaccess.Exposure, error) {
	if settings.Push != config.PushAuto {
		return nil, nil
	}
	found, err := otherCI(ctx, r, base)
	if client.Status(err) == http.StatusNotFound {
		return found, nil // the runner asks about a base that is missing
	}
	return found, err
}

// Author returns the identity under which GitHub credits a commit to the App.
func (o *Origin) Author(ctx context.Context) (origin.Author, error) {
	r, err := o.app.Open(ctx, client.KeyOf(o.issue))
	if err != nil {
		return origin.Author{}, err
	}
	bot, err := r.Bot(ctx)
	if err != nil {
		return origin.Author{}, err
	}
	email := fmt.Sprintf("%d+%s@users.noreply.%s", bot.ID, bot.Login, noreplyDomain(o.app.Site, bot.Page))
	return origin.Author{Name: bot.Login, Email: email}, nil
}

// noreplyDomain goes by the bot's page, since the API may be reached through a proxy of another name.
// An Enterprise Server uses its own host, and all subdomains of ghe.com share one.
func noreplyDomain(site client.Site, botPage string) string {
	host := site.Hostname()
	if page, err := url.Parse(botPage); err == nil {
		host = cmp.Or(page.Hostname(), host)
	}
	switch {
	case strings.HasSuffix(host, ".ghe.com"):
		return "ghe.com"
	case site.IsEnterpriseServer():
		return host
	}
	return "github.com"
}

// Edited is always false: a loop's issue and config are pinned when it starts.
func (*Origin) Edited() bool { return false }
