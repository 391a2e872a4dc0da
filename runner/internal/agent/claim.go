package agent

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/ralphbot/ralphbot/internal/prose"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
)

// Claim is what an agent says of its work.
type Claim struct {
	Kind ClaimKind
	// TaskID is in upper case, and empty if the tag names no task.
	TaskID string
	// Text is the reason or the question. The agent may have left it out.
	Text string
}

// ClaimKind says what is claimed.
type ClaimKind string

// The kinds of claim.
const (
	None     ClaimKind = ""
	Done     ClaimKind = "done"
	Skip     ClaimKind = "skip"
	Complete ClaimKind = "complete"
	Blocked  ClaimKind = "blocked"
	Decide   ClaimKind = "decide"
)

var (
	promiseTag = regexp.MustCompile(`(?i)<(/?)promise>`)
	lineEnd    = regexp.MustCompile(`^[\t\p{Zs}*_]*(\n|$)`)
	claimBody  = regexp.MustCompile(`(?is)^\s*(?:(TASK-\d+)\s*:\s*)?(DONE|SKIP|COMPLETE|BLOCKED|DECIDE)\s*(?::(.*))?$`)
)

// ParseClaim reads the claim of a final message: a promise tag that ends a
// line, outside code and block quotes, and outside an echo of the prompt.
//
// Of several claims, BLOCKED and DECIDE beat the rest and DONE beats COMPLETE;
// otherwise the last one wins.
func ParseClaim(final, prompt string) Claim {
	var claims []Claim
	for _, body := range promises(withoutEcho(final, prompt)) {
		if m := claimBody.FindStringSubmatch(body); m != nil {
			claims = append(claims, Claim{
				Kind:   ClaimKind(strings.ToLower(strings.ToUpper(m[2]))), // (?i) also folds ſ to s
				TaskID: strings.ToUpper(strings.ToLower(m[1])),
				Text:   strings.TrimSpace(m[3]),
			})
		}
	}
	done := slices.ContainsFunc(claims, func(c Claim) bool { return c.Kind == Done })
	var best Claim
	for _, c := range claims {
		if c.asks() || (!best.asks() && (c.Kind != Complete || !done)) {
			best = c
		}
	}
	return best
}

func (c Claim) asks() bool { return c.Kind == Blocked || c.Kind == Decide }

// withoutEcho returns the message as plain text, with any copy of the prompt removed. The prompt
// shows example tags, which must not be read as claims.
func withoutEcho(message, prompt string) string {
	message = plain(message)
	prompt = strings.TrimSpace(plain(prompt))
	if prompt != "" {
		message = strings.ReplaceAll(message, prompt, "\n\n")
	}
	return message
}

func plain(s string) string {
	if clip.IsPrintableASCII(s) {
		return s
	}
	return strings.NewReplacer("\r", "", "\uFEFF", "").Replace(ansi.Strip(clean(s)))
}

// promises returns the text inside each promise tag that opens outside code and quotes, and that
// closes at the end of a line. The text itself may hold anything, including code that shows other
// tags.
func promises(message string) []string {
	tags := promiseTag.FindAllStringSubmatchIndex(message, -1)
	if len(tags) == 0 {
		return nil
	}
	inProse := prose.Find([]byte(message))
	var bodies []string
	start := -1
	shown := 0 // where the open tag's text starts; tags opened in code since
	for _, tag := range tags {
		from := tag[0]
		to := tag[1]
		closes := tag[3] > tag[2]
		switch {
		case !closes && inProse[from]:
			start = to
			shown = 0
		case !closes:
			shown++
		case start < 0:
		case !inProse[from] && shown > 0:
			shown--
		case lineEnd.MatchString(message[to:]):
			bodies = append(bodies, message[start:from])
			start = -1
		case inProse[from]:
			start = -1
		}
	}
	return bodies
}
