package dashboard

import (
	"fmt"
	"html/template"
	"math"
	"time"

	"github.com/ralphbot/ralphbot/internal/evidence"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
)

var funcs = template.FuncMap{
	"ago":       ago,
	"count":     count,
	"diff":      readDiff,
	"titleOf":   titleOf,
	"cost":      evidence.Cost,
	"dollars":   dollars,
	"duration":  duration,
	"short":     short,
	"thousands": evidence.Thousands,
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return evidence.Thousands(int64(n)) + " " + noun
}

// dollars keeps the cents of a round amount, so that a column lines up.
func dollars(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return metering.Dollars(amount)
	}
	cents := int64(math.Round(amount * 100))
	return fmt.Sprintf("$%s.%02d", evidence.Thousands(cents/100), cents%100)
}

func duration(seconds float64) string {
	whole := int(math.Round(seconds))
	switch {
	case seconds < 9.95:
		return fmt.Sprintf("%.1fs", seconds)
	case whole < 60:
		return fmt.Sprintf("%ds", whole)
	case whole < 3600:
		return fmt.Sprintf("%dm %02ds", whole/60, whole%60)
	}
	return fmt.Sprintf("%dh %02dm", whole/3600, whole%3600/60)
}

func ago(t time.Time) string {
	const day = 24 * time.Hour
	switch since := time.Since(t); {
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%d min ago", since/time.Minute)
	case since < day:
		return count(int(since/time.Hour), "hour") + " ago"
	case since < 30*day:
		return count(int(since/day), "day") + " ago"
	}
	return "on " + t.UTC().Format("2 Jan 2006")
}

func short(commit string) string { return fmt.Sprintf("%.7s", commit) }

// percent returns a width for an SVG attribute. Bars are SVG because the content security policy allows no inline
// style.
func percent(part, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.1f%%", 100*min(1, part/whole))
}

// mark is how a state looks: a tone of the stylesheet, an icon, and a word or two.
type mark struct{ Tone, Icon, Label string }

// meter is a bar that is filled to Width.
type meter struct{ Tone, Width string }

// link is an entry of a row of links. Without a URL it is only text.
type link struct {
	Text, URL string
	Current   bool
}
