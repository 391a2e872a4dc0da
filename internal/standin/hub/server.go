// Package hub is a stand-in for GitHub: a real HTTP server that real clients and real git talk to.
//
// A [Server] hosts one App. The App has installations, an installation has repositories, and a user
// has a [Role] in each repository. Every repository is private, so a token reaches only what it was
// given. REST is at the root of the server's URL, GraphQL at /graphql and git at /OWNER/NAME.git.
// State is in memory, except for the bare repositories.
//
// Every change comes in over HTTP, including those of an [Actor], which plays a user. One lock covers
// a request's change and the queueing of its webhooks, so they leave in the order things happened.
// Start at [Start], then [Server.Install], [Server.AddRepo] and [Repo.As]. To make GitHub misbehave,
// see [Server.Fail], [Server.EnforceLimits] and [Server.FilterDeliveries].
// To begin with no App, and create one from a manifest, see [Server.RemoveApp].
package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
)

// Options configures a Server. Only Dir is required.
type Options struct {
	Dir        string // holds the bare repositories
	Listen     string // default: a free port on 127.0.0.1
	WebhookURL string // while empty, deliveries are kept as failed
	Observer   Observer
}

// An Observer sees all REST and GraphQL traffic and every webhook, from several goroutines.
// It is not called after Close returns.
type Observer interface {
	Exchange(request *http.Request, requestBody []byte, response *http.Response, responseBody []byte)
	Webhook(event string, payload []byte)
}

// Server is a running stand-in. Its methods are safe for concurrent use.
type Server struct {
	URL           string // without a trailing slash
	AppID         int64
	AppSlug       string
	BotID         int64 // the id of the user AppSlug+"[bot]"
	PrivateKeyPEM []byte
	WebhookSecret string
	ClientID      string
	ClientSecret  string

	dir      string
	observer Observer
	key      *rsa.PrivateKey
	http     *http.Server
	router   http.Handler
	pages    chi.Router
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	lastID   atomic.Int64
	// attachments holds []byte by path.
	attachments sync.Map

	mu            sync.Mutex
	changed       chan struct{}
	bot           *account
	accounts      map[string]*account // by lower-case login
	installations []*Installation
	repos         []*Repo
	tokens        []*Token
	requests      []Request
	faults        []*fault
	outbox        *outbox
	limits        limits
	registration  registration

	noCustomProperties bool
}

// appKey is shared by the servers of a process because making one is slow.
var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// Start serves until Close.
func Start(opts Options) (*Server, error) {
	if opts.Dir == "" {
		return nil, errors.New("starting the stand-in GitHub: no directory for its repositories")
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, fmt.Errorf("starting the stand-in GitHub: %w", err)
	}
	key, err := appKey()
	if err != nil {
		return nil, fmt.Errorf("making the App's key: %w", err)
	}
	listener, err := net.Listen("tcp", cmp.Or(opts.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("starting the stand-in GitHub: %w", err)
	}
	s := &Server{
		URL: "http://" + listener.Addr().String(), AppSlug: "ralphbot", WebhookSecret: rand.Text(),
		ClientID: "Iv23" + rand.Text()[:16], ClientSecret: rand.Text(),
		PrivateKeyPEM: pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		dir:           dir, observer: opts.Observer, key: key,
		changed: make(chan struct{}), accounts: map[string]*account{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.bot = s.account(s.AppSlug+"[bot]", "Bot")
	s.bot.app.ClientID = s.ClientID
	s.AppID = s.bot.app.ID
	s.BotID = s.bot.ID
	s.outbox = &outbox{
		secret: s.WebhookSecret, appID: s.AppID, url: opts.WebhookURL, observer: s.observer,
		ctx: s.ctx, running: &s.running, mu: &s.mu, newID: s.newID, notify: s.notify,
	}
	s.router = s.limited(apiRoutes(s))
	s.pages = pageRoutes(s)
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	s.running.Go(func() { _ = s.http.Serve(listener) }) // Close ends it
	return s, nil
}

// Close stops the server and waits for its work to end. It leaves Dir alone, and may be called more
// than once.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	_ = s.http.Close()
	s.running.Wait()
}

// Changed returns a channel that is closed after the next request or delivery.
// Take it before looking at the state, or a change may slip between the two.
func (s *Server) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// Wait blocks until done returns true. It calls done at once and after each change. done must make
// no HTTP request, because that would itself count as a change.
func (s *Server) Wait(ctx context.Context, done func() bool) error {
	for {
		changed := s.Changed()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("waiting on the stand-in GitHub: %w", context.Cause(ctx))
		case <-s.ctx.Done():
			return errors.New("waiting on the stand-in GitHub: it is closed")
		}
	}
}

// notify wakes the waiters. Like most unexported methods here, it needs s.mu held.
func (s *Server) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// newID returns an id that does not fit in 32 bits, like GitHub's.
func (s *Server) newID() int64 { return 5_000_000_000 + s.lastID.Add(1) }

// resource is the identity that most of GitHub's objects share.
type resource struct {
	ID     int64  `json:"id"`
	NodeID string `json:"node_id"`
	URL    string `json:"url"`
}

func (s *Server) resourceAt(kind, url string) resource {
	id := s.newID()
	return resource{ID: id, NodeID: fmt.Sprintf("%s_%x", kind, id), URL: url}
}

// resourceUnder is for an object whose URL ends in its id.
func (s *Server) resourceUnder(kind, collection string) resource {
	r := s.resourceAt(kind, "")
	r.URL = fmt.Sprintf("%s/%d", collection, r.ID)
	return r
}

// null is the type of a field that the stand-in always sends as null.
type null = *struct{}

// now returns the time in whole seconds, like GitHub, so two changes can have the same timestamp.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
