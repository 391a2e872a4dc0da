// Package verdicts holds what the judge found when it ran a repository's checks on one tree.
//
// A Verdict lists only the checks that were run, and passes only if every required one among them
// passed. The types are plain data, and are stored as part of a loop.
package verdicts

import (
	"fmt"
	"slices"
	"strings"
)

// Outcome is the judge's finding.
type Outcome string

// What a check, or a whole verdict, can come to.
const (
	Passed      Outcome = "passed"
	Failed      Outcome = "failed"
	CouldNotRun Outcome = "could-not-run"
)

// Verdict is what the judge found on one tree. A check that was not run is not in it.
type Verdict struct {
	Tree   string        `json:"tree"`
	Checks []CheckResult `json:"checks,omitempty"`
	// Untested means that the checks ran no test at all.
	Untested bool `json:"untested,omitempty"`
	// Unchecked names the folders that the change touches and that no check reaches.
	Unchecked []string `json:"unchecked,omitempty"`
	// Proof is set when the change brought tests, and they were run on its parent.
	Proof *Proof `json:"proof,omitempty"`
	// Remarks are allowed changes that a reviewer should look at.
	Remarks []Remark `json:"remarks,omitempty"`
}

// Red returns the required checks that did not pass.
func (v Verdict) Red() []CheckResult {
	return slices.DeleteFunc(slices.Clone(v.Checks), func(c CheckResult) bool {
		return !c.Required || c.Outcome == Passed
	})
}

// Outcome sums up the required checks. If one failed and another could not run, it is Failed.
func (v Verdict) Outcome() Outcome {
	outcome := Passed
	for _, c := range v.Red() {
		if outcome != Failed {
			outcome = c.Outcome
		}
	}
	return outcome
}

// Result returns the result of the check with that name.
func (v Verdict) Result(check string) (CheckResult, bool) {
	i := slices.IndexFunc(v.Checks, func(c CheckResult) bool { return c.Name == check })
	if i < 0 {
		return CheckResult{}, false
	}
	return v.Checks[i], true
}

// TestsRan returns the number of tests that all its checks are known to have run.
func (v Verdict) TestsRan() (tests int) {
	for _, c := range v.Checks {
		tests += c.TestsRan()
	}
	return tests
}

// SkippedTests returns the tests that each check ran without, by its name.
func (v Verdict) SkippedTests() map[string]SkippedTests {
	skipped := map[string]SkippedTests{}
	for _, c := range v.Checks {
		if c.Skipped != nil {
			skipped[c.Name] = *c.Skipped
		}
	}
	return skipped
}

// VerifyPrefix starts the name of the check that runs a task's verify command.
const VerifyPrefix = "verify "

// CheckResult is one run of one check.
type CheckResult struct {
	Name     string  `json:"name"`
	Command  string  `json:"command"`
	Required bool    `json:"required"`
	Outcome  Outcome `json:"outcome"`
	// Summary is one line on why it did not pass, and Excerpt the output that shows it.
	Summary string `json:"summary,omitempty"`
	Excerpt string `json:"excerpt,omitempty"`
	// Flaky means that it failed and then passed on the same tree.
	Flaky    bool     `json:"flaky,omitempty"`
	Warnings int      `json:"warnings,omitempty"`
	Value    *float64 `json:"value,omitempty"`
	Seconds  float64  `json:"seconds"`
	// Tests is nil if they were not counted, as in a verdict that an earlier ralphbot stored.
	Tests *TestCount `json:"tests,omitempty"`
	// Skipped is set if the check ran without a few tests, which fail on the base.
	Skipped *SkippedTests `json:"skipped,omitempty"`
	// Objection is set when the check counts as failed although its command has passed on this tree.
	Objection Objection `json:"objection,omitempty"`
	// Log names the stored file with the whole output.
	Log string `json:"log,omitempty"`
}

// TestsRan returns the number of tests that are known to have run.
func (c CheckResult) TestsRan() int {
	if c.Tests == nil {
		return 0
	}
	return c.Tests.Ran
}

// Empty reports whether the check passed with a test runner that ran no test.
func (c CheckResult) Empty() bool {
	return c.Outcome == Passed && c.Tests != nil && *c.Tests == TestCount{}
}

// Describe says in one line how the check went.
func (c CheckResult) Describe() string {
	parts := []string{strings.ReplaceAll(string(c.Outcome), "-", " ")}
	switch {
	case c.Flaky:
		parts[0] += " only on a rerun"
	case c.Summary != "":
		parts = append(parts, c.Summary)
	}
	if c.Empty() {
		parts = append(parts, "but ran no test")
	} else if c.Outcome == Passed && c.TestsRan() > 0 {
		parts = append(parts, count(c.TestsRan(), "test"))
	}
	if c.Skipped != nil {
		parts = append(parts, "without "+count(len(c.Skipped.Tests), "failing test"))
	}
	if c.Value != nil && c.Outcome == Passed {
		parts = append(parts, fmt.Sprintf("value %g", *c.Value))
	}
	if c.Warnings > 0 {
		parts = append(parts, count(c.Warnings, "warning"))
	}
	if !c.Required {
		parts = append(parts, "not required")
	}
	return c.Name + ": " + strings.Join(parts, ", ")
}

// TestCount is the number of tests that a check ran, without those that it skipped.
type TestCount struct {
	Ran int `json:"ran"`
	// Unknown means that no test runner gave a number.
	Unknown bool `json:"unknown,omitempty"`
}

// SkippedTests are tests that fail on the base, and that a check therefore leaves out.
type SkippedTests struct {
	// Runner names the test runner that is told to skip them.
	Runner string   `json:"runner"`
	Tests  []string `json:"tests"`
}

// Objection is why a passing run of a check is not believed. A maintainer can overrule it.
type Objection string

// Key names an objection to a check in Failure.Findings and Task.Allowed.
func (o Objection) Key(check string) string { return string(o) + ":" + check }

// The objections.
const (
	FailsSometimes Objection = "flaky"
	FewerTests     Objection = "fewer-tests"
)

// Proof records how a change's tests did without the change.
type Proof struct {
	Files []string `json:"files"`
	// FailedBefore is true when the checks were red on the parent with these tests added.
	FailedBefore bool `json:"failed_before"`
}

// Describe says in one line what the tests showed.
func (p Proof) Describe() string {
	if p.FailedBefore {
		return "The new tests fail without the change: " + strings.Join(p.Files, ", ")
	}
	return "The new tests pass without the change too: " + strings.Join(p.Files, ", ")
}

// Remark points a reviewer at part of a change.
type Remark struct {
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
	Text string `json:"text"`
	// LeftOut marks a remark on changes that the commit does not hold. Later agents are told of those.
	LeftOut bool `json:"left_out,omitempty"`
}

// Waiver excuses a check that was red on the base.
type Waiver string

// How long a waiver lasts.
const (
	DueByEnd  Waiver = "due"
	SkipCheck Waiver = "skip"
)

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
