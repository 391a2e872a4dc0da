package queue

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// retention keeps the tables from growing without end. It never deletes what a live loop needs.
type retention struct{ *database }

const (
	// keepDeliveries outlasts the three days in which GitHub can redeliver, so a repeat is always known.
	keepDeliveries = 7 * 24 * time.Hour
	pruneBatch     = 200
)

// expendable reports whether a live loop can do without a file. logs/LOG.md is
// a note, and the pull request's screenshots are pushed anew from the stored ones.
func expendable(name string) bool {
	return strings.HasPrefix(name, "transcripts/") || strings.HasPrefix(name, "diffs/") || strings.HasPrefix(name, "logs/") && strings.HasSuffix(name, ".log")
}

const (
	pruneFilesSQL = `
		DELETE FROM loop_files WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM loop_files WHERE expendable AND written_at < now() - $1::interval
			ORDER BY written_at LIMIT $2 FOR UPDATE SKIP LOCKED))`
	pruneLinesSQL = `
		DELETE FROM live_batches WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM live_batches WHERE written_at < now() - $1::interval
			ORDER BY written_at LIMIT $2 FOR UPDATE SKIP LOCKED))`
	pruneDeliveriesSQL = `
		DELETE FROM deliveries WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM deliveries WHERE status <> 'pending' AND received_at < now() - $1::interval
			ORDER BY received_at LIMIT $2 FOR UPDATE SKIP LOCKED))`
)

// prune deletes old deliveries and live lines, and the expendable files that are older than Limits.KeepFiles.
func (r retention) prune(ctx context.Context) error {
	if err := r.deleteOlder(ctx, pruneDeliveriesSQL, keepDeliveries); err != nil {
		return fmt.Errorf("deliveries: %w", err)
	}
	if err := r.deleteOlder(ctx, pruneLinesSQL, keepLive); err != nil {
		return fmt.Errorf("live lines: %w", err)
	}
	limits, err := (&LimitStore{r.database}).Get(ctx)
	if err != nil || limits.KeepFiles == 0 {
		return err
	}
	return r.deleteOlder(ctx, pruneFilesSQL, limits.KeepFiles)
}

// deleteOlder deletes in batches, so that no statement holds many locks.
func (r retention) deleteOlder(ctx context.Context, sql string, age time.Duration) error {
	for {
		deleted, err := r.pool.Exec(ctx, sql, age, pruneBatch)
		if err != nil || deleted.RowsAffected() < pruneBatch {
			return err
		}
	}
}

// compactCounters replaces each series' rows by their sum, which keeps a scrape short.
func (r retention) compactCounters(ctx context.Context) error {
	_, err := r.pool.Exec(ctx, `
		WITH parts AS (
			DELETE FROM counters WHERE (counter, labels) IN (SELECT counter, labels FROM counters GROUP BY 1, 2 HAVING count(*) > 1)
			RETURNING *)
		INSERT INTO counters SELECT counter, labels, sum(amount) FROM parts GROUP BY 1, 2`)
	if err != nil {
		return fmt.Errorf("adding up the counters: %w", err)
	}
	return nil
}
