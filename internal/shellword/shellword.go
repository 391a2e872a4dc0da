// Package shellword turns a word of a parsed shell command into plain text.
package shellword

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Text returns a word without its quotes, with expansion in place of each part that only a shell could work out.
func Text(parts []syntax.WordPart, expansion string) string {
	return Expand(parts, func(syntax.WordPart, int) string { return expansion })
}

// Expand is Text, but asks value for each such part. value is also given the length of the text
// before it within the same quotes, so that it can bound a word's growth.
func Expand(parts []syntax.WordPart, value func(part syntax.WordPart, length int) string) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(Expand(part.Parts, value))
		default:
			text.WriteString(value(part, text.Len()))
		}
	}
	return text.String()
}
