// Package sessions stores the dashboard's signed-in browsers, in the table sessions.
// It keeps each session's secrets as it is given them, already encrypted.
package sessions

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ralphbot/ralphbot/queue/internal/pg"
)

// Store is safe for concurrent use, and any number of processes may share its database.
type Store struct{ pool *pgxpool.Pool }

// New returns a store on a migrated database.
func New(pool *pgxpool.Pool) *Store { return &Store{pool: pool} }

// sessionsPerName keeps one person from filling the table.
const sessionsPerName = 50

// ErrNotFound means that a session has expired, was ended, or never existed.
var ErrNotFound = errors.New("there is no such session")

// Session is one signed-in browser. The store cannot read Sealed.
type Session struct {
	ID      []byte
	Name    string
	Sealed  []byte
	RepoIDs []int64
	// Age is the time since RepoIDs was checked, by the database's clock. It is ignored when a session is written.
	Age time.Duration
}

// Add stores a session for its life, and deletes the expired ones and its name's oldest.
func (st *Store) Add(ctx context.Context, s Session, life time.Duration) error {
	_, err := st.pool.Exec(ctx, `
		WITH pruned AS (
			DELETE FROM sessions WHERE id IN (
				SELECT id FROM sessions
				WHERE expires_at < now() OR id IN (SELECT id FROM sessions WHERE name = $2 ORDER BY expires_at DESC OFFSET $6)
				FOR UPDATE SKIP LOCKED))
		INSERT INTO sessions (id, name, sealed, repo_ids, expires_at) VALUES ($1, $2, $3, $4, now() + $5::interval)`,
		s.ID, s.Name, s.Sealed, s.RepoIDs, life, sessionsPerName-1)
	if err != nil {
		return fmt.Errorf("storing a session: %w", err)
	}
	return nil
}

const sessionColumns = `id, name, sealed, repo_ids, now() - checked_at`

func (st *Store) oneSession(ctx context.Context, sql string, args ...any) (Session, error) {
	rows, _ := st.pool.Query(ctx, sql, args...)
	s, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Session])
	if errors.Is(err, pgx.ErrNoRows) {
		return Session{}, ErrNotFound
	}
	if err != nil {
		return Session{}, fmt.Errorf("reading a session: %w", err)
	}
	return s, nil
}

// Get returns a session, or ErrNotFound.
func (st *Store) Get(ctx context.Context, id []byte) (Session, error) {
	return st.oneSession(ctx, `SELECT `+sessionColumns+` FROM sessions WHERE id = $1 AND expires_at > now()`, id)
}

// Claim gives the caller the sole right to check a session of at least that age, until
// Release or for hold. It fails with ErrNotFound if another has that right, or has just used it.
func (st *Store) Claim(ctx context.Context, id []byte, age, hold time.Duration) (Session, error) {
	return st.oneSession(ctx, `
		UPDATE sessions SET checking_until = now() + $3::interval
		WHERE id = $1 AND checked_at <= now() - $2::interval AND checking_until < now() RETURNING `+sessionColumns, id, age, hold)
}

// Release stores a claimed session. Its age starts anew only if it was checked.
func (st *Store) Release(ctx context.Context, s Session, checked bool) error {
	err := pg.Retry(ctx, func(ctx context.Context) error {
		_, err := st.pool.Exec(ctx, `
			UPDATE sessions SET sealed = $2, repo_ids = $3, checking_until = 'epoch', checked_at = CASE WHEN $4 THEN now() ELSE checked_at END
			WHERE id = $1`, s.ID, s.Sealed, s.RepoIDs, checked)
		return err
	})
	if err != nil {
		return fmt.Errorf("updating a session: %w", err)
	}
	return nil
}

// End deletes a session. It is no error if there is none.
func (st *Store) End(ctx context.Context, id []byte) error {
	if _, err := st.pool.Exec(ctx, `DELETE FROM sessions WHERE id = $1`, id); err != nil {
		return fmt.Errorf("ending a session: %w", err)
	}
	return nil
}

// UseLink notes that a sign-in link with that id has been used, for its life, and reports whether this was the first time.
func (st *Store) UseLink(ctx context.Context, id []byte, life time.Duration) (first bool, err error) {
	// A link's expiry goes by another machine's clock, so its row is kept for longer.
	used, err := st.pool.Exec(ctx, `
		WITH pruned AS (DELETE FROM used_links WHERE expires_at < now() - interval '1 day')
		INSERT INTO used_links (id, expires_at) VALUES ($1, now() + $2::interval) ON CONFLICT DO NOTHING`, id, life)
	if err != nil {
		return false, fmt.Errorf("using a sign-in link: %w", err)
	}
	return used.RowsAffected() == 1, nil
}
