package queue

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ralphbot/ralphbot/internal/command"
	"github.com/ralphbot/ralphbot/internal/memory"
	"github.com/ralphbot/ralphbot/queue/internal/pg"
)

// Memory holds the facts of each repository. Repositories share none.
type Memory struct{ pool *pgxpool.Pool }

// Memory returns the store of facts.
func (q *Queue) Memory() Memory { return Memory{q.pool} }

const forgetFacts = `UPDATE facts SET words = '' WHERE repo_id = $1 AND words <> '' AND `

// addFacts queues the writes that remember facts, each once, and that forget the oldest beyond the limit.
func addFacts(batch *pgx.Batch, repoID int64, facts ...memory.Fact) {
	if len(facts) == 0 {
		return
	}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('facts', $1))`, repoID) // so that no two get one number
	for _, f := range facts {
		batch.Queue(`
			INSERT INTO facts (repo_id, number, source, words, path, author, url)
			SELECT $1, coalesce(max(number), 0) + 1, $2, $3, $4, $5, $6 FROM facts WHERE repo_id = $1
			ON CONFLICT DO NOTHING`, repoID, f.Source, f.Words, f.Path, f.By, f.URL)
	}
	batch.Queue(forgetFacts+`seq NOT IN (SELECT seq FROM facts WHERE repo_id = $1 AND words <> '' ORDER BY seq DESC LIMIT $2)`, repoID, memory.MaxFacts)
}

// Apply carries out a maintainer's request, and returns the repository's facts after it, oldest first.
func (m Memory) Apply(ctx context.Context, r memory.Request) ([]memory.Fact, error) {
	batch := &pgx.Batch{}
	if r.Verb == command.Remember && memory.Fits(r.Fact.Words) {
		addFacts(batch, r.RepoID, r.Fact)
	} else if r.Verb == command.Forget {
		batch.Queue(forgetFacts+`number = $2`, r.RepoID, r.Fact.Number)
	}
	if err := pg.Transact(ctx, m.pool, func(tx pgx.Tx) error { return tx.SendBatch(ctx, batch).Close() }); err != nil {
		return nil, fmt.Errorf("changing the memory: %w", err)
	}
	return m.List(ctx, r.RepoID)
}

// ForgetSource forgets the fact that came from a comment, because that was edited or deleted.
func (m Memory) ForgetSource(ctx context.Context, repoID int64, source string) error {
	if _, err := m.pool.Exec(ctx, forgetFacts+`source = $2`, repoID, source); err != nil {
		return fmt.Errorf("forgetting %s: %w", source, err)
	}
	return nil
}

// List returns a repository's facts, oldest first.
func (m Memory) List(ctx context.Context, repoID int64) ([]memory.Fact, error) {
	rows, _ := m.pool.Query(ctx, `
		WITH expired AS (`+forgetFacts+`used_at < now() - $2::interval)
		SELECT number, source, words, path, author, url FROM facts
		WHERE repo_id = $1 AND words <> '' AND used_at >= now() - $2::interval ORDER BY seq`, repoID, memory.Lifetime) // the rows have the error
	facts, err := pgx.CollectRows(rows, pgx.RowToStructByPos[memory.Fact])
	if err != nil {
		return nil, fmt.Errorf("reading the memory: %w", err)
	}
	return facts, nil
}

// UseFacts returns those that choose picks from the repository's memory, and keeps them from expiring.
func (l *Lease) UseFacts(ctx context.Context, choose func([]memory.Fact) ([]memory.Fact, error)) ([]memory.Fact, error) {
	var repoID int64
	var all []memory.Fact
	err := pg.Retry(ctx, func(ctx context.Context) (err error) {
		if err := l.q.pool.QueryRow(ctx, `SELECT repo_id FROM loops WHERE id = $1`, l.id).Scan(&repoID); err != nil {
			return err
		}
		all, err = l.q.Memory().List(ctx, repoID)
		return err
	})
	if err != nil || len(all) == 0 {
		return nil, err
	}
	chosen, err := choose(all)
	if err != nil {
		return nil, err
	}
	numbers := make([]int, len(chosen))
	for i, f := range chosen {
		numbers[i] = f.Number
	}
	return chosen, pg.Retry(ctx, func(ctx context.Context) error {
		_, err := l.q.pool.Exec(ctx, `UPDATE facts SET used_at = now() WHERE repo_id = $1 AND number = ANY ($2)`, repoID, numbers)
		return err
	})
}
