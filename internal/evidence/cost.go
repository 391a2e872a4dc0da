package evidence

import (
	"fmt"

	"github.com/ralphbot/ralphbot/internal/loop/metering"
)

// Cost formats what was spent, or returns "" if nothing was metered.
func Cost(u metering.Usage) string {
	if u.Requests == 0 {
		return ""
	}
	if share := u.CachedPercent(); share > 0 {
		return fmt.Sprintf("%s, %d%% of input cached", Amount(u), share)
	}
	return Amount(u)
}

// Amount formats a cost. It says how much is an estimate and how many tokens have no price, so that
// neither looks exact or free.
func Amount(u metering.Usage) string {
	amount := metering.Dollars(u.CostUSD)
	switch estimate := metering.Dollars(u.EstimatedUSD); {
	case !u.Estimated():
	case estimate == amount:
		amount += " (estimated)"
	default:
		amount += " (" + estimate + " estimated)"
	}
	unpriced := fmt.Sprintf("%s tokens of unknown price", Thousands(u.UnpricedTokens))
	switch {
	case u.UnpricedTokens == 0:
		return amount
	case u.CostUSD == 0:
		return unpriced
	}
	return amount + " and " + unpriced
}

// Thousands writes a number with commas.
func Thousands(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", Thousands(n/1000), n%1000)
}
