package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
	"github.com/ralphbot/ralphbot/internal/standin/hubtest"
)

// world is a GitHub with no App, a server in set-up, and the operator's browser.
type world struct {
	*testing.T
	hub     *hub.Server
	repo    *hub.Repo
	options Options
	flow    atomic.Pointer[Flow]
	url     string
	browser *http.Client
}

func newWorld(t *testing.T, owner string) *world {
	t.Parallel()
	w := &world{T: t, hub: hubtest.Start(t), browser: newBrowser()}
	w.repo = hubtest.AddRepo(t, w.hub, owner, "web", hub.Seed{Files: map[string]string{"README.md": "web\n"}})
	w.hub.RemoveApp()
	w.options = Options{
		Dir: t.TempDir(), GitHubURL: w.hub.URL, Log: slog.New(slog.DiscardHandler), Probes: http.NotFoundHandler(),
		SignIn: func(next string) string { return next },
		GoLive: func(Credentials) (Live, error) { return Live{Handler: http.NotFoundHandler(), Stop: func() {}}, nil },
	}
	w.restart()
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { w.flow.Load().ServeHTTP(rw, r) }))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func newBrowser() *http.Client {
	jar, _ := cookiejar.New(nil)
	return &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) restart() *Flow {
	flow, err := New(w.options)
	w.must(err)
	w.flow.Store(flow)
	return flow
}

func (w *world) link() string { return w.flow.Load().Link(w.url) }

type answer struct {
	http.Header
	body string
}

// visit posts if there is a form, and wants the status and the parts.
func (w *world) visit(browser *http.Client, address string, form url.Values, status int, parts ...string) answer {
	w.Helper()
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[form == nil]
	request, err := http.NewRequestWithContext(w.Context(), method, address, strings.NewReader(form.Encode()))
	w.must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if from := form.Get("from"); from != "" {
		request.Header.Set("Origin", from)
	}
	response, err := browser.Do(request)
	w.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	w.must(err)
	if response.StatusCode != status {
		w.Fatalf("%s %s answered %d, want %d:\n%s", method, address, response.StatusCode, status, body)
	}
	for _, part := range parts {
		if !strings.Contains(string(body), part) {
			w.Errorf("%s lacks %q:\n%s", address, part, body)
		}
	}
	return answer{response.Header, string(body)}
}

var handOverForm = regexp.MustCompile(`(?s)action="([^"]+)".*name="manifest" value="([^"]+)"`)

// submit returns where the manifest goes, the manifest, and the page's policy.
func (w *world) submit(form url.Values) (action, manifest, policy string) {
	w.Helper()
	w.visit(w.browser, w.link(), nil, http.StatusOK)
	page := w.visit(w.browser, w.url+"/setup", form, http.StatusOK)
	match := handOverForm.FindStringSubmatch(page.body)
	return html.UnescapeString(match[1]), html.UnescapeString(match[2]), page.Get("Content-Security-Policy")
}

// create returns the address that GitHub sends the browser back to.
func (w *world) create(form url.Values) string {
	w.Helper()
	action, manifest, _ := w.submit(form)
	return hubtest.CreateApp(w, action, manifest)
}

func (w *world) wantStored() Credentials {
	w.Helper()
	c, err := Load(w.options.Dir)
	w.must(err)
	if c.AppID != w.hub.AppID || c.PrivateKey != string(w.hub.PrivateKeyPEM) || c.ClientSecret != w.hub.ClientSecret {
		w.Errorf("stored App %d with other secrets than GitHub's", c.AppID)
	}
	files, err := os.ReadDir(w.options.Dir)
	w.must(err)
	if info, _ := files[0].Info(); len(files) != 1 || info.Mode() != 0o600 {
		w.Errorf("the data folder has %v, the first with mode %v", files, info.Mode())
	}
	return c
}

func TestAnOrganisationsAppIsCreatedAndSetUpCloses(t *testing.T) {
	w := newWorld(t, "acme")
	w.visit(w.browser, w.url+"/webhook", url.Values{}, http.StatusServiceUnavailable)
	back := w.create(url.Values{"organisation": {"@acme"}, "public_url": {w.url + "/"}})
	if m := w.hub.Manifest(); m.Public || m.Callbacks[0] != w.url+"/auth/callback" || m.Hook.URL != w.url+"/webhook" {
		t.Errorf("the manifest is %+v", m)
	}
	w.visit(w.browser, back, nil, http.StatusSeeOther)
	w.leadsTo(installPath, w.browser, back, nil) // a reload
	if w.wantStored().WebhookSecret != w.hub.WebhookSecret {
		t.Error("the webhook's secret is not stored")
	}
	for _, address := range []string{w.link(), back, w.url + installPath, w.url + installedPath} {
		w.leadsTo(healthPath, newBrowser(), address, nil)
	}
	w.leadsTo(healthPath, w.browser, w.url+"/setup", url.Values{})
}

func (w *world) leadsTo(want string, browser *http.Client, address string, form url.Values) {
	w.Helper()
	if got := w.visit(browser, address, form, http.StatusSeeOther).Get("Location"); got != want {
		w.Errorf("%s leads to %s, want %s", address, got, want)
	}
}

func (w *world) resume() bool {
	live, err := w.restart().Resume(w.Context())
	w.must(err)
	return live
}

func TestAUserWithNoPublicAddressPolls(t *testing.T) {
	w := newWorld(t, hub.Maintainer)
	w.visit(w.browser, w.create(url.Values{}), nil, http.StatusSeeOther)
	if w.hub.Manifest().Hook != nil || w.wantStored().WebhookSecret != "" {
		t.Error("the App has a webhook")
	}
	// Signing in leads back only to the address at which set-up was opened.
	for root, status := range map[string]int{w.url: http.StatusOK, strings.Replace(w.url, "127.0.0.1", "localhost", 1): http.StatusBadRequest} {
		query := url.Values{"client_id": {w.hub.ClientID}, "redirect_uri": {root + "/auth/callback"}}
		w.visit(w.browser, w.hub.URL+"/login/oauth/authorize?"+query.Encode(), nil, status)
	}
}

// No request leaves this test: it only reads where the browser would be sent.
func TestTheManifestGoesToTheChosenGitHub(t *testing.T) {
	w := newWorld(t, "acme")
	w.options.GitHubURL = ""
	w.restart()
	for _, c := range []struct{ organisation, host, public, site, path, hook string }{
		{"", "", "https://Ralph.example.com", "https://github.com", "/settings/apps/new", "https://ralph.example.com/webhook"},
		{strings.Repeat("a", 39), "", "http://localhost:8080", "https://github.com", "/organizations/aaa", ""},
		{"acme", "git.example.com", "http://ralph", "https://git.example.com", "/organizations/acme/settings/apps/new", "http://ralph/webhook"},
	} {
		action, text, policy := w.submit(url.Values{"organisation": {c.organisation}, "host": {c.host}, "public_url": {c.public}})
		var m github.Manifest
		w.must(json.Unmarshal([]byte(text), &m))
		if !strings.HasPrefix(action, c.site+c.path) || !strings.HasSuffix(policy, "form-action 'self' "+c.site) ||
			m.Hook.URL != c.hook || len(m.Name) > 34 || m.RedirectURL != w.url+createdPath {
			t.Errorf("%+v posts %s to %s under %s", c, text, action, policy)
		}
	}
	w.visit(w.browser, w.url+"/setup", url.Values{"organisation": {`"><b>`}, "public_url": {"https://a.example/ralph"}, "host": {"a b"}},
		http.StatusUnprocessableEntity, `value="&#34;&gt;&lt;b&gt;"`, "Give only its name", "Give only the scheme", "is not the host")
	w.visit(w.browser, w.url+"/setup", url.Values{"host": {strings.Repeat("a", maxForm)}}, http.StatusBadRequest)
}

func TestOnlyTheBrowserWithTheLinkSetsUp(t *testing.T) {
	w := newWorld(t, "acme")
	stranger := newBrowser()
	for _, query := range []string{"", "?token=", "?token=wrong"} {
		w.visit(stranger, w.url+"/setup"+query, nil, http.StatusForbidden)
	}
	w.visit(stranger, w.url+"/setup", url.Values{}, http.StatusForbidden)
	back := w.create(url.Values{})
	w.visit(w.browser, w.url+"/setup", url.Values{"from": {"https://other.example"}}, http.StatusForbidden)
	w.visit(stranger, back, nil, http.StatusForbidden)
	w.visit(w.browser, back+"x", nil, http.StatusForbidden)
	w.visit(w.browser, strings.Replace(back, "code=", "code=../", 1), nil, http.StatusBadRequest)
	w.visit(stranger, w.url+"/setup/connect", url.Values{}, http.StatusForbidden)
	if _, err := Load(w.options.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("an App is stored, or else: %v", err)
	}
	w.submit(url.Values{}) // in another tab
	old := w.link()
	w.restart()
	w.visit(stranger, old, nil, http.StatusForbidden)
	w.visit(w.browser, back, nil, http.StatusSeeOther)
	w.flow.Load().Forget(w.flow.Load().SpareApps()[0].ID)
	w.wantStored()
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// through puts a proxy before GitHub, which answers the exchange with intercept.
func (w *world) through(intercept func(forward func() (*http.Response, error)) (*http.Response, error)) {
	target, _ := url.Parse(w.hub.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	var used atomic.Bool
	proxy.Transport = transport(func(r *http.Request) (*http.Response, error) {
		forward := func() (*http.Response, error) { return http.DefaultTransport.RoundTrip(r) }
		if strings.HasSuffix(r.URL.Path, "/conversions") && !used.Swap(true) {
			return intercept(forward)
		}
		return forward()
	})
	server := httptest.NewServer(proxy)
	w.Cleanup(server.Close)
	w.options.GitHubURL = server.URL
	w.restart()
}

func TestARestartFinishesAnExchangeThatNeverReachedGitHub(t *testing.T) {
	w := newWorld(t, "acme")
	w.through(func(func() (*http.Response, error)) (*http.Response, error) { return nil, io.EOF })
	back := w.create(url.Values{})
	w.visit(w.browser, back, nil, http.StatusServiceUnavailable, "reload this page")
	if !w.resume() {
		t.Fatal("the App is not live")
	}
	w.wantStored()
	w.visit(w.browser, back, nil, http.StatusSeeOther)
}

func TestAnAppWhoseSecretsWereLostIsConnectedWithANewKey(t *testing.T) {
	w := newWorld(t, "acme")
	w.through(func(forward func() (*http.Response, error)) (*http.Response, error) {
		response, err := forward()
		if err == nil {
			response.Body.Close()
		}
		return nil, io.EOF
	})
	w.visit(w.browser, w.create(url.Values{"organisation": {"acme"}, "public_url": {w.url}}), nil, http.StatusServiceUnavailable)
	if w.resume() {
		t.Fatal("the App is live")
	}
	w.visit(w.browser, w.link(), nil, http.StatusOK, "An App was created for acme", "/organizations/acme/settings/apps")
	form := url.Values{"attempt": {w.flow.Load().SpareApps()[0].ID}, "app_id": {"7"}, "private_key": {"none"}, "client_secret": {w.hub.ClientSecret}}
	w.visit(w.browser, w.url+"/setup/connect", form, http.StatusUnprocessableEntity, "That is not a private key")
	form.Set("private_key", strings.ReplaceAll(string(w.hub.PrivateKeyPEM), "\n", "\r\n"))
	w.visit(w.browser, w.url+"/setup/connect", form, http.StatusUnprocessableEntity, "GitHub does not accept")
	form.Set("app_id", fmt.Sprint(w.hub.AppID))
	w.visit(w.browser, w.url+"/setup/connect", form, http.StatusSeeOther)
	if stored := w.wantStored(); stored.ClientID != w.hub.ClientID || !stored.TakesWebhooks() {
		t.Errorf("the App has the client %q and the address %q", stored.ClientID, stored.PublicURL)
	}
}

func TestAFailingDiskLosesNoSecret(t *testing.T) {
	w := newWorld(t, "acme")
	away := func() error { return os.Rename(w.options.Dir, w.options.Dir+"-away") }
	back := func() error { return os.Rename(w.options.Dir+"-away", w.options.Dir) }
	w.through(func(forward func() (*http.Response, error)) (*http.Response, error) {
		if err := away(); err != nil {
			return nil, err
		}
		return forward()
	})
	created := w.create(url.Values{})
	w.must(away())
	w.visit(w.browser, w.url+"/setup", url.Values{}, http.StatusInternalServerError, "Nothing has been created")
	w.visit(w.browser, created, nil, http.StatusServiceUnavailable, "The data folder cannot be written")
	w.must(back())
	w.visit(w.browser, created, nil, http.StatusServiceUnavailable, "only in memory")
	w.must(back())
	w.visit(w.browser, created, nil, http.StatusSeeOther)
	w.wantStored()
}

func TestLoad(t *testing.T) {
	t.Parallel()
	const whole = `{"version": 1, "app_id": 7, "private_key": "k"}`
	for _, c := range []struct{ file, content, problem string }{
		{draftFile, whole + "    ", ""},
		{draftFile, whole[:20] + "    ", "no such file"},
		{credentialsFile, whole[:20], "is damaged"},
		{credentialsFile, `{"version": 2}`, "a newer ralphbot"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(dir)
		_, placed := os.Stat(filepath.Join(dir, credentialsFile))
		if c.problem == "" && (err != nil || placed != nil) || c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%+v: got %v and %v", c, err, placed)
		}
	}
}
