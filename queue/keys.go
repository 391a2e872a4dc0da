package queue

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/queue/internal/pg"
)

// Keys are the model keys of a process that runs loops.
type Keys interface {
	// KeyState returns the fingerprint of the key in a variable, or "" if there is none, and when it last worked.
	KeyState(name string) (fingerprint string, lastWorked time.Time)
	// Recheck tries that key in the background, if that is due.
	Recheck(ctx context.Context, name string)
	// Mended returns the event that lets a loop try its refused key again, or nil.
	Mended(loop.Loop) loop.Event
}

func hasRefusedKey(l loop.Loop) bool {
	_, refused := l.RefusedKey()
	return refused
}

// storeRefusedKey keeps in columns what it takes to tell, without the loop's state, whether a key is worth another try.
func storeRefusedKey(batch *pgx.Batch, l loop.Loop) {
	q, refused := l.RefusedKey()
	if !refused {
		batch.Queue(`
			UPDATE loops SET refused_key = NULL, refused_fingerprint = NULL, refused_at = NULL, tried_fingerprints = NULL
			WHERE id = $1 AND refused_key IS NOT NULL`, l.ID)
		return
	}
	tried := []string{}
	for _, key := range l.TriedKeys {
		if key.Name == q.Key.Name {
			tried = append(tried, key.Fingerprint)
		}
	}
	batch.Queue(`UPDATE loops SET refused_key = $2, refused_fingerprint = $3, refused_at = $4, tried_fingerprints = $5 WHERE id = $1`,
		l.ID, q.Key.Name, q.Key.Fingerprint, cmp.Or(q.AskedAt, l.UpdatedAt), tried)
}

// WatchKeys lets loops go on once their refused key is mended, until ctx ends. It is
// no job, since each runner has keys of its own and only it can tell whether they have changed.
func (q *Queue) WatchKeys(ctx context.Context, keys Keys) {
	for running := true; running; running = pg.Sleep(ctx, 3*time.Second) {
		if err := q.retryKeys(ctx, keys); err != nil && ctx.Err() == nil {
			q.log.Warn("looking for loops whose key is mended", "error", err)
		}
	}
}

// retryKeys lets loops go on whose refused key this process has in another version, or has seen work since.
// It reads the state of no other loop.
func (q *Queue) retryKeys(ctx context.Context, keys Keys) error {
	rows, _ := q.pool.Query(ctx, `SELECT DISTINCT refused_key FROM loops WHERE refused_key IS NOT NULL`) // the rows have the error
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, name := range names {
		keys.Recheck(ctx, name)
		fingerprint, worked := keys.KeyState(name)
		if fingerprint == "" {
			continue
		}
		err := q.applyToEach(ctx, keys.Mended, `
			SELECT id FROM loops
			WHERE refused_key = $1 AND set_aside_at IS NULL AND $2 <> ALL (tried_fingerprints) AND (refused_fingerprint <> $2 OR refused_at < $3)`,
			name, fingerprint, worked)
		if err != nil {
			return err
		}
	}
	return nil
}
