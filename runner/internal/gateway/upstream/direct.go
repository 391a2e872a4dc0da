package upstream

import (
	"cmp"
	"context"
	"net/http"
	"strings"
)

// WorkspaceName is the variable that names the workspace of an Anthropic key which is not tied to one.
const WorkspaceName = "ANTHROPIC_WORKSPACE_ID"

var (
	keyNames   = map[string]string{Anthropic: "ANTHROPIC_API_KEY", OpenAI: "OPENAI_API_KEY", Gemini: "GEMINI_API_KEY"}
	keyHeaders = map[string]string{Anthropic: "X-Api-Key", OpenAI: authorization, Gemini: "X-Goog-Api-Key"}
	makerURLs  = map[string]string{
		Anthropic: "https://api.anthropic.com", OpenAI: "https://api.openai.com", Gemini: "https://generativelanguage.googleapis.com",
	}
)

// KeyName returns the variable in which an API's key is usually kept.
func KeyName(api string) string { return keyNames[api] }

// direct is the API's maker, or a service at --model-url that speaks the same API.
func direct(s settings) *Service {
	root := cmp.Or(s.url, makerURLs[s.api])
	service := &Service{Name: strings.TrimPrefix(makerURLs[s.api], "https://")}
	if root != makerURLs[s.api] {
		service.Name = "the service at `--model-url`"
	}
	if s.token == nil {
		service.KeyName = keyNames[s.api]
		service.Credential = "the key in `" + service.KeyName + "`"
		service.NeedsKey = s.url == ""
		service.connect = func(context.Context, Repository) (*connection, error) {
			return &connection{root: root, sign: withVariable(s)}, nil
		}
		return service
	}
	// Gateways differ in which of the two they read. A maker would take the second for another kind of credential.
	headers := []string{keyHeaders[s.api]}
	if root != makerURLs[s.api] {
		headers = append(headers, authorization)
	}
	service.Credential = s.token.description
	service.renews = true
	service.connect = func(context.Context, Repository) (*connection, error) {
		return &connection{root: root, sign: withToken(s.token.open(), headers...)}, nil
	}
	return service
}

// withVariable signs with the key in the API's usual variable, if that is set.
func withVariable(s settings) signer {
	return func(r *http.Request, _ []byte) ([]string, error) {
		if workspace := strings.TrimSpace(s.getenv(WorkspaceName)); workspace != "" && s.api == Anthropic {
			if err := checkHeaderValue(WorkspaceName, workspace); err != nil {
				return nil, err
			}
			r.Header.Set("Anthropic-Workspace-Id", workspace)
		}
		key := strings.TrimSpace(s.getenv(keyNames[s.api]))
		if key == "" {
			return nil, nil
		}
		return []string{key}, setKey(r.Header, keyNames[s.api], key, keyHeaders[s.api])
	}
}
