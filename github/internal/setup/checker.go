package setup

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/client"
)

// Installations lists the ids of the installations that ralphbot serves.
type Installations interface {
	Installations(context.Context, *client.ETags) ([]int64, error)
}

// A Checker asks GitHub for what the health page shows.
type Checker struct {
	app    *client.App
	served Installations
}

// NewChecker makes no request.
func NewChecker(app *client.App, served Installations) *Checker {
	return &Checker{app: app, served: served}
}

// Profile is what GitHub says of the App.
type Profile struct {
	Name, Owner, ClientID, InstallURL, SettingsURL string
	// Organisation is the Owner, unless that is a person.
	Organisation string
	// Lacks lists the permissions that it needs and does not have.
	Lacks []Permission
}

// Profile reads the App's profile, which also proves that GitHub accepts the App's id and key.
func (c *Checker) Profile(ctx context.Context) (Profile, error) {
	app, err := client.Get[struct {
		Name, Slug  string
		URL         string `json:"html_url"`
		ClientID    string `json:"client_id"`
		Owner       client.Account
		Permissions map[string]string
	}](ctx, c.app.API(), "app")
	if code := client.Status(err); code == http.StatusUnauthorized || code == http.StatusNotFound {
		return Profile{}, fmt.Errorf("%w: %w", errAppRefused, err)
	}
	if err != nil {
		return Profile{}, fmt.Errorf("signing in as App %d: %w", c.app.ID, err)
	}
	var organisation string
	if app.Owner.Type == "Organization" {
		organisation = app.Owner.Login
	}
	p := Profile{
		Name: app.Name, Owner: app.Owner.Login, Organisation: organisation, ClientID: app.ClientID, InstallURL: installURL(app.URL),
		SettingsURL: Site{c.app.Site}.AppsURL(organisation) + "/" + url.PathEscape(app.Slug),
	}
	for _, needed := range Permissions(false) {
		if has := app.Permissions[needed.Name]; has != needed.Level && has != "write" {
			p.Lacks = append(p.Lacks, needed)
		}
	}
	return p, nil
}

// WebhookTrial is GitHub's account of its latest webhook. The zero value means that it has sent none.
type WebhookTrial struct {
	ID     int64  `json:"id"`
	Event  string `json:"event"`
	Status int    `json:"status_code"`
	// Outcome is in GitHub's words, such as "failed to connect to host".
	Outcome string `json:"status"`
}

// Arrived reports whether the receiver took it.
func (t WebhookTrial) Arrived() bool { return t.Status/100 == 2 }

// TryWebhook returns the latest webhook if it arrived. If it failed, GitHub sends it
// again. A webhook that is under way is awaited until the timeout.
func (c *Checker) TryWebhook(ctx context.Context, timeout time.Duration) (WebhookTrial, error) {
	first, err := c.latestWebhook(ctx)
	if err != nil || first.Arrived() {
		return first, err
	}
	if first.ID != 0 {
		// The error is of no use: a 202 comes back as one, and after a refusal the first failure is reported.
		_, _ = client.Post[struct{}](ctx, c.app.API(), fmt.Sprintf("app/hook/deliveries/%d/attempts", first.ID))
	}
	for end := time.Now().Add(timeout); time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return first, ctx.Err()
		case <-time.After(timeout / 10):
		}
		if latest, err := c.latestWebhook(ctx); err != nil || latest.ID != first.ID {
			return latest, err
		}
	}
	return first, nil
}

func (c *Checker) latestWebhook(ctx context.Context) (WebhookTrial, error) {
	trials, err := client.Get[[]WebhookTrial](ctx, c.app.API(), "app/hook/deliveries?per_page=1")
	if client.Status(err) == http.StatusNotFound {
		return WebhookTrial{}, fmt.Errorf("%w: %w", errNoWebhook, err)
	}
	if err != nil || len(trials) == 0 {
		return WebhookTrial{}, client.Wrap("listing webhooks", err)
	}
	return trials[0], nil
}

// SetWebhook gives the App's webhook another address and secret.
func (c *Checker) SetWebhook(ctx context.Context, address, secret string) error {
	_, err := client.Send[struct{}](ctx, c.app.API(), http.MethodPatch, "app/hook/config", map[string]string{"url": address, "secret": secret, "content_type": "json"})
	return client.Wrap("changing the webhook", err)
}

// RequestedInstallations lists the accounts on which somebody has asked to install the App, and no owner has approved that yet.
func (c *Checker) RequestedInstallations(ctx context.Context) ([]string, error) {
	requests, err := client.List[struct{ Account client.Account }](ctx, c.app.API(), "app/installation-requests")
	if client.Status(err) == http.StatusNotFound { // an older Enterprise Server
		return nil, nil
	}
	var accounts []string
	for _, request := range requests {
		accounts = append(accounts, request.Account.Login)
	}
	return accounts, client.Wrap("listing requested installations", err)
}

// ReadyRepo is a repository that has the App and its label.
type ReadyRepo struct {
	Installation, ID int64
	Name             string
	// NewIssueURL opens an issue that has the label already.
	NewIssueURL string
}

// ReadyRepos counts the App's repositories, and returns the first few that take
// issues. It gives those the label, which would otherwise come a moment later.
func (c *Checker) ReadyRepos(ctx context.Context, few int) (ready []ReadyRepo, total int, err error) {
	installations, err := c.served.Installations(ctx, new(client.ETags))
	if err != nil {
		return nil, 0, err
	}
	for _, installation := range installations {
		list, err := client.Get[client.RepositoryPage](ctx, c.app.Installation(installation), "installation/repositories?per_page=100")
		if err != nil {
			return nil, 0, fmt.Errorf("listing repositories: %w", err)
		}
		total += list.Total
		for _, listed := range list.Repositories {
			if len(ready) == few || listed.Archived || !listed.HasIssues {
				continue
			}
			r, err := c.app.Open(ctx, client.RepoKey{Installation: installation, ID: listed.ID})
			if err == nil {
				err = r.CreateLabel(ctx)
			}
			if err != nil {
				return nil, 0, fmt.Errorf("in %s: %w", listed.FullName, err)
			}
			ready = append(ready, ReadyRepo{installation, listed.ID, listed.FullName, r.URL + "/issues/new?labels=" + client.LabelName})
		}
	}
	return ready, total, nil
}
