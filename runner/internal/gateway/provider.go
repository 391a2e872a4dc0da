package gateway

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/meter"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
)

// A provider is one model API.
type provider struct {
	name      string
	urlName   string // the variable in which CLIs look for the address
	urlSuffix string // what they expect it to end in
	routes    []route
	// Only the listed query parameters and headers cross the gateway. A header
	// name that ends in "-" is a prefix.
	query           []string
	requestHeaders  []string
	responseHeaders []string
}

// A route is a path that accepts POST.
type route struct {
	// path matches the whole path. Its group, if it has one, is the model.
	path *regexp.Regexp
	wire meter.Wire
	// generates is false for requests that only count tokens. They are free, and their failures are
	// ignored, because compatible services often do not implement them.
	generates bool
}

func generating(path string, wire meter.Wire) route {
	return route{path: regexp.MustCompile("^" + path + "$"), wire: wire, generates: true}
}

func counting(path string, wire meter.Wire) route {
	return route{path: regexp.MustCompile("^" + path + "$"), wire: wire}
}

const geminiModel = `/v1(?:beta)?/models/(\w[\w.-]{0,99})`

// queryValues are the only values that a query parameter may have. Gemini has other output formats,
// which cannot be metered.
var queryValues = []string{"true", "sse", "json"}

var providers = []provider{{
	name:    upstream.Anthropic,
	urlName: "ANTHROPIC_BASE_URL",
	routes:  []route{generating("/v1/messages", meter.Messages), counting("/v1/messages/count_tokens", meter.Messages)},
	query:   []string{"beta"},
	requestHeaders: []string{
		"Accept", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "X-App", "X-Stainless-", "X-Initiator", "X-Interaction-Type",
	},
	responseHeaders: []string{
		"Content-Type", "Request-Id", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "Anthropic-Ratelimit-",
	},
}, {
	name:      upstream.OpenAI,
	urlName:   "OPENAI_BASE_URL",
	urlSuffix: "/v1",
	routes: []route{
		generating("/v1/responses", meter.Responses), generating("/v1/responses/compact", meter.Responses),
		generating("/v1/chat/completions", meter.Chat), counting("/v1/responses/input_tokens", meter.Responses),
	},
	requestHeaders: []string{
		"Accept", "User-Agent", "Openai-Beta", "Originator", "Session-Id", "Session_id", "X-Codex-", "X-Openai-", "X-Stainless-",
		"X-Initiator", "X-Interaction-Type",
	},
	responseHeaders: []string{
		"Content-Type", "X-Request-Id", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "X-Ratelimit-", "X-Codex-",
	},
}, {
	name:    upstream.Gemini,
	urlName: "GOOGLE_GEMINI_BASE_URL",
	routes: []route{
		generating(geminiModel+":(?:generateContent|streamGenerateContent)", meter.Gemini), counting(geminiModel+":countTokens", meter.Gemini),
	},
	query:           []string{"alt"},
	requestHeaders:  []string{"Accept", "User-Agent", "X-Goog-Api-Client"},
	responseHeaders: []string{"Content-Type", "Retry-After"},
}}

// A target is where a request for a model goes.
type target struct {
	provider provider
	route    route
	path     string
	model    string // if the path names it
}

// findTarget returns the route for a request. It matches the path without decoding or cleaning it,
// so that an encoded form of another path cannot match.
func findTarget(r *http.Request) (target, bool) {
	for _, p := range providers {
		path, ok := strings.CutPrefix(r.URL.EscapedPath(), "/"+p.name)
		if !ok || r.Method != http.MethodPost {
			continue
		}
		for _, rt := range p.routes {
			if match := rt.path.FindStringSubmatch(path); match != nil {
				return target{provider: p, route: rt, path: path, model: strings.Join(match[1:], "")}, true
			}
		}
	}
	return target{}, false
}
