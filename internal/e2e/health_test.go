package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/app"
	"github.com/ralphbot/ralphbot/internal/clitest"
	"github.com/ralphbot/ralphbot/internal/dbtest"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

// beginApp goes from the set-up link to GitHub's page for a new App.
func (b *browser) beginApp(link, organisation, publicURL string) {
	b.t.Helper()
	b.open(link)
	b.fill("#organisation", organisation)
	b.fill("#public_url", publicURL)
	b.click("button", "Create the App on GitHub")
}

func TestNoStepOffSetUpsPathIsADeadEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	p := w.project(t, "")
	w.withoutApp()
	dir := clitest.TempDir(t)
	s := w.launch(append(slices.Clone(w.flags), "--data-dir="+dir))
	w.hub.SetWebhookURL("")
	b := newBrowser(t)

	b.expectRefusal("")
	b.beginApp(s.setupLink(), "no-such-organisation", "")
	b.sees("body", "404")
	b.beginApp(s.setupLink(), "acme", "")
	b.click("a", "Cancel")
	b.open(s.setupLink())
	b.sees(".spare", "You began an App for no-such-organisation")
	b.sees(".spare", "You began an App for acme")
	b.look("form-again")

	// Two tabs both create an App, and the first does so under the wrong account.
	second := b.newTab()
	second.beginApp(s.setupLink(), "acme", "")
	second.sees("button", "Create GitHub App for acme")
	b.beginApp(s.setupLink(), "", "")
	b.sees("button", "Create GitHub App for maintainer")
	b.fill("[name=name]", hub.TakenAppName)
	b.click("button", "Create GitHub App")
	b.sees("[role=alert]", "already taken")
	b.fill("[name=name]", "free")
	b.click("button", "Create GitHub App")
	b.sees("p", "has no repositories here")
	second.click("button", "Create GitHub App for acme")
	second.sees(".spare", "Set-up has created another App for acme")
	for left := 3; left > 0; left-- {
		second.click("button", "Dismiss")
		await(t, "one notice fewer", func() bool {
			return second.read(`document.readyState == "complete" && document.querySelectorAll(".spare").length`) == fmt.Sprint(left-1)
		})
	}

	b.open(s.url)
	b.click("a", "Install the App")
	b.sees("#app", "belongs to maintainer")
	b.sees("#repositories.bad", "only on repositories of maintainer")
	b.click("summary", "Wrong account?")
	b.look("health-wrong-account")
	w.hub.RemoveApp()
	b.click("button", "Start over")
	b.sees("h1", "Create your GitHub App")

	const wrong = "http://127.0.0.1:1"
	b.beginApp(b.read("location.href"), "acme", wrong)
	b.click("button", "Create GitHub App for acme")
	b.click("button", "Request it from an owner")
	b.sees("#repositories.bad", "waits for an owner of acme")
	p.maintainer.ApproveInstallations()
	b.click("#repositories button", "Try again")
	b.sees("#repositories.good", "installed on 1 repository")
	b.sees("#webhook.bad", "did not arrive")
	b.sees("#address.bad", wrong)
	b.click("summary", "Change the address")
	b.look("health-wrong-address")
	b.fill("#new-address", s.url)
	b.click("button", "Save")
	b.sees("h1", "ralphbot is live")
	i := p.start(oneTask)
	i.ready("TASK-1")
	contains(t, "the status", i.said()["status"], s.url+"/loops/")

	// The page and the sign-in outlast a restart, and --poll leaves no address behind.
	s.terminate()
	s.flags = append(s.flags, "--poll")
	s.restart()
	b.open(s.url + "/health")
	b.sees("#webhook.good", "None is needed")
	b.sees("#address.good", "There is none")
	credentials, err := clitest.Command(t, "credentials", "env", "--data-dir="+dir).Output()
	must(t, err)
	contains(t, "the credentials", string(credentials), "RALPHBOT_POLL=")
	lacks(t, "the credentials", string(credentials), "RALPHBOT_PUBLIC_URL")
	doctor, _ := clitest.Command(t, "doctor", "--data-dir="+dir, "--agent-command=true").Output()
	contains(t, "what doctor says", string(doctor), "which belongs to acme", "installed on 1 repository")

	mistyped := filepath.Join(dir, "mistyped")
	equal(t, "credentials fails", clitest.Command(t, "credentials", "--data-dir="+mistyped).Run() != nil, true)
	_, err = os.Stat(mistyped)
	equal(t, "the mistyped folder is absent", os.IsNotExist(err), true)
}

func TestTheHealthPageNamesEachFaultOfAKeyAndOfTheSandbox(t *testing.T) {
	t.Parallel()
	type answer struct {
		status int
		body   string
	}
	var now atomic.Pointer[answer]
	w := newWorld(t, setup{model: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(now.Load().status)
		fmt.Fprint(w, now.Load().body)
	})})
	refusal := func(status int, kind, message string) *answer {
		return &answer{status, fmt.Sprintf(`{"type": "error", "error": {"type": %q, "message": %q}}`, kind, message)}
	}
	w.project(t, "")
	w.env = []string{"ANTHROPIC_API_KEY="}
	flags := w.flags
	w.flags = slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return strings.HasPrefix(flag, "--model-url=") })
	s := w.serve("--sandbox=docker") // clitest has no engine, and without a key no model is asked
	b := newBrowser(t)
	b.signIn(s, "/health")
	b.sees("#model.bad", "ANTHROPIC_API_KEY")
	b.sees("#sandbox.bad", "Loops wait until one starts")
	lacks(t, "a missing key", b.read("model.innerText"), "refuse")
	lacks(t, "the page", b.read("main.innerText"), "dial ", "connect: ")
	b.click("summary", "Ways to reach a model")
	b.look("health-no-key")

	s.terminate()
	w.env = nil
	w.flags = flags
	now.Store(refusal(http.StatusUnauthorized, "authentication_error", "invalid x-api-key"))
	s = w.serve("--sandbox=docker")
	b.open(s.url + "/health")
	b.sees("#model.bad", "invalid x-api-key")
	now.Store(refusal(http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low."))
	b.click("#model button", "Try again")
	b.sees("#model.bad", "credit balance is too low")
	now.Store(&answer{http.StatusOK, `{"type": "message", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}`})
	b.click("#model button", "Try again")
	b.sees("#model.good", "Model access")
}

func TestTabsSignInAndOutTogether(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.project(t, "")
	s := w.serve("--client-id="+w.hub.ClientID, "--client-secret="+w.hub.ClientSecret)
	first := newBrowser(t)
	first.open(s.url + "/overview")
	tabs := []*browser{first, first.newTab()}
	tabs[1].open(s.url + "/repositories")
	for _, tab := range tabs {
		tab.click("a", "Sign in with GitHub")
		tab.sees("button", "Authorize as maintainer")
	}
	for i, heading := range []string{"Overview", "Repositories"} {
		tabs[i].click("button", "Authorize as maintainer")
		tabs[i].sees("h1", heading)
	}
	tabs[1].click("button", "Sign out")
	for _, tab := range tabs {
		tab.sees("h1", "Sign in")
	}

	link := s.url + app.SignInPath(apiToken, "/")
	first.open(link)
	first.click("button", "Sign out")
	first.sees("h1", "Sign in")
	first.expectRefusal("")
	first.open(link)
	first.sees("[role=alert]", "link")
	guesses := first.read(`await (async () => {
		const statuses = new Set();
		for (let i = 0; i < 15; i++) statuses.add((await fetch("/api/v1/loops", {headers: {Authorization: "Bearer " + i}})).status);
		return [...statuses];
	})()`)
	equal(t, "the answers to guesses", guesses, "401,429")
}

func TestAnEmptyDatabaseStartsNoOldLabelAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	p := w.project(t, "")
	s := w.serve()
	old := p.start(oneTask)
	old.ready("TASK-1")
	s.terminate()
	waiting := p.start(oneTask)

	w.database = dbtest.URL(t)
	s = w.serve("--database-url="+w.database, "--poll", "--catch-up-every=1s")
	await(t, "the old label to be ignored", func() bool { return strings.Contains(s.output(), "ignoring an old label") })
	waiting.ready("TASK-1")
	equal(t, "the old issue's loops", len(old.loops()), 0)
	equal(t, "pull requests", len(p.Pulls()), 2)

	time.Sleep(time.Second) // GitHub's times are in whole seconds
	must(t, p.maintainer.Unlabel(old.number, "ralph"))
	must(t, p.maintainer.Label(old.number, "ralph"))
	await(t, "a new label to start a loop", func() bool { return len(old.loops()) == 1 })
}
