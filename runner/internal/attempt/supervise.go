package attempt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/record"
)

var (
	errIterationTimeout = errors.New("the iteration timed out")
	errHalted           = errors.New("the gateway has given up")
)

// supervise runs an agent within its limits of time and money, and saves its work and usage meanwhile.
func (a *Attempt) supervise(ctx context.Context, request agent.Request, usage *usageMeter) (agent.Result, error) {
	if a.box.task != "" {
		defer a.checkpoint(ctx)()
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)

	limit := time.Duration(a.Step.Loop.Config.Limits.IterationTimeout)
	deadline := time.Now().Add(limit)
	timer := time.AfterFunc(limit, func() { end(errIterationTimeout) })
	defer timer.Stop()
	if hook := request.OnStop; hook != nil {
		// The judge's time is not the agent's: checks have timeouts of their own.
		request.OnStop = func(ctx context.Context, final string) string {
			timer.Stop()
			left := time.Until(deadline)
			defer func() {
				deadline = time.Now().Add(left)
				timer.Reset(left)
			}()
			return hook(ctx, final)
		}
	}

	a.box.Session.Limit(gateway.Limit{Budget: a.Budget, Requests: maxRequests, Repository: a.Repository})
	halted := a.box.Session.Halted()
	watching.Go(func() {
		for {
			select {
			case <-time.After(checkpointEvery):
				usage.recordIfLarge(ctx, a.Step)
			case <-halted: // a CLI would go on retrying for minutes what the gateway knows to be hopeless
				end(errHalted)
				return
			case <-ctx.Done():
				return
			}
		}
	})
	result, err := a.Agent.Run(ctx, a.box.Box, request)
	result.Final = a.Redact(result.Final)
	result.Failure = a.Redact(result.Failure)
	if model := a.box.Session.UnknownModel(); model != "" {
		notice := fmt.Sprintf("The model %q has no price, so its cost is an estimate at the dearest rate of its API. --prices corrects that.", model)
		request.OnEvent(agent.Event{Kind: agent.Notice, Text: notice})
		a.Step.Log.Warn("a model has no price, and is charged at the dearest rate: add it to --prices", "model", a.Redact(model))
	}
	if errors.Is(err, errHalted) {
		return result, nil
	}
	return result, err
}

// maxUnrecordedUSD is about what a crash can hide from the budget. Recording more often would edit the status comment more often.
const maxUnrecordedUSD = 0.5

// A usageMeter knows how much of a running agent's usage the loop holds already.
type usageMeter struct {
	session *gateway.Session

	mu       sync.Mutex
	recorded metering.Usage
}

// unrecorded returns the usage that the loop does not hold yet.
func (m *usageMeter) unrecorded() metering.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.session.Usage().Minus(m.recorded)
}

func (m *usageMeter) recordIfLarge(ctx context.Context, step *record.Step) {
	usage := m.unrecorded()
	if usage.CostUSD < maxUnrecordedUSD {
		return
	}
	if step.RecordNow(ctx, nil, loop.Spent{Iteration: step.Iteration.Number, Usage: usage}) != nil {
		return // it is recorded with the next, or at the agent's end
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recorded = m.recorded.Plus(usage)
}
