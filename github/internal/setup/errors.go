package setup

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/internal/neterror"
)

var (
	errAppRefused = errors.New("GitHub does not accept the App's id and private key")
	errNoWebhook  = errors.New("the App has no webhook")
)

// RefusesApp reports whether GitHub does not know the App, or its key.
func RefusesApp(err error) bool { return errors.Is(err, errAppRefused) }

// HasNoWebhook reports whether a request failed because the App has no webhook.
func HasNoWebhook(err error) bool { return errors.Is(err, errNoWebhook) }

// Explain words the failure of a request to GitHub for a person. It quotes no address, which may hold a code.
func Explain(err error) string {
	status := client.Status(err)
	switch {
	case RefusesApp(err):
		return errAppRefused.Error()
	case client.Limited(err):
		return "GitHub's rate limit is used up for now"
	case client.Suspended(err):
		return "An owner has suspended the App's installation"
	case status != 0:
		return fmt.Sprintf("GitHub answered %d %s", status, http.StatusText(status))
	case errors.As(err, new(*url.Error)):
		return "GitHub " + neterror.Why(err)
	}
	return "GitHub's answer could not be read"
}
