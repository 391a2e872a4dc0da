package judge

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
)

// ForTask returns the checks that a task's change must pass.
func ForTask(l loop.Loop, task loop.Task, changed []string) []config.Check {
	if task.Purpose == loop.FixesFinal {
		return ForHead(l)
	}
	var checks []config.Check
	for _, check := range l.Config.Checks {
		if check.When == "final" || l.Waivers[check.Name] == verdicts.SkipCheck || !concerns(check, changed) {
			continue
		}
		// A check that failed on the base becomes required only once a commit has passed it.
		if l.Waivers[check.Name] == verdicts.DueByEnd && !everPassed(l, check.Name) {
			check.Required = false
		}
		checks = append(checks, check)
	}
	if repeats(checks, task.Verify) {
		return cheapFirst(l, checks)
	}
	return append(cheapFirst(l, checks), Verify(task)...)
}

// repeats reports whether a verify command is that of a required check, which need not run twice.
func repeats(checks []config.Check, verify string) bool {
	return slices.ContainsFunc(checks, func(c config.Check) bool { return c.Required && c.Dir == "" && c.Command == strings.TrimSpace(verify) })
}

// ForHead returns all checks, and the verify command of every task that ralphbot finished.
func ForHead(l loop.Loop) []config.Check {
	skipped := func(c config.Check) bool { return l.Waivers[c.Name] == verdicts.SkipCheck }
	checks := slices.DeleteFunc(slices.Clone(l.Config.Checks), skipped)
	seen := map[string]bool{"": true}
	for _, task := range l.Tasks {
		if (task.State == loop.Done || task.State == loop.Skipped) && !seen[task.Verify] && !repeats(checks, task.Verify) {
			check := Verify(task)[0]
			check.Required = !task.Outranked && task.Patch == ""
			seen[task.Verify] = check.Required
			checks = append(checks, check)
		}
	}
	return slices.DeleteFunc(checks, skipped)
}

// ForProof returns the checks to run against the parent's code, to show that a task's new tests
// fail without its change. It leaves out those that could fail for another reason: linters, type
// checkers, checks with a threshold, and any that was flaky or failed on the base.
func ForProof(l loop.Loop, green verdicts.Verdict) []config.Check {
	var checks []config.Check
	for _, check := range l.Config.Checks {
		i := slices.IndexFunc(green.Checks, func(r verdicts.CheckResult) bool { return r.Name == check.Name })
		step := activity.OfCheck(check.Name, check.Command)
		if i < 0 || green.Checks[i].Outcome != verdicts.Passed || green.Checks[i].Flaky || !check.Required ||
			check.ValuePattern != "" || l.Waivers[check.Name] != "" || step == activity.Linting || step == activity.Typechecking {
			continue
		}
		// A new test may hang on the old code, so limit the time by how long the check took on the
		// new code.
		check.Timeout = config.Duration(time.Minute + 5*time.Duration(green.Checks[i].Seconds*float64(time.Second)))
		checks = append(checks, check)
	}
	return checks
}

// IsVerify reports whether a result is that of a task's verify command.
func IsVerify(result verdicts.CheckResult) bool {
	return strings.HasPrefix(result.Name, verdicts.VerifyPrefix)
}

// Verify returns the check that runs a task's verify command, if it has one.
func Verify(task loop.Task) []config.Check {
	if task.Verify == "" {
		return nil
	}
	return []config.Check{{Name: verdicts.VerifyPrefix + task.ID, Command: task.Verify, Required: true}}
}

func concerns(check config.Check, changed []string) bool {
	return len(check.Paths) == 0 || slices.ContainsFunc(changed, func(file string) bool { return Matches(check.Paths, file) })
}

// Matches reports whether a file is named by one of the globs, or lies in a folder that is.
func Matches(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = strings.TrimPrefix(path.Clean(glob), "/")
		return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
	})
}

func everPassed(l loop.Loop, name string) bool {
	return slices.ContainsFunc(l.Commits, func(c loop.Commit) bool {
		return slices.ContainsFunc(c.Verdict.Checks, func(r verdicts.CheckResult) bool { return r.Name == name && r.Outcome == verdicts.Passed })
	})
}

// manifests are names of files, with at most one * each.
var manifests = []string{
	"package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", "bun.lock*",
	"go.mod", "go.sum", "go.work", "Cargo.toml", "Cargo.lock", "requirements*.txt", "pyproject.toml", "setup.py", "setup.cfg",
	"Pipfile*", "poetry.lock", "uv.lock", "pom.xml", "*.gradle", "*.gradle.kts", "*.versions.toml", "gradle.lockfile", "Gemfile*", "composer.json", "composer.lock",
	"*.gemspec", "*.csproj", "*.fsproj", "Directory.*.props", "packages.lock.json", "deno.json*", "deno.lock",
}

// buildsSource matches the usual commands that build or copy a project's own code.
var buildsSource = regexp.MustCompile(`(?m)(^|[;&|(]\s*)(make|cmake|ninja|tsc)\b|\b(npm|pnpm|yarn|bun)( run)? (build|compile)\b|` +
	`\b(go|cargo) (build|install \.|generate)|\b(mvnw?|gradlew?)\b.* (compile|package|install|assemble|build)\b|` +
	`\bpip3? install( -(-[\w-]+|[^e\s-]\w*))* ["']?\.(\s|$|\[|["'])`)

// FeedsSetup reports whether setup must run again after a change to the files. That is so if one is
// a manifest, if a setup command names one, or if setup builds the project's own source.
func FeedsSetup(setup []string, files ...string) bool {
	if len(files) > 0 && slices.ContainsFunc(setup, buildsSource.MatchString) {
		return true
	}
	named := strings.FieldsFunc(strings.Join(setup, " "), func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;&|<>()", r) })
	for i, word := range named {
		named[i] = path.Clean(word)
	}
	return slices.ContainsFunc(files, func(file string) bool { return slices.Contains(named, file) || isManifest(path.Base(file)) })
}

func isManifest(name string) bool {
	return slices.ContainsFunc(manifests, func(pattern string) bool {
		before, after, wild := strings.Cut(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, before) && strings.HasSuffix(name[len(before):], after)
	})
}
