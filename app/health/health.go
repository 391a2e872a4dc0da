// Package health works out whether ralphbot can do its job, and says what to do where it cannot.
//
// A [Checker] keeps nothing: each [Report] comes from asking GitHub, the model and the sandbox at that
// moment. The dashboard's health page and `ralphbot doctor` show the same items.
package health

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/neterror"
)

// Outcome is how a check ended.
type Outcome int

// The outcomes.
const (
	Unknown Outcome = iota
	Passed
	Failed
)

// Subject is what an item is about.
type Subject string

// The subjects, in the order in which they are shown.
const (
	App          Subject = "app"
	Repositories Subject = "repositories"
	Webhook      Subject = "webhook"
	Address      Subject = "address"
	Model        Subject = "model"
	Sandbox      Subject = "sandbox"
)

// An Item is what one check found. In Detail and Fix, backticks mark code.
type Item struct {
	Subject     Subject
	Outcome     Outcome
	Detail, Fix string
	// Output is another program's or service's own words.
	Output string
	Link   Link
}

// A Link leads to a page on GitHub.
type Link struct{ Text, URL string }

// A Report is all that was found.
type Report struct {
	Items []Item
	// Repos are a few in which an issue can be labelled.
	Repos []github.ReadyRepo
}

// Failed counts the items that need a fix.
func (r Report) Failed() int {
	return len(slices.DeleteFunc(slices.Clone(r.Items), func(i Item) bool { return i.Outcome != Failed }))
}

// A Checker checks one App.
type Checker struct {
	GitHub *github.App
	// PublicURL may be empty.
	PublicURL string
	// PollEvery is zero for an App that takes webhooks.
	PollEvery time.Duration
	// Machine checks what loops need of the machine that runs them. It is given one of the App's
	// repositories, or the zero value. It may be nil.
	Machine func(context.Context, github.ReadyRepo) []Item
}

const (
	checkTime       = 90 * time.Second
	addressTime     = 5 * time.Second
	webhookPatience = 4 * time.Second
	shownRepos      = 3
)

// Check changes nothing, except that it gives the repositories that it names their label, and has a failed webhook sent again.
func (c Checker) Check(ctx context.Context) Report {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	profile, err := c.GitHub.Profile(ctx)
	report := Report{Items: []Item{appItem(profile, err)}}
	if err == nil { // otherwise everything on GitHub would fail for the same reason
		var repos Item
		repos, report.Repos = c.reposItem(ctx, profile)
		report.Items = append(report.Items, repos)
	}
	var machine []Item
	var checking sync.WaitGroup
	if c.Machine != nil {
		first := append(slices.Clone(report.Repos), github.ReadyRepo{})[0]
		checking.Go(func() { machine = c.Machine(ctx, first) })
	}
	arrived := false
	if err == nil {
		events := c.eventsItem(ctx, profile)
		arrived = c.PollEvery == 0 && events.Outcome == Passed
		report.Items = append(report.Items, events)
	}
	report.Items = append(report.Items, c.addressItem(ctx, arrived))
	checking.Wait()
	report.Items = append(report.Items, machine...)
	return report
}

func failedAtGitHub(subject Subject, err error) Item {
	return Item{Subject: subject, Outcome: Failed, Detail: github.Explain(err) + ".", Fix: "Make sure that this machine reaches GitHub, and try again."}
}

func appItem(p github.Profile, err error) Item {
	if err != nil {
		item := failedAtGitHub(App, err)
		if github.RefusesApp(err) {
			item.Fix = "The App may have been deleted. If it is still there, check its id, its private key and this machine's clock."
		}
		return item
	}
	if len(p.Lacks) == 0 {
		return Item{Subject: App, Outcome: Passed, Detail: fmt.Sprintf("GitHub accepts `%s`, which belongs to %s.", p.Name, p.Owner), Link: Link{"Settings", p.SettingsURL}}
	}
	var lacks []string
	for _, permission := range p.Lacks {
		lacks = append(lacks, fmt.Sprintf("%s (%s)", permission.Title, permission.Level))
	}
	return Item{
		Subject: App, Outcome: Failed, Detail: fmt.Sprintf("`%s` lacks %s.", p.Name, strings.Join(lacks, ", ")),
		Fix: "Add what it lacks, and accept that for each installation.", Link: Link{"Permissions", p.SettingsURL + "/permissions"},
	}
}

func (c Checker) reposItem(ctx context.Context, p github.Profile) (Item, []github.ReadyRepo) {
	ready, total, err := c.GitHub.ReadyRepos(ctx, shownRepos)
	var requested []string
	if err == nil && total == 0 {
		requested, err = c.GitHub.RequestedInstallations(ctx)
	}
	item := Item{Subject: Repositories, Outcome: Failed, Link: Link{"Install", p.InstallURL}}
	switch {
	case err != nil:
		return failedAtGitHub(Repositories, err), nil
	case len(requested) > 0:
		item.Detail = "The installation waits for an owner of " + english.WordSeries(requested, "and") + " to approve it."
		item.Fix = "GitHub has told the owners. ralphbot starts by itself once one approves."
	case total == 0:
		item.Detail = "The App has none that it may serve."
		item.Fix = fmt.Sprintf("Install it on one. A private App can be installed only on repositories of %s.", p.Owner)
	case len(ready) == 0:
		item.Detail = "All of the App's are archived, or have no issues."
		item.Fix = "Turn on Issues in a repository's settings, or add another."
	default:
		item.Outcome = Passed
		item.Detail = "The App is installed on " + english.Plural(total, "repository", "repositories") + "."
		item.Link.Text = "Add more"
	}
	return item, ready
}

// eventsItem is about how ralphbot hears of a label.
func (c Checker) eventsItem(ctx context.Context, p github.Profile) Item {
	item := Item{Subject: Webhook, Outcome: Passed}
	if c.PollEvery != 0 {
		item.Detail = fmt.Sprintf("None is needed: ralphbot asks GitHub for news every %v.", c.PollEvery)
		return item
	}
	switch trial, err := c.GitHub.TryWebhook(ctx, webhookPatience); {
	case github.HasNoWebhook(err):
		item = Item{Subject: Webhook, Outcome: Failed, Detail: "The App has none.", Fix: "Add one in its settings, or start ralphbot with `--poll`.", Link: Link{"Settings", p.SettingsURL}}
	case err != nil:
		item = failedAtGitHub(Webhook, err)
	case trial.Arrived():
		item.Detail = "GitHub's latest one arrived."
	case trial.ID == 0:
		item = Item{Subject: Webhook, Detail: "GitHub has sent none yet.", Fix: "Installing the App sends the first."}
	default:
		item = Item{
			Subject: Webhook, Outcome: Failed, Detail: "GitHub's latest one did not arrive.", Output: trial.Outcome, Link: Link{"Deliveries", p.SettingsURL + "/advanced"},
			Fix: "Have the App's webhook URL lead to `/webhook` on this server, or have ralphbot poll. Trying again has GitHub send it again.",
		}
		if trial.Status == http.StatusUnauthorized {
			item.Fix = "Something in front of ralphbot asks for a login, or the secret in the App's settings has been changed."
		}
	}
	return item
}

// addressItem is about the links in comments. A server cannot always reach its own public address, so a webhook's arrival counts too.
func (c Checker) addressItem(ctx context.Context, webhookArrived bool) Item {
	if c.PublicURL == "" {
		return Item{Subject: Address, Outcome: Passed, Detail: "There is none, so comments on GitHub have no links to the dashboard."}
	}
	if !webhookArrived {
		if problem := tryAddress(ctx, c.PublicURL); problem != "" {
			return Item{
				Subject: Address, Outcome: Failed, Detail: fmt.Sprintf("`%s` %s.", c.PublicURL, problem),
				Fix: "Comments on GitHub link to it, and signing in leads there. Have it lead to this server, or change it.",
			}
		}
	}
	return Item{Subject: Address, Outcome: Passed, Detail: fmt.Sprintf("Comments on GitHub link to `%s`.", c.PublicURL)}
}

// tryAddress returns what is wrong with the address, or "". A redirect or a refusal may be a company's sign-in in front of ralphbot.
func tryAddress(ctx context.Context, root string) string {
	ctx, cancel := context.WithTimeout(ctx, addressTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, root+"/healthz", nil)
	if err != nil {
		return "is not an address"
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return neterror.Why(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16)) // what cannot be read is not the answer that is wanted
	asksForLogin := response.StatusCode/100 == 3 || response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
	if asksForLogin || strings.TrimSpace(string(body)) == "ok" {
		return ""
	}
	return "answers, but not as ralphbot does"
}
