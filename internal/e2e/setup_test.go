package e2e

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/clitest"
	"github.com/ralphbot/ralphbot/internal/standin/hubtest"
)

var (
	setupLink    = regexp.MustCompile(`http://\S+/setup\?token=\w+`)
	manifestForm = regexp.MustCompile(`(?s)action="([^"]+)".*name="manifest" value="([^"]+)"`)
)

// withoutApp removes the App from GitHub and from the flags. Call it once the projects are there.
func (w *world) withoutApp() {
	w.hub.RemoveApp()
	w.flags = slices.DeleteFunc(w.flags, regexp.MustCompile(`^--(app-id|private-key-file|webhook-secret|client-\w+)=`).MatchString)
}

func (s *server) setupLink() string {
	await(s.t, "the set-up link", func() bool { return setupLink.MatchString(s.output()) })
	return setupLink.FindString(s.output())
}

// plainBrowser has cookies and no scripts.
type plainBrowser struct {
	t      *testing.T
	client *http.Client
}

func newPlainBrowser(t *testing.T) plainBrowser {
	jar, err := cookiejar.New(nil)
	must(t, err)
	return plainBrowser{t, &http.Client{Jar: jar}}
}

// visit posts if there is a form, and returns the page that it ends on, and its address.
func (b plainBrowser) visit(address string, form url.Values) (page, at string) {
	b.t.Helper()
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[form == nil]
	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(form.Encode()))
	must(b.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	must(b.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(b.t, err)
	return string(body), response.Request.URL.String()
}

// setUp creates an App that polls, and returns the page for installing it.
func (b plainBrowser) setUp(s *server) string {
	b.t.Helper()
	b.visit(s.setupLink(), nil)
	page, _ := b.visit(s.url+"/setup", url.Values{"organisation": {"acme"}})
	form := manifestForm.FindStringSubmatch(page)
	_, install := b.visit(hubtest.CreateApp(b.t, html.UnescapeString(form[1]), html.UnescapeString(form[2])), nil)
	return install
}

func TestSetUpOnALaptopPollsAndMoves(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	b := newPlainBrowser(t)
	dir := clitest.TempDir(t)
	p := w.project(t, "")
	w.withoutApp()
	s := w.launch(append(slices.Clone(w.flags), "--data-dir="+dir, "--catch-up-every=1s"))
	link := s.setupLink()
	hubtest.InstallApp(t, b.setUp(s), "acme")
	await(t, "the label, with no webhook", func() bool { return slices.Contains(p.Labels(), "ralph") })
	p.start(oneTask).ready("TASK-1")
	equal(t, "webhooks", len(w.hub.Deliveries()), 0)
	contains(t, "the output", s.output(), "The dashboard is at "+s.url, "--api-token")
	lacks(t, "the output", s.output(), "PRIVATE KEY", w.hub.ClientSecret, apiToken)

	s.terminate()
	s.restart()
	page, _ := b.visit(s.url+link[strings.Index(link, "/setup"):], nil)
	contains(t, "the link after a restart", page, "ralphbot is live")
	lacks(t, "the output", s.output(), "/setup?token")
	s.terminate()

	credentials := func(args ...string) string {
		out, err := clitest.Command(t, append([]string{"credentials", "--data-dir=" + dir}, args...)...).Output()
		must(t, err)
		return string(out)
	}
	contains(t, "Compose's .env", credentials(), "GITHUB_APP_PRIVATE_KEY='"+string(w.hub.PrivateKeyPEM)+"'", "RALPHBOT_WEBHOOK_SECRET='")
	contains(t, "the Secret", credentials("helm", "--database-url=postgres://db"), `database-url: "postgres://db"`, `private-key: "-----BEGIN RSA PRIVATE KEY-----\n`)
	contains(t, "the values", credentials("helm-values"), `RALPHBOT_POLL: "true"`, "existingSecret: ralphbot")

	key := filepath.Join(t.TempDir(), "app.pem")
	must(t, os.WriteFile(key, []byte(credentials("key")), 0o600))
	w.env = strings.Fields(sh(t, "", `set -a; eval "$1"; env | grep ^RALPHBOT_`, credentials("env")))
	w.serve("--private-key-file="+key, "--catch-up-every=1s")
	next := p.open(prose)
	must(t, p.maintainer.Label(next.number, "ralph"))
	await(t, "the moved App to start a loop", func() bool { return len(next.loops()) == 1 })
}

func TestHalfAnAppIsRefused(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--app-id=1":                   "--app-id and --private-key-file go together",
		"--private-key-file=app.pem":   "--app-id and --private-key-file go together",
		"--webhook-secret=s":           "pass its --app-id",
		"--client-id=c":                "--client-id and --client-secret go together",
		"--role=runner":                "--role runner has no set-up",
		"--public-url=ralph.example":   "--public-url: write it like https://",
		"--notify-url=hooks.example/x": "--notify-url must be a whole URL",
		"--github-url=example":         "is not an API root",
	} {
		cmd := clitest.Command(t, "serve", "--listen=127.0.0.1:0", flag)
		serve := start(t, cmd)
		equal(t, "the exit status for "+flag, serve.wait(), 2)
		contains(t, "the message for "+flag, serve.output(), want)
	}
}
