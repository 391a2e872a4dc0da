package excerpt

import (
	"fmt"
	"strings"
	"testing"
)

func TestExcerptFindsTheFailureInALongOutput(t *testing.T) {
	for tool, c := range map[string]struct{ passing, failure, summary string }{
		"go": {
			"=== RUN   TestError%[1]d\n--- PASS: TestError%[1]d (0.00s)\n",
			"=== RUN   TestTotal\n    total_test.go:14: got 3, want 4\n--- FAIL: TestTotal (0.00s)\n",
			"FAIL\texample.com/shop\t0.412s",
		},
		"go with logs": {
			"=== RUN   TestCase%[1]d\n    shop_test.go:9: using port %[1]d\n--- PASS: TestCase%[1]d (0.00s)\n",
			"panic: runtime error: index out of range [3]\n\ngoroutine 7 [running]:\nshop.Total()\n\t/workspace/total.go:9 +0x1d\n",
			"FAIL\texample.com/shop\t0.412s",
		},
		"jest": {
			"PASS src/case%d.test.js\n    ✓ throws TypeError: on bad input (2 ms)\n",
			"FAIL src/total.test.js\n  ● total › adds tax\n\n    expect(received).toBe(expected)\n\n    Expected: 4\n    Received: 3\n\n" +
				"      12 | test('adds tax', () => {\n    > 13 |   expect(total()).toBe(4);\n         |                   ^\n",
			"Tests:       1 failed, 4000 passed, 4001 total",
		},
		"pytest": {
			"tests/test_shop.py::test_case[ValueError: %d] PASSED          [ 40%%]\n",
			"    def test_total():\n>       assert total() == 4\nE       assert 3 == 4\n\ntests/test_total.py:5: AssertionError\n",
			"===== 1 failed, 4000 passed in 3.21s =====",
		},
	} {
		var passing strings.Builder
		for i := range 300 {
			fmt.Fprintf(&passing, c.passing, i)
		}
		got := Of(passing.String() + c.failure + passing.String() + c.summary + "\n")
		if !strings.Contains(got, c.failure) || !strings.HasSuffix(got, c.summary) || !strings.HasPrefix(got, "[…]") || len(got) > maxBytes+1000 {
			t.Errorf("%s: got %d bytes:\n%s", tool, len(got), got)
		}
	}
}

func TestExcerptIsBounded(t *testing.T) {
	for _, output := range []string{strings.Repeat("x", 10*maxBytes), strings.Repeat("error: no\n", maxBytes)} {
		if got := len(Of(output)); got == 0 || got > maxBytes+1000 {
			t.Errorf("%.10q…: got %d bytes", output, got)
		}
	}
}
