package prose

import (
	"regexp"
	"strings"
	"testing"
)

func TestCodeKeepsItsIndentation(t *testing.T) {
	got := HTML("Which **one**?\n```sql\nSELECT 1\n    FROM <t>\n```")
	if got != "<p>Which <strong>one</strong>?</p>\n<pre><code class=\"language-sql\">SELECT 1\n    FROM &lt;t&gt;\n</code></pre>\n" {
		t.Errorf("got %q", got)
	}
}

var ownTags = regexp.MustCompile(`</?(p|pre|code|em|strong|ul|ol|li|blockquote|h3|br|hr)>|<ol start="\d+">|<code class="language-[^"<>]*">`)

func FuzzMarkupStaysText(f *testing.F) {
	f.Add("<script>alert(1)</script>\n\n[a](javascript:b) ![c](https://example.com/d) <https://example.com>")
	f.Add("# a\n```\"><b>\nx\n```\n3. &lt;i&gt;\n> *a*")
	f.Fuzz(func(t *testing.T, text string) {
		if got := string(HTML(text)); strings.Contains(ownTags.ReplaceAllString(got, ""), "<") {
			t.Errorf("%q became %q", text, got)
		}
		var joined strings.Builder
		for line := range Lines(text) {
			joined.WriteString(line)
		}
		if joined.String() != text {
			t.Errorf("the lines of %q are %q", text, joined.String())
		}
	})
}
