package meter

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

//go:embed prices.yml
var builtIn []byte

// Prices turns tokens into dollars.
type Prices struct {
	byName  table
	builtIn map[Wire][]price
}

// A table holds a price for each model, by its name in lower case.
type table map[string]price

// A price is in US dollars for a million tokens.
type price struct {
	Input      *float64 `yaml:"input"`
	Output     *float64 `yaml:"output"`
	CacheRead  *float64 `yaml:"cache_read"`
	CacheWrite *float64 `yaml:"cache_write"`
	// Long multiplies the prices of a whole request whose prompt is above a size.
	Long *struct {
		Above  int64   `yaml:"above"`
		Input  float64 `yaml:"input"`
		Output float64 `yaml:"output"`
	} `yaml:"long"`
	// given means that it is from the operator's file, and so is what the operator really pays.
	given bool
}

// LoadPrices returns the built-in prices. If file is not empty, its entries are added, and replace
// built-in ones of the same name.
func LoadPrices(file string) (Prices, error) {
	prices := Prices{byName: table{}, builtIn: map[Wire][]price{}}
	if err := prices.byName.add(builtIn, false); err != nil {
		return Prices{}, fmt.Errorf("reading the built-in prices: %w", err)
	}
	for wire, prefix := range families {
		prices.builtIn[wire] = prices.byName.family(prefix)
	}
	if file == "" {
		return prices, nil
	}
	data, err := os.ReadFile(file)
	if err == nil {
		err = prices.byName.add(data, true)
	}
	if err != nil {
		return Prices{}, fmt.Errorf("reading the prices in %s: %w", file, err)
	}
	return prices, nil
}

func (t table) add(data []byte, given bool) error {
	var entries table
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&entries); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	seen := map[string]bool{}
	for model, entry := range entries {
		if err := entry.check(); err != nil {
			return fmt.Errorf("%s: %w", model, err)
		}
		model = strings.ToLower(strings.TrimSpace(model))
		if seen[model] {
			return fmt.Errorf("%s is there twice", model)
		}
		entry.given = given
		t[model] = entry
		seen[model] = true
	}
	return nil
}

func (p price) check() error {
	if p.Input == nil || p.Output == nil {
		return errors.New("needs input and output, in dollars for a million tokens")
	}
	usable := func(n float64) bool { return n >= 0 && !math.IsInf(n, 0) }
	for _, rate := range []*float64{p.Input, p.Output, p.CacheRead, p.CacheWrite} {
		if rate != nil && !usable(*rate) {
			return fmt.Errorf("%v is not a price", *rate)
		}
	}
	if l := p.Long; l != nil && (l.Above <= 0 || !usable(l.Input-1) || !usable(l.Output-1)) {
		return errors.New("long needs above, in tokens, and input and output, as factors of 1 or more")
	}
	return nil
}

// versionSuffix matches a date or "latest" at the end of a model's name, which does not affect its price.
// No other suffix may be ignored: gpt-5-pro costs twelve times as much as gpt-5.
var versionSuffix = regexp.MustCompile(`[-@](20\d{6}|20\d\d-\d\d-\d\d|latest)$`)

// bedrockName matches Bedrock's name for a model. The group is the maker's.
var bedrockName = regexp.MustCompile(`^(?:[a-z-]+\.)?(?:anthropic|openai)\.(.+?)(?:-v\d+(?::\d+)?)?$`)

// Cost returns the tokens' price in dollars, if the model has one. A built-in price is multiplied by factor.
func (p Prices) Cost(model string, t Tokens, factor float64) (usd float64, priced bool) {
	model = strings.ToLower(model)
	bare := bedrockName.ReplaceAllString(model[strings.LastIndex(model, "/")+1:], "$1") // routers put the maker first
	dashed := strings.ReplaceAll(bare, ".", "-")                                        // OpenRouter writes claude-opus-4.8 for claude-opus-4-8
	for _, spelling := range []string{model, bare, dashed} {
		for _, name := range []string{spelling, versionSuffix.ReplaceAllString(spelling, "")} {
			if entry, ok := p.byName[name]; ok && entry.given {
				return entry.cost(t), true
			} else if ok {
				return entry.cost(t) * factor, true
			}
		}
	}
	return 0, false
}

func (p price) cost(t Tokens) float64 {
	write := *cmp.Or(p.CacheWrite, p.Input)
	in := float64(t.Input)**p.Input + float64(t.CacheRead)**cmp.Or(p.CacheRead, p.Input) +
		float64(t.CacheWrite)*write + float64(t.CacheWriteHour)*max(write, 2**p.Input)
	out := float64(t.Output) * *p.Output
	if p.Long != nil && t.Prompt() > p.Long.Above {
		in = in * p.Long.Input
		out = out * p.Long.Output
	}
	return (in + out) / 1e6
}
