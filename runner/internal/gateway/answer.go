package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/meter"
)

// An answer wraps the body of a successful response. It meters each byte before the agent can read
// it, so a call of Take after the agent has exited misses no cost. The request can still fail at
// this stage, if the body breaks off or contains an error.
type answer struct {
	io.ReadCloser
	ctx      context.Context
	exchange *exchange
	recorded bool
}

func (a *answer) Read(p []byte) (int, error) {
	n, err := a.ReadCloser.Read(p)
	a.exchange.meter.Feed(p[:n])
	if errors.Is(err, io.EOF) {
		a.exchange.meter.End()
	}
	a.exchange.charge()
	a.recorded = a.recorded || a.conclude(err)
	return n, err
}

// conclude records the request's success or failure, and reports whether that is known yet.
func (a *answer) conclude(err error) bool {
	switch e := a.exchange; {
	case e.meter.Error != nil:
		e.record(rejectionInside(e.meter.Error))
	case e.meter.Done:
		e.gateway.refusals.answered(credentialName(e.service, e.probe()), e.probe().Model)
		e.ledger.succeeded(e.asked.HasTools)
	case errors.Is(err, io.EOF):
		e.record(reject(Unavailable, http.StatusBadGateway, "the model's answer ended before it was whole"))
	case err != nil && a.ctx.Err() == nil:
		e.record(reject(Unavailable, http.StatusBadGateway, "reading the model's answer: "+err.Error()))
	default:
		return false
	}
	return true
}

// charge records in the ledger what the request has cost so far.
func (e *exchange) charge() {
	if e.meter == nil {
		e.ledger.charge(&e.pending, metering.Usage{}, "")
		return
	}
	tokens, estimated := e.meter.Tokens(e.gateway.since(e.sent))
	usd, priced := e.cost(e.meter.Model, tokens)
	spent := metering.Usage{InputTokens: tokens.Prompt(), CachedTokens: tokens.CacheRead, OutputTokens: tokens.Output, CostUSD: usd}
	if estimated || !priced {
		spent.EstimatedUSD = usd
	}
	var unknownModel string
	if !priced && usd > 0 {
		unknownModel = cmp.Or(e.model, e.asked.Model, e.meter.Model)
	}
	e.ledger.charge(&e.pending, spent, unknownModel)
}

// cost prices tokens by the model that was requested or, if that has no price, by the one that
// answered. If neither has a price, it uses the API's most expensive model, so that the budget
// still holds.
func (e *exchange) cost(answeredBy string, t meter.Tokens) (usd float64, priced bool) {
	for _, model := range []string{cmp.Or(e.model, e.asked.Model), answeredBy} {
		if usd, priced := e.gateway.prices.Cost(model, t, e.priceFactor); priced {
			return usd, true
		}
	}
	return e.gateway.prices.Dearest(e.route.wire, t) * e.priceFactor, false
}
