// Package setup creates the GitHub App from a manifest, and checks that a new App works.
//
// A Site needs no credentials, and gives a Registration. A Checker needs the App's key.
package setup

import (
	"slices"

	"github.com/ralphbot/ralphbot/github/internal/client"
	"github.com/ralphbot/ralphbot/github/internal/webhook"
)

// Permission is one that the App asks for.
type Permission struct {
	// Name is the API's, and Title that on GitHub's pages.
	Name, Title, Level, Purpose string
}

// Permissions are all that ralphbot needs. Without "workflows", a change to CI is handed over as a patch.
// With copilot, the App may also bill Copilot to an organisation.
func Permissions(copilot bool) []Permission {
	needed := []Permission{
		{"contents", "Contents", "write", "clone, and push a loop's branch"},
		{"issues", "Issues", "write", "read the request, and ask and report on it"},
		{"pull_requests", "Pull requests", "write", "open the pull request, and read its reviews"},
		{"checks", "Checks", "write", "show each commit's verdict"},
		{"actions", "Actions", "read", "read the log of a failed job"},
		{"statuses", "Commit statuses", "read", "hear of failures in other CI"},
		{"metadata", "Metadata", "read", "tell maintainers from others"},
	}
	if copilot {
		needed = append(needed, Permission{client.CopilotPermission, "Copilot Requests", "write", "run the agent on the organisation's Copilot"})
	}
	return needed
}

// subscriptions leaves out the events that every App gets: GitHub refuses a manifest that names them.
func subscriptions() []string {
	return slices.DeleteFunc(webhook.Events(), func(event string) bool {
		return event == "installation" || event == "installation_repositories"
	})
}

// Manifest describes an App that is to be created. A browser posts it, as JSON, to Site.CreateURL.
type Manifest struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	URL         string            `json:"url"`
	Public      bool              `json:"public"`
	RedirectURL string            `json:"redirect_url"`
	SetupURL    string            `json:"setup_url"`
	Callbacks   []string          `json:"callback_urls"`
	Permissions map[string]string `json:"default_permissions"`
	Hook        manifestHook      `json:"hook_attributes,omitzero"`
	Events      []string          `json:"default_events,omitempty"`
}

type manifestHook struct {
	URL    string `json:"url"`
	Active bool   `json:"active"`
}

// Addresses are where GitHub sends people and webhooks.
type Addresses struct {
	Home, Created, Installed, SignedIn string
	// Webhook is empty for an App that polls.
	Webhook string
}

// NewManifest describes a private App. One that polls has no hook at all, since
// GitHub refuses an unreachable one even if it is inactive.
func NewManifest(name string, at Addresses, permissions []Permission) Manifest {
	m := Manifest{
		Name: name, Description: "Label an issue `ralph`, and get a pull request in which every commit is one checked task.",
		URL: at.Home, RedirectURL: at.Created, SetupURL: at.Installed, Callbacks: []string{at.SignedIn}, Permissions: map[string]string{},
	}
	for _, p := range permissions {
		m.Permissions[p.Name] = p.Level
	}
	if at.Webhook != "" {
		m.Hook = manifestHook{URL: at.Webhook, Active: true}
		m.Events = subscriptions()
	}
	return m
}
