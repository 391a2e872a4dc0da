package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/egress"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == sandbox.GuestArg {
		os.Exit(sandbox.GuestMain())
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ownServers holds the only addresses that a gateway under test can dial.
var ownServers sync.Map

func own(t testing.TB, server *httptest.Server) *httptest.Server {
	address := server.Listener.Addr().String()
	ownServers.Store(address, true)
	t.Cleanup(func() { ownServers.Delete(address); server.Close() })
	return server
}

func serve(t testing.TB, h http.Handler) *httptest.Server { return own(t, httptest.NewServer(h)) }

// build returns a gateway on a network in which every name has one public address.
// routes lead from what is dialed to a server of the test's.
func build(t testing.TB, routes map[string]*httptest.Server, o Options) *Gateway {
	t.Helper()
	g, err := newOn(egress.Network{
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if server := routes[address]; server != nil {
				address = server.Listener.Addr().String()
			}
			if _, ok := ownServers.Load(address); !ok {
				t.Errorf("dialed %s", address)
				return nil, errors.New("not a server of this test")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}, o)
	must(t, err)
	g.since = func(time.Time) time.Duration { return 0 }
	return g
}

func open(t testing.TB, modelURL, key string) *Gateway {
	t.Helper()
	return build(t, nil, Options{Models: upstream.Options{URLs: []string{modelURL}}, Getenv: func(name string) string {
		return map[bool]string{true: key}[strings.HasSuffix(name, "_API_KEY")]
	}})
}

func sessionTo(t testing.TB, model http.HandlerFunc) *Session {
	return open(t, serve(t, model).URL, testKey).Session(Policy{Model: true})
}

func send(s *Session, target, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, target, strings.NewReader(body)))
	return w
}

func post(s *Session, target string) *httptest.ResponseRecorder { return send(s, target, "{}") }

func halted(s *Session) bool {
	select {
	case <-s.Halted():
		return true
	default:
		return false
	}
}
