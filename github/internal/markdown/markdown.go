// Package markdown guards the two borders between ralphbot and GitHub's Markdown.
//
// Coming in, Visible, Title and Reply keep only what a reader of the page sees,
// so that nobody can hide orders for an agent.
//
// Going out, Line, Code, Prose and Quote keep untrusted text as text. It cannot
// mention anyone, close an issue, forge a marker, open HTML, make a link or an
// image, leave its block, or start a line with a command. Only `code`, bare URLs
// and, in Prose, bullets and fences keep their meaning. Every result is bounded.
package markdown

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Limits in bytes. Those on lines count before escaping, which may multiply them by five.
const (
	maxLine      = 400
	maxParagraph = 2000
	maxProse     = 20_000
	maxQuote     = 6000
	maxDiff      = 12_000
)

const reference = `(?:[\w.-]+/[\w.-]+)?#\d|gh-\d|(?:https?://)?[\w.:-]+/\S+/(?:issues|pull)/\d`

var (
	closing      = regexp.MustCompile(`(?i)((?:\b|_)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b[\s:]*)(` + reference + `)`)
	opensWithRef = regexp.MustCompile(`(?i)^[\s:]*(?:` + reference + `)`)
	markerLike   = regexp.MustCompile(`(?i)<!--(\s*ralphbot)`)
	mention      = regexp.MustCompile(`@(\w)`)
	backticks    = regexp.MustCompile("`+")
	longFence    = regexp.MustCompile("`{10,}")
	special      = regexp.MustCompile("[\\\\`*\\[\\]<~|]|&#?\\w+;|@_+|@\\w|\\b_+|_+\\b")
	blockStart   = regexp.MustCompile(`^(?:[-+=:#>]|\d+[.)](?:\s|$))`)
	command      = regexp.MustCompile(`(?i)^/ralph`)
	bullet       = regexp.MustCompile(`^(\s*)[-*+]\s+(\S.*)$`)
	endsInURL    = regexp.MustCompile(`(?i)(?:://|www\.)\S*$`)
)

// defuse does what escaping cannot: closing keywords also work in the raw text
// of a squashed commit, and markers are looked for in raw text.
func defuse(s string) string {
	s = stripInvisible(lineEnds.Replace(ansi.Strip(strings.ToValidUTF8(s, "\ufffd"))))
	s = markerLike.ReplaceAllString(s, "<!- -$1")
	for closing.MatchString(s) {
		s = closing.ReplaceAllString(s, "${1}issue $2")
	}
	return s
}

func oneLine(s string, limit int) string {
	return cut(strings.Join(strings.Fields(defuse(strings.Join(strings.Fields(cut(s, 4*limit)), " "))), " "), limit)
}

// cut shortens text to a number of bytes and an ellipsis.
func cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}

// Plain returns text for a title, where Markdown is not read but mentions are.
func Plain(s string) string {
	const maxTitle = 250
	return cut(mention.ReplaceAllString(oneLine(s, maxTitle), "@\u200b$1"), maxTitle)
}

// Line returns a short text as part of one line.
func Line(s string) string { return inline(oneLine(s, maxLine)) }

// Paragraph is Line for a few sentences.
func Paragraph(s string) string { return inline(oneLine(s, maxParagraph)) }

// Code returns a name or a command as a code span.
func Code(s string) string {
	s = strings.ReplaceAll(oneLine(s, maxLine), "`", "'")
	if s == "" {
		return ""
	}
	return "`" + s + "`"
}

// inline escapes one line, which may stand at the start of a block, and keeps its code spans.
func inline(s string) string {
	if opensWithRef.MatchString(s) {
		// The text before this one may end in a closing keyword.
		s = "issue " + s
	}
	var out strings.Builder
	if start := strings.TrimSpace(blockStart.FindString(s)); start != "" {
		out.WriteString(start[:len(start)-1] + `\` + start[len(start)-1:])
		s = s[len(start):]
	} else if word := command.FindString(s); word != "" {
		out.WriteString("`" + word + "` ")
		s = strings.TrimLeft(s[len(word):], " ")
	}
	for {
		before, span, after := cutCodeSpan(s)
		out.WriteString(special.ReplaceAllStringFunc(before, escape))
		if span == "" {
			return strings.TrimSpace(out.String())
		}
		if endsInURL.MatchString(out.String()) {
			// An autolink would swallow the backtick, and set the span's content free.
			out.WriteByte(' ')
		}
		out.WriteString(span)
		s = after
	}
}

// cutCodeSpan finds the first span between equal runs of one or two backticks.
func cutCodeSpan(s string) (before, span, after string) {
	runs := backticks.FindAllStringIndex(s, -1)
	for i, open := range runs {
		for _, end := range runs[i+1:] {
			if width := open[1] - open[0]; width <= 2 && width == end[1]-end[0] {
				return s[:open[0]], s[open[0]:end[1]], s[end[1]:]
			}
		}
	}
	return s, "", ""
}

func escape(match string) string {
	switch match[0] {
	case '<':
		return "&lt;"
	case '`':
		// Even an escaped backtick could close a span.
		return "'"
	case '&':
		return "&amp;" + match[1:]
	case '@':
		return "@\u200b" + strings.ReplaceAll(match[1:], "_", `\_`)
	case '_':
		return strings.Repeat(`\_`, len(match))
	}
	return `\` + match
}

// Prose returns paragraphs, bullets and fenced code, to stand between blank lines.
func Prose(s string) string {
	var out, code []string
	var open fence
	flush := func() {
		if quote := Quote(strings.Join(code, "\n")); quote != "" {
			out = append(out, "", quote, "")
		}
		code = nil
	}
	for line := range strings.SplitSeq(defuse(s), "\n") {
		was := open
		switch inCode := open.holds(line); {
		case inCode && was == open:
			code = append(code, line)
		case inCode:
			flush()
		default:
			out = append(out, proseLine(line))
		}
	}
	flush()
	return Fit(maxProse, strings.TrimSpace(strings.Join(out, "\n")))
}

func proseLine(line string) string {
	switch m := bullet.FindStringSubmatch(line); {
	case m == nil:
		return Paragraph(line)
	case m[1] == "":
		return "- " + Paragraph(m[2])
	default:
		return "  - " + Paragraph(m[2])
	}
}

// Quote returns a program's output as code in a quote, to stand between blank
// lines. Of a long one it keeps both ends, where the cause and the summary are.
func Quote(s string) string { return quote("", s, maxQuote) }

// Diff is Quote for a change that is to be read, and not applied.
func Diff(s string) string { return quote("diff", s, maxDiff) }

func quote(language, s string, limit int) string {
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit/2]+"\n[…]\n"+s[len(s)-limit/2:], "")
	}
	s = strings.TrimRight(strings.TrimLeft(defuse(s), "\n"), " \t\n")
	if s == "" {
		return ""
	}
	s = longFence.ReplaceAllString(s, "`````````")
	delimiter := "```"
	for strings.Contains(s, delimiter) {
		delimiter += "`"
	}
	return "> " + strings.ReplaceAll(delimiter+language+"\n"+s+"\n"+delimiter, "\n", "\n> ")
}

// YAML returns a file as a block that can be copied. It returns "" if the block could not show exactly that file.
func YAML(file string) string { return exactBlock("yaml", file, 12<<10) }

// Patch is YAML for a diff.
func Patch(file string) string { return exactBlock("diff", file, 48<<10) }

func exactBlock(language, file string, limit int) string {
	if len(file) > limit || defuse(file) != file || strings.Contains(file, "```") || strings.Contains(file, "\n\n\n") {
		return ""
	}
	return "```" + language + "\n" + strings.TrimSuffix(file, "\n") + "\n```"
}

// Fit cuts finished Markdown to a number of bytes, between lines, and says how many it left out.
func Fit(limit int, s string) string {
	const note = "\n\n… and %d more."
	if len(s) <= limit {
		return s
	}
	space := max(0, limit-len(note)-len("1000000"))
	end := max(0, strings.LastIndexByte(s[:space], '\n'))
	return s[:end] + fmt.Sprintf(note, strings.Count(strings.TrimSpace(s[end:]), "\n")+1)
}

// Link returns finished Markdown as a link, or alone if the URL is not a web address.
func Link(url, text string) string {
	if !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") || len(url) > maxParagraph {
		return text
	}
	var safe strings.Builder
	for _, b := range []byte(url) {
		if b <= ' ' || b > '~' || strings.IndexByte("()<>[]\\`\"'@&|*", b) >= 0 {
			fmt.Fprintf(&safe, "%%%02X", b)
		} else {
			safe.WriteByte(b)
		}
	}
	return "[" + text + "](" + safe.String() + ")"
}
