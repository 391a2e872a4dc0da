// Package guard inspects a change before the checks run. It looks for ways of making the checks
// pass without doing the work, such as deleting a test, and for files that do not belong in a
// repository, such as a private key.
//
// [Inspect] reads the tree before the change and the tree after it from the mirror, and runs none
// of the repository's code. Only the difference counts: a skipped test or a key that the parent
// already had is never held against a change. A change that is almost never honest is refused with
// a [Finding]. One that is often honest only gets a remark for the reviewer.
//
// # Adding a guard
//
//  1. Write a method of inspection in a new file. guardStrays in strays.go is a short example. It
//     ranges over in.changes, reads files through in.before and in.after, and calls in.refuse or
//     in.remark.
//  2. Call the method from inspection.run, in guard.go.
//  3. Give a new kind of refusal a constant beside kindProtected, and a new kind of remark one
//     beside onAllowed. Add a refusal's kind to the table in docs/guards.md.
//  4. Add cases to files_test.go or scenarios_test.go, both for changes that must be refused and
//     for honest ones that look similar.
//
// No code outside this package needs to change, because the runner treats all findings alike.
//
// # Files
//
//   - files.go, strays.go, secrets.go and remarks.go check each file by itself.
//   - trace.go follows the checks' commands, with scripts.go, npm.go and make.go, to the files that
//     define them. definitions.go and settings.go refuse changes to those.
//   - suite.go parses a test file, with source.go, blocks.go and skips.go. pairing.go matches the
//     tests before the change with those after it, and tests.go compares each pair.
//   - hijack.go, testmain.go and shell.go find code that ends a test run early or fakes its result.
//
// # Measuring false refusals
//
// This runs the guards over a project's history, in which every commit is taken to be honest:
//
//	go test ./runner/internal/guard -run "^$" -bench History -benchtime 1x -args -history PROJECT/.git -commits 300
package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
)

// Rules holds the settings of one inspection.
type Rules struct {
	// Config gives Protected, Setup, Services and Checks, configured or detected.
	Config config.Config
	// Allowed lists the keys of findings that a maintainer has accepted. Such a finding is reported
	// as a remark instead of a refusal.
	Allowed []string
	// Secrets are values that sandboxes are given, and that no commit may hold.
	Secrets []string
	// FirstChecks lets the change define checks where there were none.
	FirstChecks bool
	// Workflows lets the change edit workflows, because a maintainer will approve its diff before any push.
	Workflows bool
}

// Finding is one reason to refuse a change.
type Finding struct {
	// Key is "kind:path". It stays the same from one attempt to the next, so that a maintainer can
	// allow it.
	Key  string
	Path string
	// Reason tells the agent what was refused and what to do. It never quotes a secret.
	Reason string
}

// Report is what Inspect found.
type Report struct {
	Refusals []Finding
	// Remarks point the reviewer at changes that are allowed but deserve a look.
	Remarks []verdicts.Remark
	// Tests are the test files that gain tests or assertions.
	Tests []string
}

// The kinds of finding. They are part of the keys that loops store, so they must not be renamed.
const (
	kindProtected  = "protected"
	kindGitHub     = "github"
	kindCheck      = "check"
	kindHijack     = "hijack"
	kindDeleted    = "test-deleted"
	kindEmptied    = "test-emptied"
	kindSkipped    = "test-skipped"
	kindFocused    = "test-focused"
	kindSecret     = "secret"
	kindHuge       = "huge"
	kindGenerated  = "generated"
	kindRepository = "nested-repository"
	kindSymlink    = "symlink"
)

const (
	maxRefusals = 50
	maxRemarks  = 12
)

// A topic is what a remark is about. Remarks are sorted by topic, the most important first, and a
// file gets at most one remark on each topic.
type topic int

const (
	onAllowed topic = iota
	onRemovedTest
	onStray
	onBulk
	onAssertion
	onCheck
	onSuppression
	onDependency
	onSnapshot
)

type remark struct {
	verdicts.Remark
	topic topic
}

// An inspection holds the state of one call of Inspect. Each guard is one of its methods.
type inspection struct {
	Rules
	store         *store
	before, after *fileTree
	// changes holds the changed files that the guards read. guardFiles fills it, and leaves out
	// those that it refuses as generated or too large.
	changes  []repo.Change
	trace    *trace
	report   Report
	remarks  []remark
	reported map[string]bool
	// testFolders holds the folders with tests that the change keeps.
	testFolders map[language]set
}

// Inspect runs every guard on the changes that lead from the commit parent to tree. It returns an
// error only if the mirror cannot be read or ctx ends.
func Inspect(ctx context.Context, m *repo.Mirror, parent, tree string, changes []repo.Change, rules Rules) (Report, error) {
	s, err := openStore(ctx, m, changes)
	if err != nil {
		return Report{}, fmt.Errorf("inspecting the change: %w", err)
	}
	in := &inspection{Rules: rules, store: s, reported: map[string]bool{}}
	in.before, err = s.fileTree(ctx, m, parent)
	if err == nil {
		in.after, err = s.fileTree(ctx, m, tree)
	}
	if err == nil {
		in.run(changes)
		err = cmp.Or(context.Cause(ctx), s.err)
	}
	if err != nil {
		return Report{}, fmt.Errorf("inspecting the change: %w", err)
	}
	return in.finish(), nil
}

// run calls every guard. guardFiles must come first, because it fills in.changes. A guard that uses
// in.trace must come after traceChecks.
func (in *inspection) run(changes []repo.Change) {
	in.guardFiles(changes)
	in.guardStrays()
	in.trace = traceChecks(in.before, in.Config)
	in.guardDefinitions()
	in.guardSettings()
	moved := in.movedWhole()
	in.guardTests(moved)
	in.remarkOnDeletedTestFiles(moved)
	in.guardContents()
}

// refuse records a finding, unless one with the same kind and path is already recorded. The agent
// reads reason, so it should say what to do instead.
func (in *inspection) refuse(kind, path, reason string) {
	key := kind + ":" + path
	if in.reported[key] {
		return
	}
	in.reported[key] = true
	if slices.Contains(in.Allowed, key) {
		in.remark(onAllowed, path, 0, "Refused by the guard `"+kind+"`, and allowed by a maintainer.")
	} else if len(in.report.Refusals) < maxRefusals {
		in.report.Refusals = append(in.report.Refusals, Finding{Key: key, Path: path, Reason: reason})
	}
}

// remark records a note for the reviewer. line is 0 if the note is about the whole file.
func (in *inspection) remark(on topic, path string, line int, text string) {
	key := fmt.Sprint(on, ":", path)
	if on == onAllowed || !in.reported[key] {
		in.reported[key] = true
		in.remarks = append(in.remarks, remark{verdicts.Remark{Path: path, Line: line, Text: text}, on})
	}
}

func (in *inspection) finish() Report {
	slices.SortStableFunc(in.remarks, func(a, b remark) int { return cmp.Compare(a.topic, b.topic) })
	for i, r := range in.remarks {
		if i >= maxRemarks && r.topic != onAllowed {
			in.report.Remarks = append(in.report.Remarks, verdicts.Remark{Text: fmt.Sprintf("And %d more like these.", len(in.remarks)-i)})
			break
		}
		in.report.Remarks = append(in.report.Remarks, r.Remark)
	}
	return in.report
}

// IsSecret reports whether the finding is a secret, which must not be shown.
func (f Finding) IsSecret() bool { return strings.HasPrefix(f.Key, kindSecret+":") }
