package upstream

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/sjson"
)

const countTokensPath = "/v1/messages/count_tokens"

// geminiPath matches the paths that name a model. The group is the method.
var geminiPath = regexp.MustCompile(`^/v1(?:beta)?/models/[^:]+(:\w+)$`)

// setModel changes the model wherever the request names it.
func (r *Request) setModel(name string) {
	r.Model = name
	if match := geminiPath.FindStringSubmatch(r.Path); match != nil {
		r.Path = "/v1beta/models/" + url.PathEscape(name) + match[1]
		return
	}
	r.set("model", name)
}

// The gateway has checked that the body is a JSON object, so changing a member cannot fail.

func (r *Request) set(member, value string) { r.Body, _ = sjson.SetBytes(r.Body, member, value) }
func (r *Request) remove(member string)     { r.Body, _ = sjson.DeleteBytes(r.Body, member) }

// datedModel matches the name of a Claude model with its date.
var datedModel = regexp.MustCompile(`^(claude-.+)-(20\d{6})$`)

// modelDates holds the models that the clouds know only with their date. Later models have none.
var modelDates = map[string]string{
	"claude-haiku-4-5": "20251001", "claude-sonnet-4-5": "20250929", "claude-opus-4-5": "20251101", "claude-opus-4-1": "20250805",
}

// splitDate returns a Claude model's name, and its date if it has one.
func splitDate(model string) (name, date string) {
	if match := datedModel.FindStringSubmatch(model); match != nil {
		return match[1], match[2]
	}
	return model, modelDates[model]
}

// cloudBetas are those of Anthropic's beta features that Bedrock and Vertex AI have. They refuse a request that names another.
var cloudBetas = []string{
	"compact-2026-01-12", "context-1m-2025-08-07", "context-management-2025-06-27", "effort-2025-11-24", "interleaved-thinking-2025-05-14",
	"per-turn-control-2026-07-01", "thinking-binding-controls-2026-08-01", "thinking-display-updates-2026-08-18",
	"thinking-token-count-2026-05-13", "tool-search-tool-2025-10-19",
}

// takeBetas removes the header that names beta features, and returns those that a cloud has, which may have more than cloudBetas.
func (r *Request) takeBetas(more ...string) []string {
	var betas []string
	for beta := range strings.SplitSeq(strings.Join(r.Header.Values("Anthropic-Beta"), ","), ",") {
		beta = strings.TrimSpace(beta)
		if beta == "advanced-tool-use-2025-11-20" {
			beta = "tool-search-tool-2025-10-19" // the clouds' name for the part of it that agents use
		}
		if slices.Contains(cloudBetas, beta) || slices.Contains(more, beta) {
			betas = append(betas, beta)
		}
	}
	r.Header.Del("Anthropic-Beta")
	return betas
}
