package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/meter"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/redact"
)

const (
	maxRequest   = 32 << 20 // the Messages API's own limit
	maxErrorBody = 64 << 10
)

// An exchange is one request to a provider and its answer.
type exchange struct {
	target
	gateway  *Gateway
	ledger   *ledger
	webTools bool
	// service is nil if the operator's provider does not have the API.
	service *upstream.Service
	// redactor and priceFactor are complete once the request has been sent.
	priceFactor float64
	redactor    *redact.Redactor

	asked   meter.Request
	pending pendingCost
	sent    time.Time
	// meter is nil unless the request is being charged for.
	meter *meter.Meter
}

func (s *Session) exchange(t target) *exchange {
	return &exchange{target: t, gateway: s.gateway, ledger: s.ledger.Load(), webTools: s.policy.WebTools, service: s.gateway.Service(t.provider.name), priceFactor: 1}
}

func (e *exchange) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(e.ledger.closed, cancel)()
	r = r.WithContext(ctx)
	err := e.prepare(w, r)
	if err == nil && e.route.generates {
		e.pending.mostUSD, _ = e.cost("", e.asked.Most)
		err = e.ledger.admit(ctx, &e.pending)
		if err == nil {
			defer e.ledger.settle(&e.pending)
			defer e.charge() // the estimate grows with time, even if no bytes arrived
			e.sent = time.Now()
			e.meter = meter.New(e.asked, false)
			e.charge() // the prompt is charged even if the agent hangs up before the answer
		}
	}
	if err != nil {
		e.fail(w, r, err)
		return
	}
	proxy := httputil.ReverseProxy{
		Rewrite:        func(*httputil.ProxyRequest) {}, // RoundTrip builds a new request
		Transport:      e,
		FlushInterval:  -1,
		ModifyResponse: e.inspect,
		ErrorHandler:   e.fail,
		ErrorLog:       log.New(io.Discard, "", 0), // failures go into the report
	}
	proxy.ServeHTTP(w, r)
}

// prepare reads and checks the sandbox's request.
func (e *exchange) prepare(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return reject(Overflow, http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is over %d MiB", maxRequest>>20))
	}
	if err == nil {
		e.asked, err = meter.ReadRequest(e.route.wire, body)
	}
	switch {
	case err != nil:
		return reject(Other, http.StatusBadRequest, "reading the request: "+err.Error())
	case e.asked.Web != "" && !e.webTools:
		// The status is not 403, because CLIs take that for a bad key.
		return reject(Other, http.StatusBadRequest, "ralphbot does not let the model's provider reach the web for this repository, and so refuses "+e.asked.Web)
	case e.service == nil:
		return reject(NoModel, http.StatusNotFound, fmt.Sprintf("--model-provider %s has no models with the API %q", e.gateway.Provider(), e.provider.name))
	case e.service.NeedsKey && !e.gateway.HasCredential(e.provider.name):
		return reject(NoCredential, http.StatusUnauthorized, e.service.KeyName+" is not set where ralphbot runs")
	}
	return nil
}

// RoundTrip has a new request sent to the service. It copies only the listed headers and query
// parameters from the sandbox's request, so that nothing else is sent along with the credential.
func (e *exchange) RoundTrip(in *http.Request) (*http.Response, error) {
	out := upstream.Request{
		Path: e.path, Model: e.probe().Model, Query: url.Values{}, Header: e.keep(in.Header, e.provider.requestHeaders),
		Body: e.asked.Body, Repository: e.ledger.repository(),
	}
	for name, values := range in.URL.Query() {
		if slices.Contains(e.provider.query, name) && !slices.ContainsFunc(values, func(v string) bool { return !slices.Contains(queryValues, v) }) {
			out.Query[name] = values
		}
	}
	out.Header.Set("Content-Type", "application/json") // the provider must read what was checked
	answer, err := e.service.Send(in.Context(), e.gateway.egress.Transport(), out)
	e.redactor = redact.New(answer.Secrets...)
	if lacking, ok := errors.AsType[*upstream.CredentialError](err); ok {
		rej := reject(NoCredential, http.StatusUnauthorized, lacking.Public)
		rej.cause = lacking.Cause
		return nil, rej
	}
	if errors.Is(err, upstream.ErrNotServed) {
		return nil, reject(Other, http.StatusNotFound, err.Error())
	}
	if err != nil {
		return nil, err
	}
	e.priceFactor = answer.PriceFactor
	return answer.Response, nil
}

// probe returns a cheap request that needs the same access as this one.
func (e *exchange) probe() Probe {
	return Probe{API: e.provider.name, Model: cmp.Or(e.model, e.asked.Model), Chat: e.route.wire == meter.Chat, Repository: e.ledger.repository()}
}

// inspect starts metering a successful response, and turns any other into a rejection.
func (e *exchange) inspect(resp *http.Response) error {
	resp.Header = e.keep(resp.Header, e.provider.responseHeaders)
	switch {
	case resp.StatusCode/100 == 2:
		if e.route.generates {
			streamed := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
			e.meter = meter.New(e.asked, streamed)
			resp.Body = &answer{ReadCloser: resp.Body, ctx: resp.Request.Context(), exchange: e}
		}
		return nil
	case resp.StatusCode < http.StatusBadRequest:
		return reject(Other, http.StatusMisdirectedRequest,
			fmt.Sprintf("the model's service answered %d, and ralphbot follows no redirect; check the model URL", resp.StatusCode))
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is what counts
	return rejectionOf(resp.StatusCode, resp.Header, body)
}

// fail records a failure in the ledger, and sends the sandbox an error response.
func (e *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		// The agent hung up or its iteration ended, which says nothing about the model.
		refuse(w, http.StatusServiceUnavailable, "the request was cancelled")
		return
	}
	e.meter = nil
	e.charge()
	rej, ok := errors.AsType[*rejection](err)
	if !ok {
		rej = reject(Unavailable, http.StatusBadGateway, "reaching the model: "+err.Error())
	}
	f, halted := e.record(rej)
	for name, values := range rej.header {
		w.Header()[name] = values
	}
	if halted || rej.kind == Other {
		w.Header().Set("X-Should-Retry", "false")
	}
	detail := rej.detail
	detail.Message = f.Message
	writeError(w, rej.status, e.redactor.String(errorBody(detail)))
}

func (e *exchange) record(rej *rejection) (f *Failure, halted bool) {
	f = rej.failure(e.redactor)
	if e.service != nil && e.route.generates && f.Kind.ofAccess() {
		f.KeyName = credentialName(e.service, e.probe())
		f.Credential = e.service.Credential
		e.gateway.refusals.refused(f.KeyName, f.Kind, e.probe())
	}
	lasting := f.Kind == NoQuota && e.asked.HasTools // a request without tools only asks for a title or a summary
	if f.Kind == RateLimit {
		wait, stated := rej.wait()
		f.RetryAt = time.Now().Add(wait)
		lasting = stated && wait > shortWait
	}
	return f, e.route.generates && e.ledger.failed(f, rej, lasting)
}

// keep returns the listed headers, with any copy of the key redacted.
func (e *exchange) keep(h http.Header, listed []string) http.Header {
	kept := http.Header{}
	for name, values := range h {
		if slices.ContainsFunc(listed, func(l string) bool {
			return name == l || (strings.HasSuffix(l, "-") && strings.HasPrefix(name, l))
		}) {
			for _, value := range values {
				kept.Add(name, e.redactor.String(value))
			}
		}
	}
	return kept
}
