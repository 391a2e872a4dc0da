package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/sjson"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
)

const probeTimeout = 45 * time.Second

// A Probe says which request to try.
type Probe struct {
	API, Model string
	// Chat asks OpenAI's API for a chat completion, and not for a response.
	Chat       bool
	Repository Repository
}

// Try sends the cheapest real request that there is, in the same way as an agent's. It returns nil if the model answered.
// The request streams, because a cloud may allow only one of the two ways.
func (g *Gateway) Try(ctx context.Context, p Probe) *Failure {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	path, body := p.request()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/"+p.API+path, strings.NewReader(body))
	if err != nil {
		return &Failure{Kind: NoModel, Message: fmt.Sprintf("%q is not the name of a model", p.Model)}
	}
	request.Header.Set("Anthropic-Version", "2023-06-01")
	session := g.Session(Policy{Model: true})
	session.Limit(Limit{Repository: p.Repository})
	session.ServeHTTP(discard{}, request)
	switch report := session.Take(); {
	case report.Answered:
		return nil
	case report.Failure != nil:
		return report.Failure
	case ctx.Err() != nil:
		return &Failure{Kind: Unavailable, Message: fmt.Sprintf("there was no answer within %s", probeTimeout)}
	}
	return &Failure{Kind: NoModel, Message: fmt.Sprintf("%q is not the name of a model", p.Model)}
}

func (p Probe) request() (path, body string) {
	const hello = `"stream":true,"messages":[{"role":"user","content":"Say ok."}]`
	switch {
	case p.API == upstream.Gemini:
		return "/v1beta/models/" + p.Model + ":streamGenerateContent?alt=sse",
			`{"contents":[{"role":"user","parts":[{"text":"Say ok."}]}],"generationConfig":{"maxOutputTokens":16}}`
	case p.API == upstream.Anthropic:
		path = "/v1/messages"
		body = `{"max_tokens":16,` + hello + `}`
	case p.Chat:
		path = "/v1/chat/completions"
		body = `{"max_completion_tokens":16,` + hello + `}`
	default:
		path = "/v1/responses"
		body = `{"max_output_tokens":16,"stream":true,"store":false,"input":[{"role":"user","content":"Say ok."}]}`
	}
	body, _ = sjson.Set(body, "model", p.Model) // it is an object
	return path, body
}

// discard is a response that nobody reads.
type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }
