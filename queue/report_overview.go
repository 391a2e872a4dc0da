package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ralphbot/ralphbot/internal/loop/metering"
)

// Figures are the sums over a group of loops.
type Figures struct {
	// Name is that of the agent or the repository.
	Name string
	// Closed counts the pull requests that were closed without merging.
	Loops, Merged, Closed, Open int64
	// Tasks counts those that an agent finished. AttemptsPerTask is their mean, or 0.
	Tasks           int64
	AttemptsPerTask float64
	// FalseClaims counts the attempts that were claimed as done and were not.
	FalseClaims int64
	// CostPerMerged is the cost of all loops that were merged, closed, stopped or finished with no change, for each merged one; or 0.
	CostUSD, CostPerMerged float64
	EstimatedUSD           float64
	UnpricedTokens         int64
}

// Estimated reports whether the cost is to be shown as an estimate.
func (f Figures) Estimated() bool {
	return metering.Usage{CostUSD: f.CostUSD, EstimatedUSD: f.EstimatedUSD}.Estimated()
}

// Overview has the figures of some loops: in total, by agent and by repository. Groups with more loops come first.
type Overview struct {
	Total           Figures
	ByAgent, ByRepo []Figures
}

// overviewSQL sums by agent and repository first, so that the table is read once.
const overviewSQL = `
	WITH sums AS (
		SELECT agent, repo, count(*) AS loops, count(*) FILTER (WHERE stage = 'merged') AS merged,
			count(*) FILTER (WHERE has_pull AND stage = 'closed') AS closed,
			count(*) FILTER (WHERE has_pull AND stage NOT IN ('merged', 'closed')) AS open,
			sum(tasks) AS tasks, sum(attempts) AS attempts, sum(false_claims) AS false_claims, sum(unpriced_tokens) AS unpriced,
			sum(cost_usd) AS cost, sum(estimated_usd) AS estimated, sum(cost_usd) FILTER (WHERE stage NOT IN ('asking', 'ready', 'working')) AS ended_cost
		FROM loop_summaries WHERE ` + inScope + ` AND created_at >= $3 GROUP BY 1, 2)
	SELECT agent IS NOT NULL, repo IS NOT NULL, coalesce(agent, repo, '') AS name, sum(loops)::bigint AS loops,
		sum(merged)::bigint, sum(closed)::bigint, sum(open)::bigint,
		sum(tasks)::bigint, coalesce(sum(attempts) / nullif(sum(tasks), 0), 0)::double precision, sum(false_claims)::bigint,
		sum(cost), coalesce(sum(ended_cost) / nullif(sum(merged), 0), 0), sum(estimated), sum(unpriced)::bigint
	FROM sums GROUP BY GROUPING SETS ((), agent, repo) HAVING count(*) > 0 ORDER BY agent = '', loops DESC, name`

// Overview adds up the loops of the scope that were started since a time.
func (r *Reports) Overview(ctx context.Context, scope RepoScope, since time.Time) (Overview, error) {
	var (
		o               Overview
		f               Figures
		byAgent, byRepo bool
	)
	rows, _ := r.pool.Query(ctx, overviewSQL, pgx.QueryExecModeExec, scope.All, scope.RepoIDs, since)
	_, err := pgx.ForEachRow(rows, []any{
		&byAgent, &byRepo, &f.Name, &f.Loops, &f.Merged, &f.Closed, &f.Open,
		&f.Tasks, &f.AttemptsPerTask, &f.FalseClaims, &f.CostUSD, &f.CostPerMerged, &f.EstimatedUSD, &f.UnpricedTokens,
	}, func() error {
		switch {
		case byAgent:
			o.ByAgent = append(o.ByAgent, f)
		case byRepo:
			o.ByRepo = append(o.ByRepo, f)
		default:
			o.Total = f
		}
		return nil
	})
	if err != nil {
		return Overview{}, fmt.Errorf("adding up loops: %w", err)
	}
	return o, nil
}
