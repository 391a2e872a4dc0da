package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/ralphbot/ralphbot/internal/loop/metering"
)

const (
	maxListedHosts = 32
	maxModelName   = 100
)

// haltAfter is how many failures of a kind halt a session, if no request succeeds between them. A
// kind that is not listed never does.
var haltAfter = map[FailureKind]int{
	NoCredential: 1, BadKey: 1, BadWorkspace: 1, OverBudget: 1, TooManyRequests: 1, NoQuota: 3, RateLimit: 3, Unavailable: 5, Overflow: 5,
}

// A ledger records a session's costs and failures from one call of Take to the next. A request
// stays with the ledger in which it began, so a late answer is never charged to the next iteration.
type ledger struct {
	closed context.Context // done once the ledger is taken
	close  context.CancelFunc
	halted chan struct{}

	mu             sync.Mutex
	limit          Limit // as totals
	settled        metering.Usage
	open           map[*pendingCost]bool
	failure        *Failure
	answered       bool
	unknownModel   string
	streaks        map[FailureKind]int
	halt           *rejection // the answer to every request after the halt
	hosts, refused []string
}

// A pendingCost is the cost of a request that is still running.
type pendingCost struct {
	spent   metering.Usage
	mostUSD float64 // the most that it can cost
	budget  *Budget
	// unknownModel is the name of the model, if that has no price.
	unknownModel string
}

func newLedger() *ledger {
	l := &ledger{halted: make(chan struct{}), open: map[*pendingCost]bool{}, streaks: map[FailureKind]int{}}
	l.closed, l.close = context.WithCancel(context.Background())
	return l
}

func (l *ledger) report() Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := Report{
		Usage: l.settled, Failure: l.failure, Halted: l.halt != nil, Answered: l.answered,
		Hosts: slices.Clone(l.hosts), Refused: slices.Clone(l.refused),
	}
	for t := range l.open {
		r.Usage = r.Usage.Plus(t.spent)
	}
	return r
}

func (l *ledger) unknown() (model string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	model = l.unknownModel
	for t := range l.open {
		model = cmp.Or(model, t.unknownModel)
	}
	return model
}

func (l *ledger) settledUsage() metering.Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settled
}

func (l *ledger) repository() Repository {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limit.Repository
}

func (l *ledger) setLimit(limit Limit) {
	used := l.settledUsage()
	if limit.Requests != 0 {
		limit.Requests += used.Requests
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit = limit
}

// admit starts accounting for a request, or returns a rejection. It waits while other requests
// have reserved the rest of the budget.
func (l *ledger) admit(ctx context.Context, t *pendingCost) error {
	for ctx.Err() == nil {
		changed, err := l.tryAdmit(t)
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *ledger) tryAdmit(t *pendingCost) (wait <-chan struct{}, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.halt != nil:
		return nil, l.halt
	case l.limit.Requests != 0 && l.settled.Requests >= l.limit.Requests:
		return nil, reject(TooManyRequests, http.StatusPaymentRequired, fmt.Sprintf("ralphbot's limit of %d requests is reached", l.limit.Requests))
	}
	t.budget = l.limit.Budget
	if wait, empty := t.budget.hold(t); empty {
		return nil, reject(OverBudget, http.StatusPaymentRequired, "ralphbot's budget for this loop is spent")
	} else if wait != nil {
		return wait, nil
	}
	l.settled.Requests++
	l.open[t] = true
	return nil, nil
}

func (l *ledger) charge(t *pendingCost, spent metering.Usage, unknownModel string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.spent = spent
	t.unknownModel = fmt.Sprintf("%.*s", maxModelName, unknownModel)
	t.budget.raise(t, spent.CostUSD)
}

func (l *ledger) settle(t *pendingCost) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled = l.settled.Plus(t.spent)
	l.unknownModel = cmp.Or(l.unknownModel, t.unknownModel)
	delete(l.open, t)
	t.budget.pay(t, t.spent.CostUSD)
}

// succeeded records a complete answer, and resets the counts of consecutive failures. turn is false
// for a request without tools, such as one for a summary. That does not reset the count of
// overflows, because a CLI can alternate between summarizing and overflowing for ever.
func (l *ledger) succeeded(turn bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answered = true
	if l.halt != nil {
		return
	}
	l.failure = nil
	l.streaks = map[FailureKind]int{Overflow: l.streaks[Overflow]}
	if turn {
		clear(l.streaks)
	}
}

// failed records a failure, and reports whether the session is halted. If lasting is set, it halts
// the session at once. The failure that halts a session is not replaced by later ones.
func (l *ledger) failed(f *Failure, r *rejection, lasting bool) (halted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.halt != nil {
		return true
	}
	l.failure = f
	l.streaks[f.Kind]++
	if lasting || l.streaks[f.Kind] == haltAfter[f.Kind] {
		l.halt = r
		close(l.halted)
	}
	return l.halt != nil
}

func (l *ledger) noteHost(host string, reached bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	list := &l.refused
	if reached {
		list = &l.hosts
	}
	if at, listed := slices.BinarySearch(*list, host); !listed && len(*list) < maxListedHosts {
		*list = slices.Insert(*list, at, host)
	}
}
