package queue

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Stage says what a loop means to a person, as Status does to a runner.
type Stage string

// The stages.
const (
	StageAsking  Stage = "asking"
	StageReady   Stage = "ready"
	StageWorking Stage = "working"
	StageStopped Stage = "stopped"
	// StageFinished is that of a loop whose work needed no change.
	StageFinished Stage = "finished"
	StageMerged   Stage = "merged"
	StageClosed   Stage = "closed"
)

// Stages lists them all, those that need a person first.
var Stages = []Stage{StageAsking, StageReady, StageWorking, StageStopped, StageFinished, StageMerged, StageClosed}

// StageFilter selects the loops that match all of its fields that are set.
type StageFilter struct {
	// Repo is owner/name, in any letter case.
	Repo  string
	Stage Stage
	// After is the Next of the page before.
	After int64
}

// StagePage is a page of loops: by stage, with finished, merged and closed ones together, and then newest first.
type StagePage struct {
	Entries []Entry
	// Next is 0 on the last page.
	Next int64
}

// ListByStage returns up to limit loops of the scope.
func (r *Reports) ListByStage(ctx context.Context, scope RepoScope, f StageFilter, limit int) (StagePage, error) {
	// The statement is not prepared, for the same reason as listSQL.
	rows, _ := r.pool.Query(ctx, `
		SELECT loop_id, place FROM loop_summaries
		WHERE `+inScope+` AND ($3::text = '' OR repo = $3) AND ($4::text = '' OR stage = $4) AND place > $5
		ORDER BY place LIMIT $6`,
		pgx.QueryExecModeExec, scope.All, scope.RepoIDs, strings.ToLower(f.Repo), string(f.Stage), f.After, limit+1)
	var (
		page        StagePage
		ids         []string
		id          string
		place, last int64
	)
	_, err := pgx.ForEachRow(rows, []any{&id, &place}, func() error {
		if len(ids) == limit {
			page.Next = last
		} else {
			ids = append(ids, id)
			last = place
		}
		return nil
	})
	if err != nil {
		return StagePage{}, fmt.Errorf("sorting loops: %w", err)
	}
	rows, _ = r.pool.Query(ctx, selectEntries+` WHERE id = ANY ($1) ORDER BY array_position($1, id)`, ids)
	page.Entries, err = r.collectEntries(ctx, rows)
	return page, err
}

// StageCount is the number of one repository's loops at one stage. Repo is in lower case.
type StageCount struct {
	Repo  string
	Stage Stage
	Loops int
}

// CountStages counts the loops of the scope, in the order of their repositories' names.
func (r *Reports) CountStages(ctx context.Context, scope RepoScope) ([]StageCount, error) {
	rows, _ := r.pool.Query(ctx, `SELECT repo, stage, count(*) FROM loop_summaries WHERE `+inScope+` GROUP BY 1, 2 ORDER BY 1`,
		pgx.QueryExecModeExec, scope.All, scope.RepoIDs)
	counts, err := pgx.CollectRows(rows, pgx.RowToStructByPos[StageCount])
	if err != nil {
		return nil, fmt.Errorf("counting loops: %w", err)
	}
	return counts, nil
}
