package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/ralphbot/ralphbot/app"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages that the browser test visits")

// browser is one tab of headless Chromium. Any error in its console fails the test, and so any breach of a page's policy.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu sync.Mutex
	// refusals are the ends of URLs for which the test wants an error status.
	refusals []string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("Chromium is missing; run scripts/install-deps test: %v", err)
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	return openTab(allocator, t)
}

// newTab shares the cookies of a browser that has opened a page.
func (b *browser) newTab() *browser { return openTab(b.ctx, b.t) }

func openTab(parent context.Context, t *testing.T) *browser {
	ctx, closeTab := chromedp.NewContext(parent)
	b := &browser{t: t, ctx: ctx}
	console := chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			b.judge(message)
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the browser is at %s:\n%s", b.read("location.href"), b.read("document.body.innerText"))
		}
		closeTab()
		listener.Wait()
	})
	return b
}

func (b *browser) judge(m chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wanted := m.Source == "network" && slices.ContainsFunc(b.refusals, func(end string) bool { return strings.HasSuffix(m.URL, end) })
	if (m.Type == "error" || m.IsException() || m.Source == "security") && !wanted {
		b.t.Errorf("in the console, from %s: %s", m.URL, m.Text)
	}
}

func (b *browser) expectRefusal(urlEnd string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals = append(b.refusals, urlEnd)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waitLimit)
	defer cancel()
	_, _ = chromedp.Call(ctx, page.BringToFront, struct{}{}) // a tab in the background takes no click
	must(b.t, chromedp.Do(ctx, steps...))
}

// read gives an expression's value as text, or nothing while the tab is between pages.
func (b *browser) read(expression string) string {
	ctx, cancel := context.WithTimeout(b.ctx, waitLimit)
	defer cancel()
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String("+expression+"))()", chromedp.EvalAwaitPromise))
	return value
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

// signIn opens a page as the operator.
func (b *browser) signIn(s *server, path string) {
	b.t.Helper()
	b.open(s.url + app.SignInPath(apiToken, path))
}

// sees waits for a loaded page on which an element has the text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	await(b.t, fmt.Sprintf("%q in %s", text, selector), func() bool {
		return b.read(fmt.Sprintf(`document.readyState == "complete" && [...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))`, selector, text)) == "true"
	})
}

// click waits for the element to have the text.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	b.sees(selector, text)
	b.do(chromedp.Click(chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => e.innerText.includes(%q))`, selector, text))))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.read(fmt.Sprintf("document.querySelector(%q).select()", selector))
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// look wants the page to fit a phone. With -screenshots, it also pictures it wide and narrow, light and dark.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{375, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		equal(b.t, fmt.Sprintf("%s fits %d pixels", name, width), b.read("document.documentElement.scrollWidth <= innerWidth"), "true")
		if *screenshots == "" {
			continue
		}
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			must(b.t, err)
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
		}
	}
}
