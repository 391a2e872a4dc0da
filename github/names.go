package github

import (
	"context"
	"net/http"
	"time"

	"github.com/ralphbot/ralphbot/github/internal/catchup"
	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/intake"
	"github.com/ralphbot/ralphbot/github/internal/runnerorigin"
	"github.com/ralphbot/ralphbot/github/internal/setup"
	"github.com/ralphbot/ralphbot/github/internal/signin"
	"github.com/ralphbot/ralphbot/github/internal/sync"
	"github.com/ralphbot/ralphbot/github/internal/webhook"
)

// The types of the parts that other packages use. Each is described where it is declared.
type (
	Delivery = webhook.Delivery
	Signal   = intake.Signal

	Inbox   = catchup.Inbox
	Backlog = catchup.Backlog
	Marks   = catchup.Marks
	ETags   = client.ETags

	View   = sync.View
	Origin = runnerorigin.Origin

	Site         = setup.Site
	Manifest     = setup.Manifest
	Registration = setup.Registration
	Addresses    = setup.Addresses
	Permission   = setup.Permission
	Profile      = setup.Profile
	WebhookTrial = setup.WebhookTrial
	ReadyRepo    = setup.ReadyRepo

	SignIn    = signin.SignIn
	Attempt   = signin.Attempt
	UserToken = signin.UserToken
)

// The errors that other packages tell apart.
var (
	ErrSignature = webhook.ErrSignature
	ErrTooLarge  = webhook.ErrTooLarge
	ErrCodeSpent = setup.ErrCodeSpent
	ErrRevoked   = signin.ErrRevoked
)

// ReadDelivery reads a webhook and verifies its signature.
func ReadDelivery(r *http.Request, secret []byte) (Delivery, error) { return webhook.Read(r, secret) }

// Arrived tells the inbox that the App has got a repository. It makes no request.
func Arrived(ctx context.Context, installation, repoID int64, inbox Inbox) error {
	return catchup.Arrived(ctx, installation, repoID, inbox)
}

// RetryAfter says how long to wait, if the error is a rate limit.
func RetryAfter(err error) (time.Duration, bool) { return client.RetryAfter(err) }

// Gone reports whether retrying cannot help: the App is uninstalled or
// suspended, the repository is archived, or the issue is deleted.
func Gone(err error) bool { return client.Gone(err) }

// Suspended reports whether the installation is suspended, which its owner can undo.
func Suspended(err error) bool { return client.Suspended(err) }

// OutOfReach reports whether an error may mean that an issue or its repository has gone or moved. Locate finds out.
func OutOfReach(err error) bool { return client.OutOfReach(err) }

// Permissions are all that the App needs. It needs one more to run agents on Copilot.
func Permissions(copilot bool) []Permission { return setup.Permissions(copilot) }

// NewManifest describes a private App that is to be created.
func NewManifest(name string, at Addresses, permissions []Permission) Manifest {
	return setup.NewManifest(name, at, permissions)
}

// Explain words the failure of a request to GitHub for a person.
func Explain(err error) string { return setup.Explain(err) }

// RefusesApp reports whether GitHub does not know the App, or its key.
func RefusesApp(err error) bool { return setup.RefusesApp(err) }

// HasNoWebhook reports whether a request failed because the App has no webhook.
func HasNoWebhook(err error) bool { return setup.HasNoWebhook(err) }

// SiteOfAPI takes what Options.URL does.
func SiteOfAPI(address string) (Site, error) { return setup.SiteOfAPI(address) }

// SiteOfHost takes a GitHub's host, or the address of any of its pages.
func SiteOfHost(address string) (Site, error) { return setup.SiteOfHost(address) }
