package judge

import (
	"slices"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
)

// slowSeconds is the least that a check takes which is not worth waiting for once another has failed.
const slowSeconds = 3

func secondsOnBase(l loop.Loop, check config.Check) float64 {
	if l.Baseline == nil {
		return 0
	}
	result, _ := l.Baseline.Result(check.Name)
	return result.Seconds
}

// IsSlow reports whether a check was slow on the base.
func IsSlow(l loop.Loop, check config.Check) bool { return secondsOnBase(l, check) >= slowSeconds }

// cheapFirst moves each linter and type checker ahead of the slow tests right before it that take longer. All
// else keeps the config's order, because a check may need what an earlier one has built.
func cheapFirst(l loop.Loop, checks []config.Check) []config.Check {
	kind := func(c config.Check) activity.Step { return activity.OfCheck(c.Name, c.Command) }
	var ordered []config.Check
	for _, check := range checks {
		at := len(ordered)
		for static := kind(check) == activity.Linting || kind(check) == activity.Typechecking; static && at > 0; at-- {
			before := ordered[at-1]
			if kind(before) != activity.Testing || !IsSlow(l, before) || secondsOnBase(l, before) <= secondsOnBase(l, check) {
				break
			}
		}
		ordered = slices.Insert(ordered, at, check)
	}
	return ordered
}
