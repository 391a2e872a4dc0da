// Package metering adds up the tokens, the money and the time that a loop uses.
// An estimated cost stays marked as an estimate through every sum.
package metering

import (
	"fmt"
	"maps"
	"math"
	"strings"
)

// Usage is what the gateway metered.
type Usage struct {
	Requests     int     `json:"requests"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	CostUSD      float64 `json:"cost_usd"`
	// CachedTokens are the part of InputTokens that the provider read from its cache.
	CachedTokens int64 `json:"cached_tokens,omitempty"`
	// EstimatedUSD is the part of CostUSD for which a model's price or a provider's count of tokens was missing.
	EstimatedUSD float64 `json:"estimated_usd,omitempty"`
	// UnpricedTokens are not included in CostUSD. Only loops that the first release stored have any.
	UnpricedTokens int64 `json:"unpriced_tokens,omitempty"`
}

// Plus adds two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Requests:       u.Requests + v.Requests,
		InputTokens:    u.InputTokens + v.InputTokens,
		OutputTokens:   u.OutputTokens + v.OutputTokens,
		CostUSD:        u.CostUSD + v.CostUSD,
		CachedTokens:   u.CachedTokens + v.CachedTokens,
		EstimatedUSD:   u.EstimatedUSD + v.EstimatedUSD,
		UnpricedTokens: u.UnpricedTokens + v.UnpricedTokens,
	}
}

// Minus returns what was used beyond an earlier reading.
func (u Usage) Minus(v Usage) Usage {
	return u.Plus(Usage{-v.Requests, -v.InputTokens, -v.OutputTokens, -v.CostUSD, -v.CachedTokens, -v.EstimatedUSD, -v.UnpricedTokens})
}

// CachedPercent is the share of the input that came from the provider's cache, rounded down.
func (u Usage) CachedPercent() int64 { return 100 * u.CachedTokens / max(1, u.InputTokens) }

// Estimated reports whether enough of the cost is an estimate to show in cents, or all of it is.
func (u Usage) Estimated() bool {
	const halfCent = 0.005
	return u.EstimatedUSD >= halfCent || (u.EstimatedUSD > 0 && u.EstimatedUSD >= u.CostUSD)
}

// Steps holds seconds by the name of the step that they went to.
type Steps map[string]float64

// Plus returns the sum of both, step by step. It changes neither.
func (s Steps) Plus(more Steps) Steps {
	if len(more) == 0 {
		return s
	}
	sum := maps.Clone(more)
	for step, seconds := range s {
		sum[step] = math.Round((sum[step]+seconds)*1000) / 1000
	}
	return sum
}

// Total returns the seconds of all steps together.
func (s Steps) Total() float64 {
	var milliseconds int64 // whole numbers add up the same in any order
	for _, seconds := range s {
		milliseconds += int64(math.Round(seconds * 1000))
	}
	return float64(milliseconds) / 1000
}

// Dollars writes an amount as people do: $20, $3.10.
func Dollars(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return "under $0.01"
	}
	return strings.TrimSuffix(fmt.Sprintf("$%.2f", amount), ".00")
}
