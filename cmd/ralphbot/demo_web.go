package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ralphbot/ralphbot/app"
	"github.com/ralphbot/ralphbot/internal/demo"
)

// webPonder gives the visitor time to answer the question, before the scripted maintainer does.
const webPonder = 60 * time.Second

// webDemo shows the demo's loop on the dashboard.
type webDemo struct {
	token, address string
	// page is the path that a link leads to.
	page atomic.Pointer[string]
}

func newWebDemo() *webDemo {
	w := &webDemo{token: rand.Text()}
	w.page.Store(new("/"))
	return w
}

// play runs the demo, and returns when ctx ends. The dashboard stays up even if the demo fails, so
// that the user can see why.
func (w *webDemo) play(ctx context.Context, gh *demo.GitHub, story demo.Story, address string) {
	w.address = address
	typed, answers := io.Pipe()
	if story.Answers == os.Stdin {
		story.Answers = typed
	} else {
		story.Ponder = webPonder
		_ = typed.Close()
	}
	go w.readInput(answers)
	story.Started = func(id string) {
		w.page.Store(new("/loops/" + id))
		openInBrowser(w.printLink())
	}
	err := gh.Play(ctx, story)
	_ = typed.Close()
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "The story broke off:", err)
	}
	fmt.Println("\nThe dashboard stays up until you press Ctrl-C. Its token is", w.token)
	w.printLink()
	<-ctx.Done()
}

// readInput prints a new sign-in link for each empty line of input, and passes the other lines on
// as answers.
func (w *webDemo) readInput(answers io.WriteCloser) {
	defer answers.Close()
	for scanner := bufio.NewScanner(os.Stdin); scanner.Scan(); {
		if strings.TrimSpace(scanner.Text()) == "" {
			w.printLink()
		} else {
			fmt.Fprintln(answers, scanner.Text())
		}
	}
}

func (w *webDemo) printLink() string {
	link := "http://" + w.address + app.SignInPath(w.token, *w.page.Load())
	fmt.Printf("\nOpen %s\nThe link signs you in once, within ten minutes. Press Enter for a new one.\n\n", link)
	return link
}

// openInBrowser opens a link. It does nothing without a desktop, where xdg-open would start a text
// browser in this terminal.
func openInBrowser(link string) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		opener = "xdg-open"
		if os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
			return
		}
	}
	go func() { _ = exec.Command(opener, link).Run() }() // the link is printed anyway
}
