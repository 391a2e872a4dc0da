package main

import (
	"context"
	"time"

	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/queue"
	"github.com/ralphbot/ralphbot/runner"
)

// runLeased returns the function by which the queue hands each leased loop to the runner.
func runLeased(q *queue.Queue, loopRunner *runner.Runner, gh *github.App, slice time.Duration) func(context.Context, *queue.Lease) error {
	feeds := queue.NewFeeds()
	return func(ctx context.Context, lease *queue.Lease) error {
		l, err := lease.Load(ctx)
		if err != nil {
			return err
		}
		limits, err := q.Limits.Get(ctx)
		if err != nil {
			return err
		}
		from := gh.Origin(l.Issue)
		from.ReserveBranch = lease.ReserveBranch
		feed := feeds.Open(lease)
		defer feed.Close()
		return loopRunner.Work(ctx, lease, from, runner.Watch{
			Activity: feed.Add,
			Enough:   func(l loop.Loop) bool { return lease.ShouldYield(ctx, l, slice) },
			Slot:     func() (func(), bool) { return lease.Slot(ctx) },
			Ceilings: limits.Ceilings, CopilotToken: from.CopilotToken,
		})
	}
}
