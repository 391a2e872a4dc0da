package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
)

// KeyState returns the fingerprint of the credential of that name, or "" if there is none, and when it last worked in this process.
func (r *Runner) KeyState(name string) (fingerprint string, lastWorked time.Time) {
	return r.agents.KeyState(name)
}

// Recheck tries a credential that a loop waits for in the background, if that is due.
func (r *Runner) Recheck(ctx context.Context, name string) { r.gateway.Recheck(ctx, name) }

// Mended returns the event that lets a loop go on if it waits for a credential which
// has since been replaced, or has worked. Otherwise it returns nil.
func (r *Runner) Mended(l loop.Loop) loop.Event {
	q, refused := l.RefusedKey()
	if !refused {
		return nil
	}
	fingerprint, worked := r.KeyState(q.Key.Name)
	key := questions.Key{Name: q.Key.Name, Fingerprint: fingerprint}
	if fingerprint == "" || slices.Contains(l.TriedKeys, key) || (fingerprint == q.Key.Fingerprint && !worked.After(cmp.Or(q.AskedAt, l.UpdatedAt))) {
		return nil
	}
	return loop.KeyMended{Key: key}
}
