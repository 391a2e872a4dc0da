package dashboard

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
)

func TestTheOverviewAddsUp(t *testing.T) {
	w := newWorld(t)
	w.says(w.page(everything, "/overview"), "Nothing to add up yet", "Add the label ralph")

	// Each iteration costs $0.50. jsonb refuses the NUL, which must not cost a figure.
	w.label(1, "merged\x00").plan("a", "b").fail(failures.RedChecks, "red", "\x00 \\u0000").commit().commit().finish().end(loop.Merged)
	w.label(1, "closed").plan("a", "b").commit().openPull().fail(failures.Refused, "refused", "").fail(failures.TimedOut, "slow", "").end(loop.Abandoned)
	w.label(2, "closed with no pull request").plan("a").end(loop.Abandoned)
	codex := w.label(2, "open")
	codex.agent = "codex"
	codex.plan("a").fail(failures.NoChange, "same", "").fail(failures.NoClaim, "silent", "").commit().finish().
		apply(loop.Spent{Usage: metering.Usage{UnpricedTokens: 1200}})

	check := func() {
		t.Helper()
		o := w.page(everything, "/overview")
		w.equal("totals", o.texts(".tiles b"), "1", "1.75", "3", "$3.00+")
		w.says(o, "4 loops", "1 closed, 1 open", "over 4 finished tasks", "$4.50+ spent", "unknown price: 1,200")
		w.equal("rows", o.texts("tbody th"), "claude", "codex", "acme/billing", "acme/shop")
		w.equal("cells", o.texts("td"),
			"3", "1", "1", "50%", "1.33", "2", "$3.00", "$3.00",
			"1", "0", "0", "–", "3.00", "1", "–", "$1.50+",
			"2", "0", "0", "–", "3.00", "1", "–", "$1.50+",
			"2", "1", "1", "50%", "1.33", "2", "$3.00", "$3.00")
	}
	check()

	// The migration comes to the same figures for loops from before it.
	names, _ := filepath.Glob("../../../db/migrations/*_summaries.sql")
	migration, err := os.ReadFile(names[0])
	w.must(err)
	w.execute(`DROP TABLE loop_summaries; DROP FUNCTION lenient_json, summarise_loop, summarise_changed_loop, summarise_pull, is_false_claim, count_false_claim CASCADE`)
	w.execute(string(migration))
	migration, err = os.ReadFile("../../../db/migrations/0006_estimates.sql")
	w.must(err)
	w.execute(string(migration))
	check()

	w.execute(`UPDATE loop_summaries SET created_at = now() - interval '8 days' WHERE agent = 'claude'`)
	w.equal("a week", w.page(everything, "/overview?days=7").texts("tbody th"), "codex", "acme/billing")
	w.says(w.page(everything, "/overview?days=30"), "4 loops started in this period")
}

func TestAnEstimateIsShownAsOne(t *testing.T) {
	w := newWorld(t)
	l := w.label(1, "on a new model").plan("a")
	l.apply(loop.Spent{Usage: metering.Usage{Requests: 1, CostUSD: 2, EstimatedUSD: 2}})
	w.says(w.page(everything, "/overview"), "est. $2.00 spent", "$2.00 in all")
	w.says(w.page(everything, "/"), "est. $2.00")
	w.says(w.page(everything, l.path()), "$2.00 of it is an estimate")
}

func TestEveryLoopThatIsOverCountsTowardsTheCostPerMerge(t *testing.T) {
	w := newWorld(t)
	w.label(1, "merged").plan("a").commit().finish().end(loop.Merged)
	w.label(1, "its issue was closed").plan("a", "b").commit().apply(loop.Stopped{By: "maintainer"})
	unchanged := w.label(1, "needed no change").plan("a").iterate(func(loop.Loop) []loop.Event { return []loop.Event{loop.NeededNoChange{Reason: "npm has it"}} })
	unchanged.decide(func(l loop.Loop) []loop.Event {
		if loop.Next(l).Kind == loop.CheckFinal {
			return []loop.Event{loop.FinalChecked{Head: l.Head, Verdict: green("final-1")}}
		}
		return nil
	}).openPull()
	w.label(1, "under way").plan("a", "b").commit()

	w.says(w.page(everything, "/overview"), "Cost per merge$1.50", "$2.00 spent in all")
	list := w.page(everything, "/")
	w.says(list, "Nothing needs you right now")
	w.equal("counts", list.texts(".tabs a"), "All 4", "Needs you 0", "Ready 0", "In progress 1", "Stopped 1", "No change 1", "Merged 1", "Closed 0")
	w.equal("the agent's reason", w.page(everything, unchanged.path()).texts("#plan details p")[1:], "npm has it")
}
