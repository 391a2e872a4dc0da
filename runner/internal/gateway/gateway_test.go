package gateway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

const (
	testKey  = "sk-test/real-key"
	messages = "/anthropic/v1/messages"
)

func answers(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		fmt.Fprint(w, `{"error":{"type":"some_error","message":"no"}}`)
	}
}

func TestSwapsTheCredentials(t *testing.T) {
	for path, want := range map[string]http.Header{
		"/anthropic/v1/messages?beta=true":                                   {"X-Api-Key": {testKey}, "Anthropic-Beta": {"mine"}},
		"/openai/v1/responses?":                                              {"Authorization": {"Bearer " + testKey}},
		"/openai/v1/chat/completions?":                                       {"Authorization": {"Bearer " + testKey}},
		"/gemini/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse": {"X-Goog-Api-Key": {testKey}},
	} {
		want["Content-Type"] = []string{"application/json"}
		want["Content-Length"] = []string{"2"}
		model := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			uri := "/prefix" + strings.TrimSuffix(path[strings.Index(path, "/v1"):], "?")
			if diff := cmp.Diff(want, r.Header) + cmp.Diff(uri, r.RequestURI); diff != "" {
				t.Error(diff)
			}
			_, _ = io.Copy(w, r.Body)
		}))
		for _, suffix := range []string{"/prefix", "/prefix/", "/prefix/v1/"} {
			s := open(t, model.URL+suffix, testKey+"\r\n").Session(Policy{Model: true})
			r := httptest.NewRequest(http.MethodPost, path+"&key=mine", strings.NewReader("{}"))
			w := httptest.NewRecorder()
			for name := range strings.FieldsSeq("X-Api-Key X-Goog-Api-Key Authorization Cookie X-Http-Method-Override Content-Encoding Anthropic-Beta") {
				r.Header.Set(name, "mine")
			}
			s.ServeHTTP(w, r)
			first := s.Take()
			second := s.Take()
			if w.Body.String() != "{}" || first.Usage.Requests != 1 || !cmp.Equal(second, Report{}) {
				t.Errorf("got %q, then the reports %+v and %+v", w.Body, first, second)
			}
		}
	}
}

func TestRefusesAllButModelPaths(t *testing.T) {
	model := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("forwarded %s", r.URL) }))
	g := open(t, model.URL, testKey)
	for _, request := range []string{
		"GET " + messages, "POST /v1/messages", "POST /anthropic/v1/files", "POST " + messages + "/batches", "POST " + messages + "/",
		"POST " + messages + "/../files", "POST " + messages + "%2Fcount_tokens", "POST /anthropic//v1/messages",
		"POST /openai/v1/files", "POST /openaiv1/responses", "POST /gemini/v1beta/cachedContents", "POST /gemini/v1beta/models/../files:generateContent",
		"POST /gemini/v1beta/models/m:batchGenerateContent", "POST " + model.URL + messages, "CONNECT " + model.Listener.Addr().String(),
	} {
		method, target, _ := strings.Cut(request, " ")
		w := httptest.NewRecorder()
		g.Session(Policy{Model: true}).ServeHTTP(w, httptest.NewRequest(method, target, nil))
		if w.Code != http.StatusForbidden {
			t.Errorf("%s: got %d", request, w.Code)
		}
	}
	if w := post(g.Session(Policy{}), messages); w.Code != http.StatusForbidden {
		t.Errorf("without a model route: got %d", w.Code)
	}
	s := g.Session(Policy{Model: true})
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, messages, strings.NewReader(strings.Repeat("x", maxRequest+1))))
	if w.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("too large: got %d", w.Code)
	}
}

func TestFollowsNoRedirect(t *testing.T) {
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed") }))
	s := sessionTo(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	w := post(s, messages)
	if f := s.Take().Failure; w.Header().Get("Location") != "" || f == nil || f.Kind != Other || !strings.Contains(f.Message, "redirect") {
		t.Errorf("got %v and %+v", w.Header(), f)
	}
}

func TestClassifiesByStatus(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		kind       FailureKind
		wait       time.Duration
		final      bool
	}{
		{401, "", BadKey, 0, true},
		{402, "", BadKey, 0, true},
		{403, "", BadKey, 0, true},
		{429, "2", RateLimit, 2 * time.Second, false},
		{429, "3600", RateLimit, time.Hour, true},
		{429, "1e30", RateLimit, longestWait, true},
		{429, "Fri, 01 Jan 2100 00:00:00 GMT", RateLimit, longestWait, true},
		{429, "NaN", RateLimit, defaultWait, false},
		{500, "", Unavailable, 0, false},
		{529, "", Unavailable, 0, false},
		{413, "", Overflow, 0, false},
		{400, "", Other, 0, false},
	} {
		t.Run(fmt.Sprint(c.status, " ", c.retryAfter), func(t *testing.T) {
			s := sessionTo(t, answers(c.status, c.retryAfter))
			before := time.Now()
			w := post(s, messages)
			if halted(s) != c.final {
				t.Errorf("halted is %v", !c.final)
			}
			got := s.Take().Failure
			want := &Failure{Kind: c.kind, Status: c.status, Message: "no"}
			if slices.Contains([]FailureKind{BadKey, NoModel, Other}, c.kind) {
				want.KeyName = "ANTHROPIC_API_KEY"
				want.Credential = "the key in `ANTHROPIC_API_KEY`"
			}
			if got != nil && c.wait > 0 {
				want.RetryAt = got.RetryAt
				if at := got.RetryAt.Add(-c.wait); at.Before(before) || at.After(time.Now()) {
					t.Errorf("retry at %v, want in %v", got.RetryAt, c.wait)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			if final := w.Header().Get("X-Should-Retry") == "false"; final != c.final || w.Code != c.status || !strings.Contains(w.Body.String(), "some_error") {
				t.Errorf("the agent got %d %v %s", w.Code, w.Header(), w.Body)
			}
		})
	}
}

func TestKeyNeverComesBack(t *testing.T) {
	for _, body := range []string{
		"bad key " + testKey,
		`{"error":{"type":"` + testKey + `","message":"bad sk-test\/real-key"},"sent":"` + testKey + `"}`,
		strings.Repeat("x", maxMessage-10) + testKey,
	} {
		s := sessionTo(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Request-Id", testKey)
			w.Header().Set("X-Echo", testKey)
			http.Error(w, body, http.StatusUnauthorized)
		})
		w := post(s, messages)
		if seen := fmt.Sprint(w.Header(), w.Body, s.Take().Failure); strings.Contains(seen, "sk-test") || !strings.Contains(w.Body.String(), "[redacted]") {
			t.Errorf("got %s", seen)
		}
	}
}

func TestStreamsAtOnceAndNotesABreak(t *testing.T) {
	received := make(chan struct{})
	s := sessionTo(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-received
		panic(http.ErrAbortHandler)
	})
	resp, err := http.Post(serve(t, s).URL+messages, "application/json", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	line, _ := bufio.NewReader(resp.Body).ReadString('\n')
	close(received)
	_, err = io.ReadAll(resp.Body)
	if f := s.Take().Failure; line != "first\n" || err == nil || f == nil || f.Kind != Unavailable {
		t.Errorf("got %q, then %v and %+v", line, err, f)
	}
}

func TestNoAnswer(t *testing.T) {
	s := sessionTo(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	post(s, messages)
	if f := s.Take().Failure; f == nil || f.Kind != Unavailable {
		t.Errorf("when the service hangs up: %+v", f)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, messages, strings.NewReader("{}")))
	if f := s.Take().Failure; f != nil {
		t.Errorf("when the agent hangs up: %+v", f)
	}
}

func TestMissingKey(t *testing.T) {
	model := serve(t, answers(http.StatusOK, ""))
	if w := post(open(t, model.URL, "").Session(Policy{Model: true}), messages); w.Code != http.StatusOK {
		t.Errorf("the operator's own service needs no key, but got %d", w.Code)
	}
	s := open(t, "", "").Session(Policy{Model: true})
	post(s, messages)
	if f := s.Take().Failure; f == nil || f.Kind != NoCredential || !strings.Contains(f.Message, "ANTHROPIC_API_KEY is not set") {
		t.Errorf("got %+v", f)
	}
}

func TestKeys(t *testing.T) {
	for key, secrets := range map[string][]string{testKey: {testKey}, " ": nil} {
		g := open(t, "", key)
		if set := g.HasCredential("anthropic"); set != (secrets != nil) || !slices.Equal(slices.Compact(g.Secrets()), secrets) {
			t.Errorf("with %q: got %v and %q", key, set, g.Secrets())
		}
	}
}

func TestBadModelURL(t *testing.T) {
	for _, u := range []string{"model.test:80", "ftp://model.test", "http://", "http://u:hush@model.test", "http://model.test?key=hush", "http://hush host"} {
		if _, err := New(Options{Models: upstream.Options{URLs: []string{u}}}); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", u, err)
		}
	}
}

func TestKeyState(t *testing.T) {
	key := "sk-wrong"
	model := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != testKey {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "{}")
	}))
	g := build(t, nil, Options{Models: upstream.Options{URLs: []string{model.URL}}, Getenv: func(name string) string { return map[string]string{"ANTHROPIC_API_KEY": key}[name] }})
	seen := map[string]bool{}
	for _, key = range []string{"sk-wrong", "", testKey, "sk-another"} {
		before := time.Now()
		post(g.Session(Policy{Model: true}), messages)
		fingerprint, worked := g.KeyState("ANTHROPIC_API_KEY")
		if seen[fingerprint] || (fingerprint == "") != (key == "") || worked.Before(before) == (key == testKey) {
			t.Errorf("%q: got %q and %v", key, fingerprint, worked)
		}
		seen[fingerprint] = true
	}
}

func TestWebToolsNeedThePolicy(t *testing.T) {
	g := open(t, serve(t, answers(http.StatusOK, "")).URL, testKey)
	for allowed, want := range map[bool]int{false: http.StatusBadRequest, true: http.StatusOK} {
		s := g.Session(Policy{Model: true, WebTools: allowed})
		w := send(s, messages, `{"tools":[{"type":"web_search_20250305"}]}`)
		if w.Code != want || halted(s) || (s.Usage().Requests == 1) != allowed {
			t.Errorf("allowed is %v: got %d %s", allowed, w.Code, w.Body)
		}
	}
}

func TestServesACLIThatIgnoresNoProxy(t *testing.T) {
	s := sessionTo(t, answers(http.StatusOK, ""))
	if w := post(s, BaseURL("anthropic")+"/v1/messages"); w.Code != http.StatusOK {
		t.Errorf("as to a proxy: got %d", w.Code)
	}
	conn, err := net.Dial("tcp", serve(t, s).Listener.Addr().String())
	must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: x\r\n\r\nPOST %s HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}", sandbox.GatewayAddr, messages)
	if got, _ := io.ReadAll(conn); !strings.Contains(string(got), "some_error") || s.Usage().Requests != 2 {
		t.Errorf("through a tunnel: got %q", got)
	}
}
