package hub

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
)

// Request is an entry of the request log.
type Request struct {
	Method string
	Path   string // unescaped, without the query
	Query  string
	Token  string // a Token's Value, a user's token or the App's JWT
	Status int
}

// Requests lists every request answered, REST and git, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Fault makes matching requests of the App fail. Users' requests never match.
type Fault struct {
	Method string // empty: any
	Path   string // a regular expression, such as `/comments$`; empty: any
	Body   string // text that the body of an API request contains
	Times  int    // 0: once; negative: until stopped
	After  bool   // the request takes effect, and only its answer is lost

	Status  int // default 502
	Message string
	Header  http.Header // such as Retry-After
}

type fault struct {
	Fault
	path *regexp.Regexp
}

// Fail activates a fault, and returns a function that ends it. It panics if f.Path does not
// compile.
func (s *Server) Fail(f Fault) (stop func()) {
	f.Times = cmp.Or(f.Times, 1)
	f.Status = cmp.Or(f.Status, http.StatusBadGateway)
	armed := &fault{f, regexp.MustCompile(f.Path)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, armed)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		armed.Times = 0
	}
}

func (s *Server) takeFault(r *http.Request, body []byte) *fault {
	if token := credential(r); token == "" || isUserToken(token) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if f.Times != 0 && cmp.Or(f.Method, r.Method) == r.Method && f.path.MatchString(r.URL.Path) && bytes.Contains(body, []byte(f.Body)) {
			f.Times--
			return f
		}
	}
	return nil
}

// A recording buffers a response until it has been logged and observed, so that a client never sees
// a response that is missing from the log.
type recording struct {
	bytes.Buffer
	header http.Header
	status int
}

func newRecording() *recording { return &recording{header: http.Header{}, status: http.StatusOK} }

func (r *recording) Header() http.Header    { return r.header }
func (r *recording) WriteHeader(status int) { r.status = status }

// begin counts a request as running, unless the server is closed.
func (s *Server) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

const maxRequestBytes = 10 << 20

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if !s.begin() {
		http.Error(w, "closed", http.StatusServiceUnavailable)
		return
	}
	defer s.running.Done()
	var answer *recording
	if gitPath.MatchString(r.URL.Path) && !strings.HasPrefix(r.URL.Path, "/repositories/") {
		answer = s.answer(http.HandlerFunc(s.serveGit), r, nil)
	} else if lfsBatchPath.MatchString(r.URL.Path) {
		answer = s.answer(http.HandlerFunc(lfsAPI{s}.serveBatch), r, nil)
	} else if lfsObjectPath.MatchString(r.URL.Path) {
		answer = s.answer(http.HandlerFunc(lfsAPI{s}.serveObject), r, nil)
	} else if strings.HasPrefix(r.URL.Path, attachmentPath) {
		answer = s.answer(http.HandlerFunc(s.serveAttachment), r, nil)
	} else if s.pages.Match(chi.NewRouteContext(), r.Method, r.URL.Path) && !strings.HasPrefix(r.URL.Path, "/repositories/") {
		answer = s.answer(s.pages, r, nil)
	} else {
		answer = s.answerAPI(w, r)
	}
	s.mu.Lock()
	s.requests = append(s.requests, Request{r.Method, r.URL.Path, r.URL.RawQuery, credential(r), answer.status})
	s.notify()
	s.mu.Unlock()
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	_, _ = answer.WriteTo(w) // the client may have gone
}

func (s *Server) answerAPI(w http.ResponseWriter, r *http.Request) *recording {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		answer := newRecording()
		writeError(answer, refuse(http.StatusBadRequest, "Reading the request: "+err.Error()))
		return answer
	}
	// Routing on the escaped path keeps the slash of a label such as "area/ui" in its segment.
	route := chi.NewRouteContext()
	route.RoutePath = r.URL.EscapedPath()
	routed := r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, route))
	routed.Body = io.NopCloser(bytes.NewReader(body))
	answer := s.answer(s.router, routed, body)
	if s.observer != nil {
		s.observer.Exchange(r, body, &http.Response{StatusCode: answer.status, Header: answer.header}, answer.Bytes())
	}
	return answer
}

func (s *Server) answer(handler http.Handler, r *http.Request, body []byte) *recording {
	f := s.takeFault(r, body)
	answer := newRecording()
	if f == nil || f.After {
		handler.ServeHTTP(answer, r)
	}
	if f != nil {
		answer = newRecording()
		for name, values := range f.Header {
			answer.header[http.CanonicalHeaderKey(name)] = values
		}
		writeError(answer, refuse(f.Status, cmp.Or(f.Message, http.StatusText(f.Status))))
	}
	return answer
}
