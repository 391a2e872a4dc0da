package repo

import (
	"strings"
	"testing"
)

func TestALongFileLeavesSpaceForTheNextInAPreview(t *testing.T) {
	const long, short = "diff --git a/long b/long\n", "diff --git a/short b/short\n+the point\n"
	got, err := shortenPatch(strings.NewReader(long+strings.Repeat("+filler..\n", 1000)+short), 200)
	if want := long + strings.Repeat("+filler..\n", 7) + "\\ Lines left out: 993\n" + short; got != want || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
}
