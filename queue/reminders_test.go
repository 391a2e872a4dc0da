package queue

import (
	"context"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
)

// processKey is the one model key of a process. It counts the loops that were decoded for it.
type processKey struct {
	fingerprint string
	worked      time.Time
	decoded     int
}

func (*processKey) Recheck(context.Context, string) {}

func (k *processKey) KeyState(string) (string, time.Time) { return k.fingerprint, k.worked }

func (k *processKey) Mended(loop.Loop) loop.Event {
	k.decoded++
	return loop.KeyMended{Key: questions.Key{Name: "KEY", Fingerprint: k.fingerprint}}
}

func refuseKey(t *testing.T, q *Queue, fingerprint string) {
	t.Helper()
	l := claim(t, q)
	record(t, l, nil, loop.Obstructed{Cause: questions.ByOperator, Title: "the key was refused.", Key: questions.Key{Name: "KEY", Fingerprint: fingerprint}})
	l.release(t.Context(), loop.LeaseEnd{Yielded: true}, false)
}

func TestALoopWithARefusedKeyIsReadOnlyOnceTheKeyMayWork(t *testing.T) {
	q := newQueue(t)
	start(t, q, 1)
	key := &processKey{fingerprint: "old", worked: time.Now().Add(-time.Hour)}
	sweep := func(what, status string, decoded int) {
		t.Helper()
		must(t, q.retryKeys(t.Context(), key))
		equal(t, what+": status", query[string](t, q, `SELECT status FROM loops`), status)
		equal(t, what+": decoded", key.decoded, decoded)
		equal(t, what+": due for every process", query[int](t, q, `SELECT count(*) FROM loops WHERE look_at <= now()`), 0)
	}
	refuseKey(t, q, "old")
	sweep("the same key", "waiting", 0)
	key.fingerprint = ""
	sweep("no key", "waiting", 0)
	key.fingerprint = "new"
	sweep("another key", "runnable", 1)

	refuseKey(t, q, "new")
	key.worked = time.Now().Add(time.Hour)
	sweep("a key that the loop has tried by itself", "waiting", 1)
	key.fingerprint = "old"
	sweep("the first key again", "runnable", 2)
}

func TestALoopGoesOnOnceItsKeyWorksForAnother(t *testing.T) {
	q := newQueue(t)
	start(t, q, 1)
	refuseKey(t, q, "old")
	// This is how the first release left such a loop.
	execute(t, q, `UPDATE loops SET look_at = now(), refused_key = NULL, refused_fingerprint = NULL, refused_at = NULL, tried_fingerprints = NULL`)
	must(t, q.remind(t.Context()))
	equal(t, "still due", query[bool](t, q, `SELECT look_at <= now() FROM loops`), false)

	must(t, q.retryKeys(t.Context(), &processKey{fingerprint: "old", worked: time.Now().Add(time.Hour)}))
	equal(t, "status", query[string](t, q, `SELECT status FROM loops`), "runnable")
	equal(t, "waiting for a key", query[int](t, q, `SELECT count(refused_key) FROM loops`), 0)
}

func TestAnOldQuestionGetsItsReminder(t *testing.T) {
	q := newQueue(t)
	start(t, q, 1)
	refuseKey(t, q, "old")
	execute(t, q, `UPDATE loops SET look_at = now(), state = regexp_replace(state, '"asked_at":"\d{4}', '"asked_at":"2001')`)
	must(t, q.remind(t.Context()))
	equal(t, "reminders", query[int](t, q, `SELECT count(*) FROM loop_events WHERE kind = 'reminded'`), 1)
}
