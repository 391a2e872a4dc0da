package gateway

import (
	"net/http"
	"sync/atomic"

	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/egress"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// Policy says what one sandbox may reach, besides what the operator named.
type Policy struct {
	// Model opens the model route. It is false for judge and setup sandboxes.
	Model bool
	// WebTools lets the provider run tools of its own, which can reach the web.
	WebTools bool
	// Hosts are open on ports 80 and 443, at public addresses. "*.example.com" is every name below.
	Hosts []string
	// Ecosystems open their public package registries.
	Ecosystems []string
}

// A Limit bounds what a session may spend. A zero field sets no bound.
type Limit struct {
	Budget   *Budget
	Requests int
	// Repository pays, if the provider is Copilot.
	Repository Repository
}

// A Report sums up a session's requests since the last call of Take.
type Report struct {
	// Usage counts failed requests too. Its input includes cached tokens.
	Usage metering.Usage
	// Failure is the one that halted the session, or else the last request's, or nil.
	Failure *Failure
	// Halted is whether that failure halted the session.
	Halted bool
	// Answered is whether the model gave any whole answer.
	Answered bool
	// Hosts were reached. Refused are valid host names that Policy.Hosts lacked.
	// Both are sorted and bounded.
	Hosts, Refused []string
}

// Session serves one sandbox.
type Session struct {
	gateway *Gateway
	policy  Policy
	proxy   http.Handler
	ledger  atomic.Pointer[ledger]
}

// Session returns the handler for one sandbox.
func (g *Gateway) Session(p Policy) *Session {
	s := &Session{gateway: g, policy: p}
	s.ledger.Store(newLedger())
	s.proxy = g.egress.Proxy(p.Hosts, p.Ecosystems, func(host string, reached bool) { s.ledger.Load().noteHost(host, reached) })
	return s
}

// Limit sets the session's limit until the next call of Take. A request past the limit is refused,
// and halts the session.
func (s *Session) Limit(l Limit) { s.ledger.Load().setLimit(l) }

// Halted returns a channel that is closed when further requests are pointless. The report's Failure
// says why. No request reaches the model until the next call of Take, after which Halted returns a
// new channel.
func (s *Session) Halted() <-chan struct{} { return s.ledger.Load().halted }

// Usage returns what was spent since the last call of Take. It leaves out the running requests,
// whose estimates may still be replaced by lower counts, so that it never decreases.
func (s *Session) Usage() metering.Usage { return s.ledger.Load().settledUsage() }

// UnknownModel returns the name of a model that had no price, and was therefore charged at the
// highest rate, since the last call of Take. It returns "" if there was none.
func (s *Session) UnknownModel() string { return s.ledger.Load().unknown() }

// Take returns what happened since the last call of Take, and starts a new ledger. It cancels the
// requests that are still running, and counts what they have cost so far.
func (s *Session) Take() Report {
	taken := s.ledger.Swap(newLedger())
	defer taken.close()
	return taken.report()
}

// ServeHTTP forwards a request that the policy allows and refuses any other.
func (s *Session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Host != "" && r.URL.Host != sandbox.GatewayAddr:
		s.proxy.ServeHTTP(w, r)
	case r.Method == http.MethodConnect: // from a CLI that ignores NO_PROXY
		egress.ServeTunnel(w, r, nil, http.HandlerFunc(s.serveModel))
	default:
		s.serveModel(w, r)
	}
}

func (s *Session) serveModel(w http.ResponseWriter, r *http.Request) {
	t, found := findTarget(r)
	switch {
	case !found:
		refuse(w, http.StatusForbidden, "ralphbot's gateway does not forward this path of the model's API")
	case !s.policy.Model:
		refuse(w, http.StatusForbidden, "this sandbox has no access to the model")
	default:
		s.exchange(t).serve(w, r)
	}
}
