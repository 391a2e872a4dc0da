package queue

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// fromShownFiles keeps to the files that are for people: packs, unfinished work and the agent's notes are not.
const fromShownFiles = `
	FROM loop_files WHERE loop_id = $3 AND name ~ '^((transcripts|logs)/.*\.log|diffs/.*|screenshots/.*)$'
		AND EXISTS (SELECT FROM loops WHERE id = $3 AND ` + inScope + `)`

// FileNames returns, in order, the names of a loop's transcripts, logs, diffs and screenshots that are still kept.
func (r *Reports) FileNames(ctx context.Context, scope RepoScope, id string) ([]string, error) {
	rows, _ := r.pool.Query(ctx, `SELECT name `+fromShownFiles+` ORDER BY name COLLATE "C"`, scope.All, scope.RepoIDs, id)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("listing a loop's files: %w", err)
	}
	return names, nil
}

// File returns one of the files that FileNames names.
func (r *Reports) File(ctx context.Context, scope RepoScope, id, name string) (content []byte, found bool, err error) {
	err = r.pool.QueryRow(ctx, `SELECT content `+fromShownFiles+` AND name = $4`, scope.All, scope.RepoIDs, id, name).Scan(&content)
	if ignoreNoRows(err) != nil {
		return nil, false, fmt.Errorf("reading %s: %w", name, err)
	}
	return content, err == nil, nil
}
