package prose

import (
	"html/template"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxRendered bounds the time that a text can cost. A longer one is shown as it was written.
const maxRendered = 32 << 10

var forPage = goldmark.New(
	goldmark.WithParser(newParser(
		parser.WithInlineParsers(util.Prioritized(parser.NewEmphasisParser(), 500)),
		parser.WithASTTransformers(util.Prioritized(partOfPage{}, 100)),
	)),
	goldmark.WithRendererOptions(html.WithHardWraps()), // as GitHub shows a comment
)

// HTML renders a text for a place below a page's second-level heading.
func HTML(source string) template.HTML {
	var out strings.Builder
	if len(source) > maxRendered || forPage.Convert([]byte(source), &out) != nil {
		return template.HTML("<pre>" + template.HTMLEscapeString(source) + "</pre>") //nolint:gosec // escaped
	}
	return template.HTML(out.String()) //nolint:gosec // the parser knows no HTML, and the renderer escapes all text
}

// partOfPage keeps a text's headings below those of the page.
type partOfPage struct{}

func (partOfPage) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	_ = ast.Walk(document, func(n ast.Node, _ bool) (ast.WalkStatus, error) {
		if heading, ok := n.(*ast.Heading); ok {
			heading.Level = 3
		}
		return ast.WalkContinue, nil
	}) // the walker returns no error
}
