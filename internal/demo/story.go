package demo

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/standin/hub"
	"github.com/ralphbot/ralphbot/internal/text"
)

// A Story describes the issue that Play runs, and where its input and output go.
type Story struct {
	// Title and Body are the issue's. Without a title it is the sample issue.
	Title, Body string
	// Answers has one line for each question.
	Answers io.Reader
	Out     io.Writer
	// CloneTo, if set, is where to leave a clone on the pull request's branch.
	CloneTo string
	// Started, if set, is told the loop's id once there is one.
	Started func(loopID string)
	// Ponder is how long a question stays open before its answer is read. A reply on the issue's page may come first.
	Ponder time.Duration
}

// Unanswered is a question that Story.Answers had no line for.
type Unanswered struct {
	// Kind is DECIDE, BLOCKED, LIMIT or APPROVE.
	Kind string
}

func (u *Unanswered) Error() string {
	return "ralphbot asked a question (" + u.Kind + "), and standard input has no answer"
}

// These patterns recognize questions and the final status by their wording, so they must follow the
// comment templates.
var (
	questionLine = regexp.MustCompile(`^@\S+ \*\*(DECIDE|BLOCKED|LIMIT|APPROVE):|^Still waiting`)
	lastStatus   = regexp.MustCompile(`^\*\*(Ready for review|Finished without|Stopped)`)
	statusMarker = regexp.MustCompile(`<!-- ralphbot:v1 (\w+) status -->`)
)

// reader follows one issue.
type reader struct {
	*GitHub
	story  Story
	screen screen
	issue  int
	// answers is closed at the end of the input.
	answers <-chan string
	seen    map[int64]bool
	// asked is the kind of the latest question.
	asked string
	// status is what was last printed of the status comment.
	status string
	pull   bool
}

// Play labels the issue and follows it until the loop is done. ralphbot must be
// listening to the stand-in's webhooks.
func (g *GitHub) Play(ctx context.Context, s Story) (err error) {
	if s.Title == "" {
		s.Title, s.Body = text.SplitTitle(sampleIssue)
	}
	r := &reader{GitHub: g, story: s, screen: screen{s.Out}, seen: map[int64]bool{}, answers: lines(ctx, s.Answers)}
	maintainer := g.repo.As(hub.Maintainer)
	r.issue, err = maintainer.OpenIssue(s.Title, s.Body)
	if err != nil {
		return fmt.Errorf("opening the issue: %w", err)
	}
	if err := maintainer.Label(r.issue, "ralph"); err != nil {
		return fmt.Errorf("labelling the issue: %w", err)
	}
	r.screen.box(fmt.Sprintf("maintainer opens #%d and labels it ralph", r.issue), "**"+s.Title+"**\n\n"+s.Body)

	err = r.follow(ctx)
	pulls := g.repo.Pulls()
	if len(pulls) == 0 {
		return err
	}
	r.showPull(pulls[0])
	if s.CloneTo != "" {
		err = cmp.Or(r.clone(pulls[0].Head, s.CloneTo), err)
	}
	return err
}

func (r *reader) follow(ctx context.Context) error {
	for {
		changed := r.Changed()
		waiting := r.catchUp()
		if waiting {
			if err := r.answer(ctx); err != nil {
				return err
			}
		} else if lastStatus.MatchString(r.status) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// catchUp prints the comments that are new, and reports whether one of them is a question.
func (r *reader) catchUp() (asks bool) {
	if pulls := r.repo.Pulls(); len(pulls) > 0 && !r.pull {
		r.pull = true
		r.screen.note(fmt.Sprintf("ralphbot opens pull request #%d from %s", pulls[0].Number, pulls[0].Head))
	}
	for _, c := range r.repo.Comments(r.issue) {
		if marker := statusMarker.FindStringSubmatch(c.Body); marker != nil {
			if r.status == "" && r.story.Started != nil {
				r.story.Started(marker[1])
			}
			if status := statusOf(c.Body); status != r.status {
				r.status = status
				r.screen.note(status)
			}
			continue
		}
		if r.seen[c.ID] {
			continue
		}
		r.seen[c.ID] = true
		r.screen.box(c.Author+" comments", c.Body)
		if match := questionLine.FindStringSubmatch(c.Body); match != nil && c.Author != hub.Maintainer {
			r.asked = cmp.Or(match[1], r.asked)
			asks = true
		}
	}
	return asks
}

// statusOf returns the lines of the status comment that show progress.
func statusOf(body string) string {
	var kept []string
	for i, line := range strings.Split(body, "\n") {
		if i == 0 || strings.HasPrefix(line, "Now:") || strings.HasPrefix(line, "Last attempt:") {
			kept = append(kept, strings.TrimSuffix(line, " Nothing needed from you."))
		}
	}
	return strings.Join(kept, "\n")
}

func (r *reader) answer(ctx context.Context) error {
	if r.story.Ponder > 0 {
		r.screen.note(fmt.Sprintf("Reply at %s, or a script will in %.0f seconds.", r.repo.Issue(r.issue).URL, r.story.Ponder.Seconds()))
	} else {
		r.screen.note("Waiting for a reply.")
	}
	pondering := time.After(r.story.Ponder)
	var answers <-chan string
	for {
		changed := r.Changed()
		if slices.ContainsFunc(r.repo.Comments(r.issue), func(c hub.Comment) bool { return c.Author == hub.Maintainer && !r.seen[c.ID] }) {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-pondering:
			answers = r.answers
		case line, ok := <-answers:
			if !ok {
				return &Unanswered{Kind: r.asked}
			}
			_, err := r.repo.As(hub.Maintainer).Comment(r.issue, line)
			return err
		}
	}
}

// lines reads in the background, so that waiting for a person can be interrupted.
func lines(ctx context.Context, input io.Reader) <-chan string {
	out := make(chan string)
	go func() {
		defer close(out)
		for scanner := bufio.NewScanner(input); scanner.Scan(); {
			if strings.TrimSpace(scanner.Text()) == "" {
				continue
			}
			select {
			case out <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}

func (r *reader) showPull(pull hub.Pull) {
	state := "ready for review"
	if pull.Draft {
		state = "draft"
	}
	r.screen.box(fmt.Sprintf("pull request #%d, %s", pull.Number, state), "**"+pull.Title+"**\n\n"+pull.Body)
}

func (r *reader) clone(branch, dir string) error {
	if out, err := exec.Command("git", "clone", "--quiet", "--no-hardlinks", "--branch", branch, "--", r.repo.GitDir(), dir).CombinedOutput(); err != nil {
		return fmt.Errorf("cloning to %s: %w: %s", dir, err, out)
	}
	r.screen.note(fmt.Sprintf("A clone on %s is in %s", branch, dir))
	return nil
}
