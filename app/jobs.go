package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/logs"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loopquery"
	"github.com/ralphbot/ralphbot/queue"
)

// intake asks GitHub what a delivery means, and applies that to the loops.
func (a *App) intake(ctx context.Context, d queue.Delivery) (err error) {
	defer a.metrics.timeJob("intake", time.Now(), &err)
	delivery := github.Delivery{GUID: d.GUID, Event: d.Event, Payload: d.Payload, Failures: d.Failures}
	signals, failure := a.github.Interpret(ctx, delivery, a.findLoops)
	return cmp.Or(a.applySignals(ctx, signals), failure)
}

func (a *App) findLoops(ctx context.Context, scope loopquery.Scope) ([]loopquery.Live, error) {
	found, err := a.queue.Find(ctx, scope)
	if len(found) == 1 && !scope.PullUnknown { // that scope finds only candidates
		logs.Learn(ctx, found[0].Loop.ID)
	}
	return found, err
}

func (a *App) applySignals(ctx context.Context, signals []github.Signal) error {
	for _, s := range signals {
		if err := a.applySignal(ctx, s); err != nil && !errors.Is(err, loop.ErrStale) {
			return err
		}
	}
	return nil
}

func (a *App) applySignal(ctx context.Context, s github.Signal) (err error) {
	ctx = logs.WithLoop(ctx, "") // the queue fills in the id of the loop that the signal changes
	switch edit, edited := s.Event.(loop.Edited); {
	case edited:
		err = a.queue.Edit(ctx, s.Loop, edit)
	case s.Memory != nil:
		facts, err := a.queue.Memory().Apply(ctx, *s.Memory)
		if err != nil {
			return err
		}
		return a.github.AnswerMemory(ctx, *s.Memory, facts)
	case s.Forget != "":
		return a.queue.Memory().ForgetSource(ctx, s.RepoID, s.Forget)
	case s.Start != nil:
		err = a.start(ctx, s)
	case s.Key != "":
		err = a.queue.ApplyOnce(ctx, s.RepoID, s.Number, s.Key, s.Event)
	default:
		err = a.queue.Apply(ctx, s.RepoID, s.Number, s.Event)
	}
	switch id := logs.Loop(ctx); {
	case id == "":
	case err != nil:
		return logs.About(id, err)
	case s.Start != nil:
		a.log.Info("labelled", "loop", id, "repository", s.Start.Repo, "issue", s.Number, "by", s.Start.StartedBy)
	default:
		a.log.Info(s.Event.Kind(), "loop", id)
	}
	return err
}

// start leaves alone a labelling that a server with another database has worked on.
func (a *App) start(ctx context.Context, s github.Signal) error {
	foreign, err := a.queue.DeclineIfForeign(ctx, s.RepoID, s.Number, s.Key, s.ShownSince)
	if err != nil {
		return err
	}
	if foreign {
		a.log.Info("ignoring an old label, whose loop is in another database: add the label again to start a new one", "repository", s.Start.Repo, "issue", s.Number)
		return nil
	}
	return a.queue.Start(ctx, *s.Start, s.Key)
}

// afterFailedSync finds out what became of an issue that is out of reach, since
// the webhook that says so may never come. It returns the failure that is left.
func (a *App) afterFailedSync(ctx context.Context, l loop.Loop, failure error) error {
	switch {
	case l.Ending == loop.Unreachable:
		return nil // there is nowhere to show it
	case l.Ending != "" || !github.OutOfReach(failure):
		return failure
	}
	signals, err := a.github.Locate(ctx, l)
	return cmp.Or(err, a.applySignals(ctx, signals), failure)
}

// sync brings GitHub up to date with a loop.
func (a *App) sync(ctx context.Context, l loop.Loop, stored queue.View) (_ queue.View, err error) {
	defer a.metrics.timeJob("sync", time.Now(), &err)
	var view github.View
	readable := true
	if stored.JSON != nil {
		if err := json.Unmarshal(stored.JSON, &view); err != nil {
			// The view is only a cache: Sync finds its comments again by their markers.
			a.log.Warn("discarding a view that cannot be read", "loop", l.ID, "error", err)
			view = github.View{}
			readable = false
		}
	}
	view.Standing = stored.Standing
	view.Intact = stored.Intact && readable
	view, failure := a.github.Sync(ctx, l, view)
	if failure != nil {
		failure = a.afterFailedSync(ctx, l, failure)
	}
	encoded, err := json.Marshal(view)
	if err != nil {
		return stored, errors.Join(failure, fmt.Errorf("encoding the view: %w", err))
	}
	return queue.View{JSON: encoded, PullNumber: cmp.Or(view.PullNumber, stored.PullNumber)}, failure
}
