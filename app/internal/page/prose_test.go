package page

import (
	"html"
	"strings"
	"testing"
)

func FuzzProseStaysTextAndLosesNothing(f *testing.F) {
	f.Add("a `b` `` c ` d")
	f.Add("<code>`<b>&amp;`</code>")
	f.Fuzz(func(t *testing.T, text string) {
		got := strings.NewReplacer("<code>", "`", "</code>", "`").Replace(string(markCode(text)))
		if strings.ContainsAny(got, `<>"'`) || html.UnescapeString(got) != strings.ReplaceAll(text, "\x00", "\uFFFD") {
			t.Errorf("%q became %q", text, markCode(text))
		}
	})
}
