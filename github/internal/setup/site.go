package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/ralphbot/ralphbot/github/internal/client"
)

// Site is one GitHub, before there is an App on it.
type Site struct{ client.Site }

// SiteOfAPI takes the root of the API. Empty means github.com.
func SiteOfAPI(address string) (Site, error) {
	site, err := client.NewSite(address)
	return Site{site}, err
}

var hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?$`)

// SiteOfHost takes what a person knows their GitHub by: its host, or the address of any of its pages.
func SiteOfHost(address string) (Site, error) {
	full := strings.ToLower(address)
	if !strings.Contains(full, "://") {
		full = "https://" + full
	}
	u, err := url.Parse(full)
	if err != nil || u.User != nil || !hostName.MatchString(u.Host) || u.Scheme != "https" && u.Scheme != "http" {
		return Site{}, fmt.Errorf("%q is not the host of a GitHub, such as github.example.com", address)
	}
	if isCloud(u.Host) {
		return SiteOfAPI("https://api." + strings.TrimPrefix(strings.TrimPrefix(u.Host, "www."), "api."))
	}
	return SiteOfAPI(u.Scheme + "://" + u.Host + "/api/v3")
}

func isCloud(host string) bool {
	return strings.HasSuffix("."+host, ".github.com") || strings.HasSuffix(host, ".ghe.com")
}

// AppsURL lists an organisation's Apps. With no organisation, it lists those of whoever is signed in.
func (s Site) AppsURL(organisation string) string {
	if organisation == "" {
		return s.WebURL() + "/settings/apps"
	}
	return s.WebURL() + "/organizations/" + url.PathEscape(organisation) + "/settings/apps"
}

// CreateURL is where a browser posts a manifest. GitHub hands the state back with the code.
func (s Site) CreateURL(organisation, state string) string {
	return s.AppsURL(organisation) + "/new?" + url.Values{"state": {state}}.Encode()
}

// CanReach reports whether a webhook to that address could arrive, going by its name alone.
func (s Site) CanReach(address string) bool {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "":
		return false
	case isLoopback(u.Hostname()):
		return isLoopback(s.Hostname())
	default:
		return !isCloud(s.Hostname()) || !isPrivate(u.Hostname())
	}
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && (ip.IsLoopback() || ip.IsUnspecified()) || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}

var (
	privateName = regexp.MustCompile(`(?i)^[^.]*$|\.(local|internal|lan|home\.arpa)$`)
	// carrierNAT is also where VPNs put their machines.
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
)

func isPrivate(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsPrivate() || ip.IsLinkLocalUnicast() || carrierNAT.Contains(ip)
	}
	return privateName.MatchString(host)
}

// Registration is a new App. GitHub tells its secrets once.
type Registration struct {
	ID                                                int64
	PrivateKey, WebhookSecret, ClientID, ClientSecret string
	// InstallURL is the page on which its owner chooses repositories.
	InstallURL string
}

// ErrCodeSpent means that a code has been used, is over an hour old, or never was one.
var ErrCodeSpent = errors.New("GitHub does not know the code")

// Register trades the code that GitHub gave for a manifest, which works once.
func (s Site) Register(ctx context.Context, code string) (Registration, error) {
	type created struct {
		ID            int64  `json:"id"`
		Slug          string `json:"slug"`
		URL           string `json:"html_url"`
		PEM           string `json:"pem"`
		WebhookSecret string `json:"webhook_secret"`
		ClientID      string `json:"client_id"`
		ClientSecret  string `json:"client_secret"`
	}
	app, err := client.Post[created](ctx, s.API(http.DefaultTransport), "app-manifests/"+url.PathEscape(code)+"/conversions")
	if client.Status(err) == http.StatusNotFound {
		return Registration{}, ErrCodeSpent
	}
	if err != nil || app.ID <= 0 || app.PEM == "" {
		// The error is not wrapped, since the code is in its URL, and is as good as the key until it is spent.
		return Registration{}, errors.New(Explain(err))
	}
	return Registration{
		ID: app.ID, PrivateKey: app.PEM, WebhookSecret: app.WebhookSecret, ClientID: app.ClientID, ClientSecret: app.ClientSecret,
		InstallURL: installURL(cmp.Or(app.URL, s.WebURL()+"/apps/"+url.PathEscape(app.Slug))),
	}, nil
}

// installURL takes the App's page, whose path differs between github.com and Enterprise Server.
func installURL(page string) string { return page + "/installations/new" }
