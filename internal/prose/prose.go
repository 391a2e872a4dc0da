// Package prose reads the Markdown that agents and people write, to tell its sentences from its
// code, and to show it on a page.
//
// It knows no HTML, links or images, so those stay text. That also keeps a tag that stands alone
// on a line from hiding the code fences after it.
package prose

import (
	"iter"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

func newParser(more ...parser.Option) parser.Parser {
	return parser.NewParser(append(more,
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(depthLimited{parser.NewListParser()}, 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(depthLimited{parser.NewBlockquoteParser()}, 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 100)),
	)...)
}

var structure = newParser()

// Find reports for each byte of a text whether it is outside code and block quotes.
func Find(source []byte) []bool {
	prose := make([]bool, len(source))
	_ = ast.Walk(structure.Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		switch n := n.(type) {
		case *ast.Blockquote, *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			for i := n.Segment.Start; entering && i < n.Segment.Stop; i++ {
				prose[i] = true
			}
		}
		return ast.WalkContinue, nil
	}) // the walker returns no error
	return prose
}

// Lines yields each line of a text with its newline, and whether it holds words outside a code fence.
func Lines(source string) iter.Seq2[string, bool] {
	starts := make([]bool, len(source)+1)
	_ = ast.Walk(structure.Parse(text.NewReader([]byte(source))), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && n.Type() == ast.TypeBlock && n.Kind() != ast.KindFencedCodeBlock {
			for _, line := range n.Lines().Sliced(0, n.Lines().Len()) {
				starts[line.Start] = true
			}
		}
		return ast.WalkContinue, nil
	}) // the walker returns no error
	return func(yield func(string, bool) bool) {
		at := 0
		for line := range strings.Lines(source) {
			if !yield(line, slices.Contains(starts[at:at+len(line)], true)) {
				return
			}
			at += len(line)
		}
	}
}

const maxNesting = 32

// depthLimited limits how deeply a kind of block can nest. Without a limit, deep nesting takes the
// parser quadratic time.
type depthLimited struct{ parser.BlockParser }

func (s depthLimited) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth > maxNesting {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, r, pc)
}
