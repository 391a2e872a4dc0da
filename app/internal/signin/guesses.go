package signin

import (
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A client may show a few wrong tokens at once, as a person who mistypes does, and then one in each GuessEvery.
const (
	freeGuesses = 10
	GuessEvery  = 6 * time.Second
	maxGuessers = 10_000
)

// ErrGuessing means that a token was not even compared, because its client has shown too many wrong ones.
var ErrGuessing = errors.New("too many wrong tokens have come from this address; try again in a few seconds")

// Guesses counts the wrong tokens of each client, in one process. Its zero value is ready to use.
type Guesses struct {
	mu       sync.Mutex
	byClient map[client]*rate.Limiter
}

// A client is where requests come from. The address in a proxy's header can be forged, so it is not used. That a request has
// the header at all keeps those that come through a proxy on this machine from locking out the operator's own.
type client struct {
	network netip.Prefix
	proxied bool
}

func clientOf(r *http.Request) client {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // all that cannot be read count as one
	address := remote.Addr().Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64)) // one host has a whole IPv6 network
	return client{network, r.Header.Get("X-Forwarded-For") != ""}
}

// try calls isRight unless the request's client must wait. Were a right token let through meanwhile, the wait would slow no guess.
func (g *Guesses) try(r *http.Request, isRight func() bool) (bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	from := clientOf(r)
	if limiter := g.byClient[from]; limiter != nil && limiter.Tokens() < 1 {
		return false, ErrGuessing
	}
	if isRight() {
		return true, nil
	}
	if len(g.byClient) >= maxGuessers {
		maps.DeleteFunc(g.byClient, func(_ client, l *rate.Limiter) bool { return l.Tokens() >= 1 })
	}
	if g.byClient == nil {
		g.byClient = map[client]*rate.Limiter{}
	}
	if g.byClient[from] == nil {
		g.byClient[from] = rate.NewLimiter(rate.Every(GuessEvery), freeGuesses)
	}
	g.byClient[from].Allow()
	return false, nil
}
