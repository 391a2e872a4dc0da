package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const patch = `diff --git a/a b/c.txt b/a b/c.txt
index 1..2 100644
--- a/a b/c.txt
+++ b/a b/c.txt
@@ -7,2 +7,2 @@ func f() {
 same
--- a comment
+++ more
\ Lines left out: 3
diff --git "a/say \"hi\"" "b/say \"hi\""
new file mode 100644
Binary files /dev/null and "b/say \"hi\"" differ
diff --git a/old b/new name
rename from old
rename to new name
`

func TestADiffIsReadByFile(t *testing.T) {
	var got []string
	for _, f := range readDiff(patch) {
		got = append(got, fmt.Sprintf("%s|%s|+%d -%d|%v", f.Path, f.Change, f.Added, f.Removed, f.Lines))
	}
	want := []string{
		"a b/c.txt||+1 -1|[{remark @@ -7,2 +7,2 @@ func f() { 0 0} {  same 7 7} {removed --- a comment 8 0} {added +++ more 0 8} {remark Lines left out: 3 0 0}]",
		`say "hi"|new|+0 -0|[{remark The file is binary, or too large to compare. 0 0}]`,
		"new name|renamed from old|+0 -0|[]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func FuzzADiffLosesNoFile(f *testing.F) {
	f.Add(patch)
	f.Fuzz(func(t *testing.T, text string) {
		want := strings.Count("\n"+text, "\ndiff --git ")
		if got := len(readDiff(text)); got != want {
			t.Errorf("%q has %d files, want %d", text, got, want)
		}
	})
}
