package setup

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/app/internal/signin"
	"github.com/ralphbot/ralphbot/github"
)

const (
	createdPath   = "/setup/created"
	installPath   = "/setup/install"
	installedPath = "/setup/installed"
	healthPath    = "/health"
	webhookPath   = "/webhook"

	maxForm = 16 << 10
	// maxAttempts is how many of GitHub's pages, in as many tabs, can still lead back here.
	maxAttempts = 8
	// maxAppName is GitHub's limit.
	maxAppName = 34
)

// field is what was typed, and what is wrong with it.
type field struct {
	Value   string
	Problem error
}

type form struct {
	Organisation, PublicURL, Host field
	// FixedURL and FixedSite are set by flags.
	FixedURL, FixedSite string
	Poll                bool
	SpareApps           []SpareApp
	// NotConnected says why an App that exists was not taken up.
	NotConnected string
	Permissions  []github.Permission
}

// begin gives a cookie to the browser that opens the set-up link. The link stays valid, so a preview of it in a
// chat does no harm.
func (f *Flow) begin(w http.ResponseWriter, r *http.Request) {
	switch {
	case f.app.Load() != nil:
		Closed(w, r)
	case same(r.URL.Query().Get("token"), *f.link.Load()), f.hasSession(r):
		f.giveSession(w, r)
		f.showForm(w, r, http.StatusOK, form{})
	default:
		refuse(w, r)
	}
}

func (f *Flow) showForm(w http.ResponseWriter, r *http.Request, status int, typed form) {
	typed.FixedURL = f.options.PublicURL
	typed.Poll = f.options.Poll
	typed.Permissions = github.Permissions(f.options.Copilot)
	if f.options.GitHubURL != "" {
		typed.FixedSite = f.site.WebURL()
	}
	typed.SpareApps = f.SpareApps()
	formPage.Render(w, r, status, page.Frame{Title: "Set up", Narrow: true}, typed)
}

type handOver struct{ Action, Site, Manifest string }

// readForm reports whether the request may post a form. If not, it has been answered.
func (f *Flow) readForm(w http.ResponseWriter, r *http.Request) bool {
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	switch {
	case f.app.Load() != nil:
		Closed(w, r)
	case !f.hasSession(r):
		refuse(w, r)
	case r.ParseForm() != nil:
		page.Error(w, r, http.StatusBadRequest, "The form could not be read", "It may be too long. Go back, and try again.")
	default:
		return true
	}
	return false
}

// handOver answers the form with a page that posts the manifest on. Only now is
// it known which GitHub the page's policy must allow.
func (f *Flow) handOver(w http.ResponseWriter, r *http.Request) {
	if !f.readForm(w, r) {
		return
	}
	value := func(name string) field { return field{Value: strings.TrimSpace(r.PostForm.Get(name))} }
	typed := form{Organisation: value("organisation"), PublicURL: value("public_url"), Host: value("host")}
	a, site, valid := f.read(&typed)
	if !valid {
		f.showForm(w, r, http.StatusUnprocessableEntity, typed)
		return
	}
	manifest, err := json.Marshal(a.manifest(originOf(r), f.options.Copilot))
	if err == nil {
		err = page.AllowFormAction(w, site.WebURL())
	}
	if err == nil {
		err = f.remember(a)
	}
	if err != nil {
		f.options.Log.Error("beginning set-up", "error", err)
		page.Error(w, r, http.StatusInternalServerError, "Set-up cannot go on", "Nothing has been created on GitHub. "+explain(err)+".")
		return
	}
	handOverPage.Render(w, r, http.StatusOK, page.Frame{Title: "On to GitHub", Narrow: true},
		handOver{site.CreateURL(a.Organisation, a.State), site.WebURL(), string(manifest)})
}

var login = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,38}$`)

// read notes each problem in its field.
func (f *Flow) read(typed *form) (a attempt, site github.Site, valid bool) {
	a = newAttempt(*f.session.Load())
	a.Organisation = strings.TrimPrefix(typed.Organisation.Value, "@")
	if a.Organisation != "" && !login.MatchString(a.Organisation) {
		typed.Organisation.Problem = errors.New("give only its name as in its address, such as acme for github.com/acme")
	}
	a.PublicURL, typed.PublicURL.Problem = CleanPublicURL(cmp.Or(f.options.PublicURL, typed.PublicURL.Value))
	site = f.site
	if f.options.GitHubURL == "" && typed.Host.Value != "" {
		site, typed.Host.Problem = github.SiteOfHost(typed.Host.Value)
	}
	if errors.Join(typed.Organisation.Problem, typed.PublicURL.Problem, typed.Host.Problem) != nil {
		return a, site, false
	}
	a.GitHubURL = site.APIURL()
	a.Webhook = !f.options.Poll && site.CanReach(a.PublicURL)
	return a, site, true
}

// CleanPublicURL returns a server's root without a trailing slash. Empty stays empty.
func CleanPublicURL(address string) (string, error) {
	address = strings.TrimSpace(address)
	if address == "" {
		return "", nil
	}
	u, err := url.Parse(strings.TrimRight(address, "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "", errors.New("write it like https://ralph.example.com")
	case u.User != nil || u.Path != "" || u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("give only the scheme and the host, like https://ralph.example.com")
	}
	return u.Scheme + "://" + strings.ToLower(u.Host), nil
}

// originOf is where the browser has its cookie, which a tunnel or a proxy makes differ from the public address.
func originOf(r *http.Request) string {
	if origin, _ := CleanPublicURL(r.Header.Get("Origin")); origin != "" {
		return origin
	}
	if page.IsTLS(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (a attempt) manifest(browser string, copilot bool) github.Manifest {
	home := cmp.Or(a.PublicURL, browser)
	at := github.Addresses{Home: home, Created: browser + createdPath, Installed: browser + installedPath, SignedIn: home + signin.CallbackPath}
	if a.Webhook {
		at.Webhook = home + webhookPath
	}
	// A name is unique on all of GitHub, whose page lets the operator change it.
	name := "ralphbot-" + cmp.Or(a.Organisation, strings.ToLower(rand.Text()[:6]))
	return github.NewManifest(name[:min(len(name), maxAppName)], at, github.Permissions(copilot))
}

// remember stores an attempt. That also shows that the data folder can be written, before there are secrets to
// lose.
func (f *Flow) remember(a attempt) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unsaved != nil {
		return setback{"An App exists already, and is not stored yet: reload the page that said so", errors.New("an App is unsaved")}
	}
	before := f.attempts
	f.attempts = append(slices.Clone(before[max(0, len(before)+1-maxAttempts):]), a)
	err := f.prepare()
	if err != nil {
		f.attempts = before
	}
	return err
}

// prepare gets the data folder ready for the credentials. The caller holds f.mu.
func (f *Flow) prepare() error {
	err := reserve(f.options.Dir)
	if err == nil {
		err = writeAttempts(f.options.Dir, f.attempts)
	}
	if err != nil {
		return diskSetback(err)
	}
	return nil
}
