package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"testing"

	"github.com/chromedp/chromedp"
)

// markup would leave a trace in the page, or in the console, if anything took it for HTML.
const markup = `"><img class=planted src=x onerror=window.planted=1><script>window.planted=1</script>`

func (b *browser) wantInert(what string) {
	b.t.Helper()
	equal(b.t, "markup took effect in "+what, b.read(`"planted" in window || document.querySelector(".planted") != null`), "false")
}

// markupAgent prints markup and waits, and then leaves two screenshots: a PNG with markup after it, and markup alone.
func markupAgent(t *testing.T) string {
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 16, 9))))
	return fmt.Sprintf(`build() {
		echo 'Said: %[1]s'
		pause
		mkdir -p .agent/screenshots
		{ echo %[2]s | base64 -d; echo '%[1]s'; } >.agent/screenshots/both.png
		echo '<html>%[1]s' >.agent/screenshots/markup.png
		finish
	}`, markup, base64.StdEncoding.EncodeToString(picture.Bytes()))
}

func TestFromNoAppToAFinishedLoopInABrowser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	p := w.project(t, markupAgent(t))
	w.withoutApp()
	s := w.serve()
	b := newBrowser(t)
	w.hub.SetWebhookURL("") // it must come from the manifest
	setUpInBrowser(b, s)

	number, err := p.maintainer.OpenIssue(markup, oneTask)
	must(t, err)
	i := p.follow(number)
	must(t, p.maintainer.Label(number, "ralph"))
	agent := p.paused()

	b.click("button", "Sign out")
	b.click("a", "Sign in with GitHub")
	b.click("button", "Authorize as maintainer")
	b.sees(".who", "maintainer")
	b.sees("main a", markup)
	b.wantInert("the list")
	b.click("main a", markup)
	b.sees("h1", markup)
	b.sees("[role=log]", "Said: "+markup)
	b.look("loop-running")

	b.expectRefusal("/screenshots/markup.png")
	b.read("window.neverReloaded = true")
	close(agent.resume)
	b.sees("#loop[data-status=complete] #pull-link", "Pull request")
	equal(t, "the page was never reloaded", b.read("window.neverReloaded"), "true")
	i.ready("TASK-1")
	b.do(chromedp.ScrollIntoView(chromedp.CSS("#screenshots")))
	await(t, "the PNG to show", func() bool { return b.read(`document.querySelector("img[src$='both.png']").naturalWidth`) == "16" })
	b.wantInert("the loop")
	b.look("loop-complete")

	loop := b.read("location.href")
	transcript := b.read(`document.querySelector("a[href*='/transcripts/0001-']").href`)
	for _, address := range []string{transcript, transcript + "?raw"} {
		b.open(address)
		b.sees("pre", "Said: "+markup)
		b.wantInert(address)
	}
	b.open(loop + "/screenshots/markup.png")
	b.sees("h1", "not an image")
	b.wantInert("a screenshot that is markup")
	contains(t, "the headers of a PNG with markup", b.read(`await fetch("both.png").then(r => [...r.headers].join(";"))`),
		"content-type,image/png", "nosniff", "sandbox")
}

func setUpInBrowser(b *browser, s *server) {
	b.open(s.setupLink())
	b.look("form")
	b.expectRefusal("/setup")
	b.fill("#organisation", markup)
	b.fill("#public_url", s.url)
	b.click("button", "Create the App on GitHub")
	b.sees("[role=alert]", "Give only its name")
	b.wantInert("the form")
	b.look("form-wrong")

	b.fill("#organisation", "acme")
	b.click("button", "Create the App on GitHub")
	b.click("button", "Create GitHub App for acme")
	b.click("button", "Install on all repositories of acme")
	b.sees("h1", "ralphbot is live")
	equal(b.t, "the items that passed", b.read(`document.querySelectorAll(".health .good").length`), "6")
	b.sees("a[href$='/issues/new?labels=ralph']", "acme/project-1")
	equal(b.t, "the App's callbacks", s.world.hub.Manifest().Callbacks, []string{s.url + "/auth/callback"})
	b.look("health")
	b.open(s.setupLink())
	b.sees("h1", "ralphbot is live")
	b.open(s.url)
	b.look("no-loops")
}
