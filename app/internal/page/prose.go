package page

import (
	"html/template"
	"strings"
	"unicode"
	"unicode/utf8"
)

// markCode escapes plain text and marks its `code`, which is all the markup that a title or a sentence of ralphbot's has.
func markCode(text string) template.HTML {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "`")
		code, after, closed := strings.Cut(rest, "`")
		if !closed || code == "" {
			return template.HTML(out.String() + template.HTMLEscapeString(text)) //nolint:gosec // escaped
		}
		out.WriteString(template.HTMLEscapeString(before) + "<code>" + template.HTMLEscapeString(code) + "</code>")
		text = after
	}
}

// Sentence capitalises a text that ralphbot wrote to follow a colon. It is not for other people's words.
func Sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 || strings.HasPrefix(text, "ralphbot") {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
