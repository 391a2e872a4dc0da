// Package gateway is a sandbox's only way out. It adds the model's key to requests, meters the
// answers against the budget, and proxies the hosts that are allowed.
//
// A [Gateway] holds the operator's credentials. Each sandbox gets a [Session], an HTTP handler that the
// sandbox reaches at sandbox.GatewayAddr. A key is sent to its provider and nowhere else, and never
// enters a sandbox.
//
// # Model requests
//
// The agent sends a placeholder for the key. The session accepts only the POST paths that
// provider.go lists, with a body of one JSON object of at most 32 MiB. Package upstream sends that with
// the real credential and the listed headers, and the answer is streamed back. Unless
// Policy.WebTools is set, it refuses a request that could make the provider reach the web. Setup
// and the judge have no model route at all.
//
// # Spending
//
// A session keeps a ledger of what its answers cost, as counted by package meter, and refuses
// requests past its [Limit]. An answer that has begun may finish. Near the end of a [Budget],
// parallel requests wait for each other, so that a loop overspends by at most one answer.
//
// # Failures
//
// failure.go classifies a failure by the provider's status and error, even one that arrives inside
// a stream. The runner reads it with [Session.Take], so it never has to trust the agent's account
// of a bad key or a rate limit. A session halts when retrying is pointless: see haltAfter and
// exchange.record. The end of a rate limit is taken from Retry-After, the error's body or the
// rate-limit headers, in that order.
//
// credentials.go tries a refused credential again while a loop waits for it.
//
// # Other hosts
//
// For all other traffic the same address is an HTTP proxy, which is package egress.
package gateway

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/egress"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/meter"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// dummyKey satisfies CLIs that refuse to start without a key.
const dummyKey = "added-by-the-gateway"

// Ecosystems are those that Policy.Ecosystems and Options.Registries know.
var Ecosystems = egress.Ecosystems

// Options configure a Gateway.
type Options struct {
	// Models says which service answers each API.
	Models upstream.Options
	// Getenv gives the keys, and the operator's proxy, CA bundle and mirrors. Nil means that there are none.
	Getenv func(string) string
	// PricesFile overrides and adds to the built-in prices.
	PricesFile string
	// AllowHosts, as host or host:port, are open to every sandbox, even at a private address.
	AllowHosts []string
	// Registries are mirrors or private registries, as ECOSYSTEM=URL[,TOKEN_VARIABLE].
	Registries []string
}

// Gateway holds what all sessions share.
type Gateway struct {
	routes   *upstream.Routes
	getenv   func(string) string
	prices   meter.Prices
	egress   *egress.Egress
	since    func(time.Time) time.Duration
	refusals refusals
	// started tells this process from an earlier one.
	started string
}

// Repository is where a loop works.
type Repository = upstream.Repository

// WorkspaceName is the variable that names the workspace of an Anthropic key which is not tied to one.
const WorkspaceName = upstream.WorkspaceName

// New checks the options and returns a Gateway.
func New(o Options) (*Gateway, error) { return newOn(egress.System(), o) }

func newOn(network egress.Network, o Options) (*Gateway, error) {
	g := &Gateway{getenv: o.Getenv, since: time.Since, refusals: refusals{byName: map[string]*refusal{}}, started: rand.Text()[:8]}
	if g.getenv == nil {
		g.getenv = func(string) string { return "" }
	}
	var errs [3]error
	g.routes, errs[0] = upstream.New(o.Models, g.getenv)
	g.prices, errs[1] = meter.LoadPrices(o.PricesFile)
	g.egress, errs[2] = egress.New(egress.Options{Network: network, Getenv: g.getenv, AllowHosts: o.AllowHosts, Registries: o.Registries})
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return g, nil
}

// Provider returns the one that the operator has chosen, if any.
func (g *Gateway) Provider() upstream.Provider { return g.routes.Provider }

// Service returns the one that answers an API, or nil if the provider does not have that API.
func (g *Gateway) Service(api string) *upstream.Service { return g.routes.Service(api) }

// HasCredential reports whether the operator has set a key for an API, or has chosen another kind of credential.
func (g *Gateway) HasCredential(api string) bool {
	s := g.Service(api)
	return s != nil && (s.KeyName == "" || g.variable(s.KeyName) != "")
}

// Secrets returns the credentials of models, registries and proxies, for redaction.
func (g *Gateway) Secrets() []string { return append(g.egress.Secrets(), g.routes.Secrets()...) }

func (g *Gateway) variable(name string) string { return strings.TrimSpace(g.getenv(name)) }

// Surroundings returns what every sandbox needs so that its tools use the gateway.
// It holds no secret, and is the same for the same options and environment.
func (g *Gateway) Surroundings() (env []string, files []sandbox.File) { return g.egress.Surroundings() }

// BaseURL returns a provider's address as seen from inside a sandbox.
func BaseURL(provider string) string {
	return "http://" + sandbox.GatewayAddr + "/" + provider
}

// Env returns the variables that point a CLI in a sandbox at the gateway: each
// provider's base URL and a dummy key.
func Env() []string {
	var env []string
	for _, p := range providers {
		env = append(env, p.urlName+"="+BaseURL(p.name)+p.urlSuffix, upstream.KeyName(p.name)+"="+dummyKey)
	}
	return env
}
