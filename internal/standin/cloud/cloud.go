// Package cloud holds stand-ins for the services through which an organisation reaches models: a
// company's gateway, Amazon Bedrock, Vertex AI, Azure and GitHub Copilot.
//
// Each checks the credential and the request as that service does, refuses in that service's words, and passes
// what is left to a server of package model. A [Cloud] also issues the short-lived credentials, so that a client
// needs no other server. The formats follow the services' documentation and SDKs, and were never compared with a real one.
package cloud

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// ClientSecret is the long-lived secret that a client trades for a token.
const ClientSecret = "client-secret-that-stays-outside"

// A Cloud is an account with any of the services.
type Cloud struct {
	// Models answers in the makers' own APIs.
	Models http.Handler
	// Closed is a model, by its maker's name, that the account has no access to.
	Closed string

	mu       sync.Mutex
	tokens   map[string]*grant
	disabled bool
}

// A grant is what a token was issued for.
type grant struct {
	// scope is Azure's scope, or the secret key that goes with a session token of AWS.
	scope   string
	expired bool
}

// issue returns a new token, or "" while the identity is disabled.
func (c *Cloud) issue(scope string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.disabled {
		return ""
	}
	if c.tokens == nil {
		c.tokens = map[string]*grant{}
	}
	token := "token-" + rand.Text()
	c.tokens[token] = &grant{scope: scope}
	return token
}

func (c *Cloud) lookUp(token string) (g grant, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.tokens[token]; held != nil {
		return *held, true
	}
	return grant{}, false
}

// accepts reports whether a request has a bearer token for that scope which has not expired.
func (c *Cloud) accepts(r *http.Request, scope string) bool {
	g, known := c.lookUp(bearer(r))
	return known && !g.expired && g.scope == scope
}

// Expire ends every token that was issued so far, before the time that its holder was told.
func (c *Cloud) Expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.tokens {
		g.expired = true
	}
}

// Disable stops the issuing of tokens, or lets it go on again.
func (c *Cloud) Disable(disabled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disabled = disabled
}

// Secrets returns every credential that it has issued.
func (c *Cloud) Secrets() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var secrets []string
	for token, g := range c.tokens {
		secrets = append(secrets, token)
		if strings.HasPrefix(g.scope, secretKeyPrefix) {
			secrets = append(secrets, g.scope)
		}
	}
	return secrets
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func readBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // a part of it is not JSON, and is refused for that
	return body
}

// ask has the model answer a request of its maker's API. A model that is not empty is put into the body.
func (c *Cloud) ask(r *http.Request, path, model string, body []byte) *httptest.ResponseRecorder {
	if model != "" {
		body, _ = sjson.SetBytes(body, "model", model)
	}
	answer := httptest.NewRecorder()
	c.Models.ServeHTTP(answer, httptest.NewRequestWithContext(r.Context(), http.MethodPost, path, bytes.NewReader(body)))
	return answer
}

func relay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // fails only if the client hung up
}

// respond writes a JSON object, given as paths and their texts in turn.
func respond(w http.ResponseWriter, status int, members ...string) {
	body := "{}"
	for i := 0; i+1 < len(members); i += 2 {
		if gjson.Parse(members[i+1]).Type == gjson.Number && gjson.Valid(members[i+1]) {
			body, _ = sjson.SetRaw(body, members[i], members[i+1])
		} else {
			body, _ = sjson.Set(body, members[i], members[i+1])
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// firstPartyBetas are some that agents send to Anthropic, and that Bedrock and Vertex AI refuse.
var firstPartyBetas = []string{"advanced-tool-use-2025-11-20", "structured-outputs-2025-11-13", "prompt-caching-scope-2026-01-05"}

// refusedBeta returns one of firstPartyBetas that the text names, or "".
func refusedBeta(betas string) string {
	for _, beta := range firstPartyBetas {
		if strings.Contains(betas, beta) {
			return beta
		}
	}
	return ""
}
