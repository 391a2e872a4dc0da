package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/queue/internal/pg"
)

// whereLive finds the live loop of a repository's issue or pull request.
const whereLive = `WHERE repo_id = $1 AND (issue_number = $2 OR pull_number = $2) AND status <> 'ended' `

// Start acts on the labelling that key names: it starts a loop on the issue, or
// gives its live one what loop.Relabelled says. A key that was seen before does nothing.
func (q *Queue) Start(ctx context.Context, issue loop.Issue, key string) error {
	err := pg.Transact(ctx, q.pool, func(tx pgx.Tx) error {
		if err := pg.LockName(ctx, tx, fmt.Sprintf("issue %d#%d", issue.RepoID, issue.Number)); err != nil {
			return err
		}
		fresh, err := tx.Exec(ctx, `INSERT INTO labellings (repo_id, issue_number, key) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			issue.RepoID, issue.Number, key)
		if err != nil || fresh.RowsAffected() == 0 {
			return err
		}
		r, err := scanRow(tx.QueryRow(ctx, selectRow+whereLive+`FOR NO KEY UPDATE`, issue.RepoID, issue.Number))
		if errors.Is(err, pgx.ErrNoRows) {
			return q.create(ctx, tx, issue)
		}
		if err != nil {
			return err
		}
		if event := loop.Relabelled(r.loop, issue.StartedBy); event != nil {
			_, err = q.transition(ctx, tx, r, event)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("starting a loop on %s#%d: %w", issue.Repo, issue.Number, err)
	}
	return nil
}

// idLength gives 60 random bits. Ids reach markers and trailers, so they must
// differ between databases too.
const idLength = 12

func (q *Queue) create(ctx context.Context, tx pgx.Tx, issue loop.Issue) error {
	var now time.Time
	if err := tx.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&now); err != nil {
		return err
	}
	l := loop.New(strings.ToLower(rand.Text()[:idLength]), issue, now.UTC())
	state, err := json.Marshal(l)
	if err != nil {
		return fmt.Errorf("encoding the loop: %w", err)
	}
	request, err := json.Marshal(issue)
	if err != nil {
		return fmt.Errorf("encoding the issue: %w", err)
	}
	status, wakeAt := schedule(l)
	batch := &pgx.Batch{}
	batch.Queue(`
		INSERT INTO loops (id, installation, repo_id, issue_number, state, status, wake_at, repo)
		VALUES ($1, $2, $3, $4, $5, $6, $7, lower($8))`,
		l.ID, issue.Installation, issue.RepoID, issue.Number, state, status, wakeAt, issue.Repo)
	batch.Queue(insertEvent, l.ID, 1, 0, now, "created", request)
	return q.publish(ctx, tx, batch, l.ID, false)
}

// Apply gives a person's event to the live loop of an issue or pull request.
// It returns loop.ErrStale if the event does not fit, or there is no such loop.
func (q *Queue) Apply(ctx context.Context, repoID int64, number int, event loop.Event) error {
	err := pg.Transact(ctx, q.pool, func(tx pgx.Tx) error {
		r, err := scanRow(tx.QueryRow(ctx, selectRow+whereLive+`FOR NO KEY UPDATE`, repoID, number))
		if errors.Is(err, pgx.ErrNoRows) {
			return fmt.Errorf("%w: none is live", loop.ErrStale)
		}
		if err != nil {
			return err
		}
		return q.steer(ctx, tx, r, event)
	})
	if err != nil {
		return fmt.Errorf("steering the loop of #%d: %w", number, err)
	}
	return nil
}

// Steer applies the events that decide returns to one loop, which stays locked meanwhile.
func (q *Queue) Steer(ctx context.Context, id string, decide func(l loop.Loop, now time.Time) ([]loop.Event, error)) error {
	return pg.Transact(ctx, q.pool, func(tx pgx.Tx) error {
		r, err := scanRow(tx.QueryRow(ctx, selectRow+`WHERE id = $1 FOR NO KEY UPDATE`, id))
		if err != nil {
			return fmt.Errorf("loading loop %s: %w", id, err)
		}
		events, err := decide(r.loop, r.now)
		if err != nil {
			return err
		}
		return q.steer(ctx, tx, r, events...)
	})
}

// steer applies a person's events to a locked row, and halts its runner if need be.
func (q *Queue) steer(ctx context.Context, tx pgx.Tx, r row, events ...loop.Event) error {
	next, err := q.transition(ctx, tx, r, events...)
	if err != nil || !loop.Halts(r.loop, next.loop) {
		return err
	}
	_, err = tx.Exec(ctx, `
		UPDATE loops SET lease_halted = true
		WHERE id = $1 AND lease_owner IS NOT NULL
		RETURNING pg_notify($2, id)`, r.loop.ID, haltChannel)
	return err
}

// DeclineIfForeign uses up the key of a labelling, and reports true, if one of the loops that have
// worked on it is not in this database.
func (q *Queue) DeclineIfForeign(ctx context.Context, repoID int64, number int, key string, loops []string) (foreign bool, err error) {
	if len(loops) == 0 {
		return false, nil
	}
	err = q.pool.QueryRow(ctx, `
		WITH unknown AS (SELECT unnest($4::text[]) EXCEPT SELECT id FROM loops WHERE id = ANY ($4)),
		declined AS (INSERT INTO labellings (repo_id, issue_number, key) SELECT $1, $2, $3 FROM unknown LIMIT 1 ON CONFLICT DO NOTHING)
		SELECT EXISTS (SELECT FROM unknown)`, repoID, number, key, loops).Scan(&foreign)
	if err != nil {
		return false, fmt.Errorf("looking for the loops of a labelling: %w", err)
	}
	return foreign, nil
}

// Used reports whether Start or ApplyOnce has been called with that key.
func (q *Queue) Used(ctx context.Context, repoID int64, number int, key string) (used bool, err error) {
	err = q.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM labellings WHERE repo_id = $1 AND issue_number = $2 AND key = $3)`, repoID, number, key).Scan(&used)
	if err != nil {
		return false, fmt.Errorf("looking for a labelling: %w", err)
	}
	return used, nil
}

// ApplyOnce is Apply for an event that could fit twice, such as a stop. Its key is
// used up even if it does not fit.
func (q *Queue) ApplyOnce(ctx context.Context, repoID int64, number int, key string, event loop.Event) error {
	var stale error
	err := pg.Transact(ctx, q.pool, func(tx pgx.Tx) error {
		fresh, err := tx.Exec(ctx, `INSERT INTO labellings (repo_id, issue_number, key) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, repoID, number, key)
		if err != nil || fresh.RowsAffected() == 0 {
			return err
		}
		r, err := scanRow(tx.QueryRow(ctx, selectRow+whereLive+`FOR NO KEY UPDATE`, repoID, number))
		if err == nil {
			err = q.steer(ctx, tx, r, event)
		}
		if errors.Is(err, loop.ErrStale) || errors.Is(err, pgx.ErrNoRows) {
			stale = loop.ErrStale
			return nil // so that the key is stored
		}
		return err
	})
	err = cmp.Or(err, stale)
	if err != nil {
		return fmt.Errorf("steering the loop of #%d: %w", number, err)
	}
	return nil
}
