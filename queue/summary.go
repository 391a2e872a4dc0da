package queue

import (
	"github.com/jackc/pgx/v5"

	"github.com/ralphbot/ralphbot/internal/loop"
)

// summary is what a transition may change of a row of loop_summaries. Postgres
// derives the same for a new loop, in summarise_loop, but is slow to parse a long state.
type summary struct {
	repo, agent     string
	stage           Stage
	tasks, attempts int
	costUSD         float64
	estimatedUSD    float64
	unpricedTokens  int64
}

func summaryOf(l loop.Loop) summary {
	s := summary{
		repo: l.Issue.Repo, agent: l.Agent, stage: stageOf(l),
		costUSD: l.Usage.CostUSD, estimatedUSD: l.Usage.EstimatedUSD, unpricedTokens: l.Usage.UnpricedTokens,
	}
	for _, t := range l.Tasks {
		if t.State == loop.Done || t.State == loop.Skipped {
			s.tasks++
			s.attempts += t.Attempts
		}
	}
	return s
}

func stageOf(l loop.Loop) Stage {
	_, asking := l.Asking()
	switch status, _ := schedule(l); {
	case l.Ending == loop.Merged:
		return StageMerged
	case status == Ended:
		return StageClosed
	case status == Stopped:
		return StageStopped
	case status == Complete && len(l.Commits) == 0:
		return StageFinished
	case status == Complete:
		return StageReady
	case status == Waiting || asking:
		return StageAsking
	}
	return StageWorking
}

// updateSummary adds the loop's new summary to a transition's writes, if it has changed.
func updateSummary(batch *pgx.Batch, before, after loop.Loop) {
	if s := summaryOf(after); s != summaryOf(before) {
		batch.Queue(`
			UPDATE loop_summaries SET repo = lower($2), agent = $3, stage = $4, tasks = $5, attempts = $6,
				cost_usd = $7, estimated_usd = $8, unpriced_tokens = $9
			WHERE loop_id = $1`, after.ID, s.repo, s.agent, s.stage, s.tasks, s.attempts, s.costUSD, s.estimatedUSD, s.unpricedTokens)
	}
}
