package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
)

// The APIs that agents speak.
const (
	Anthropic = "anthropic"
	OpenAI    = "openai"
	Gemini    = "gemini"
)

var apis = []string{Anthropic, OpenAI, Gemini}

// A Provider sells other makers' models. The empty one means the makers themselves, or a company's gateway.
type Provider string

// The providers.
const (
	Bedrock Provider = "bedrock"
	Vertex  Provider = "vertex"
	Azure   Provider = "azure"
	Copilot Provider = "copilot"
)

// providers holds the function that makes a provider's service for an API. That returns nil if there is none.
var providers = map[Provider]func(settings) *Service{"": direct, Bedrock: bedrock, Vertex: vertex, Azure: azure, Copilot: copilot}

// Options are the operator's flags that begin with --model.
type Options struct {
	Provider Provider
	// URLs are each URL or API=URL.
	URLs []string
	// Headers are each NAME=VALUE, and Names each MODEL=NAME.
	Headers, Names []string
	// Token, or the output of KeyCommand, takes the place of any other credential.
	Token, KeyCommand string
}

// settings are the options as they apply to one API.
type settings struct {
	api string
	// url is empty unless the operator has named one.
	url    string
	getenv func(string) string
	// token is nil unless the operator has given one, or a command for one.
	token *tokenOption
}

// A tokenOption is a credential that a flag gives.
type tokenOption struct {
	description string
	// open returns a source that has not cached anything yet.
	open func() oauth2.TokenSource
}

// Routes says which service answers each API.
type Routes struct {
	Provider Provider
	services map[string]*Service
	secrets  []string
}

// New checks the options. It loads no credential and makes no request.
func New(o Options, getenv func(string) string) (*Routes, error) {
	o.Provider = Provider(strings.ToLower(strings.TrimSpace(string(o.Provider))))
	o.Token = strings.TrimSpace(o.Token)
	urls, badURL := parseURLs(o.URLs)
	headers, badHeader := parseHeaders(o.Headers)
	names, badName := parseNames(o.Names)
	if err := errors.Join(badURL, badHeader, badName); err != nil {
		return nil, err
	}
	if err := o.check(len(urls) > 0, len(headers) > 0); err != nil {
		return nil, err
	}
	r := &Routes{Provider: o.Provider, services: map[string]*Service{}, secrets: []string{o.Token}}
	for _, api := range apis {
		s := settings{api: api, url: urls[api], getenv: getenv}
		// What is meant for a company's gateway must not go to the maker of another API.
		named := o.Provider != "" || s.url != ""
		if named {
			s.token = o.tokenOption()
		}
		service := providers[o.Provider](s)
		if service == nil {
			continue
		}
		service.names = names
		if named {
			service.headers = headers
		}
		r.services[api] = service
	}
	for _, name := range []string{keyNames[Anthropic], keyNames[OpenAI], keyNames[Gemini], bedrockKeyName, azureKeyName} {
		r.secrets = append(r.secrets, getenv(name))
	}
	r.secrets = append(r.secrets, slices.DeleteFunc(headerSecrets(headers), isOrdinaryWord)...)
	return r, nil
}

// isOrdinaryWord reports whether a header's value is too short to be a key, like the "anthropic" that names a
// gateway's provider. It is still taken out of the service's errors, but not out of plans and transcripts.
func isOrdinaryWord(value string) bool { return len(value) < 16 }

func (o Options) check(hasURL, hasHeaders bool) error {
	switch {
	case providers[o.Provider] == nil:
		return fmt.Errorf("--model-provider must be bedrock, vertex, azure or copilot, and %q is none", o.Provider)
	case o.Provider == Azure && !hasURL:
		return errors.New("--model-provider azure needs the address of your resource: pass --model-url https://NAME.services.ai.azure.com")
	case o.Token != "" && o.KeyCommand != "":
		return errors.New("pass --model-token or --model-key-command, not both")
	case o.Provider == "" && !hasURL && (hasHeaders || o.Token != "" || o.KeyCommand != ""):
		return errors.New("--model-header, --model-token and --model-key-command hold secrets, so say where they may go: " +
			"pass --model-url, such as anthropic=https://api.anthropic.com, or --model-provider")
	}
	return nil
}

func (o Options) tokenOption() *tokenOption {
	switch {
	case o.KeyCommand != "":
		return &tokenOption{"the key from `--model-key-command`", func() oauth2.TokenSource { return commandTokens(o.KeyCommand) }}
	case o.Token != "":
		return &tokenOption{"the token in `--model-token`", func() oauth2.TokenSource { return fixedToken(o.Token) }}
	}
	return nil
}

// Service returns the one for an API, or nil if the provider does not have that API.
func (r *Routes) Service(api string) *Service { return r.services[api] }

// Secrets returns the credentials that are known before any request.
func (r *Routes) Secrets() []string {
	return slices.DeleteFunc(slices.Clone(r.secrets), func(secret string) bool { return strings.TrimSpace(secret) == "" })
}

// parseURLs returns the address of each API that has one. One for a single API wins over one for all.
func parseURLs(given []string) (map[string]string, error) {
	urls := map[string]string{}
	for _, entry := range given {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		api, address, _ := strings.Cut(entry, "=")
		api = strings.ToLower(api)
		if !slices.Contains(apis, api) {
			api = ""
			address = entry
		}
		cleaned, err := cleanURL(address)
		if err != nil {
			return nil, err
		}
		urls[api] = cleaned
	}
	if shared, ok := urls[""]; ok {
		for _, api := range apis {
			if urls[api] == "" {
				urls[api] = shared
			}
		}
	}
	return urls, nil
}

// cleanURL does not quote the URL in its errors, since that may hold a credential.
func cleanURL(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return "", errors.New("the model URL must look like https://host or http://host:port/prefix, after anthropic=, openai= or gemini= if it is for one API")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("the model URL cannot hold a login, a query or a fragment; put the key in the provider's variable")
	}
	// Services document their address both with and without the version.
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.String(), "/?"), "/v1"), "/v1beta"), nil
}

// ownHeaders describe the request itself, which the service must read as the gateway has checked it.
var ownHeaders = []string{"Host", "Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Accept-Encoding"}

// parseHeaders quotes no value in its errors, nor an entry that may be one.
func parseHeaders(given []string) (http.Header, error) {
	headers := http.Header{}
	for i, entry := range given {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		// People also write a header as curl takes it. Neither sign can be part of a name.
		at := strings.IndexAny(entry, "=:")
		name := http.CanonicalHeaderKey(strings.TrimSpace(entry[:max(at, 0)]))
		value := strings.TrimSpace(entry[at+1:])
		switch {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("--model-header number %d is not written NAME=VALUE", i+1)
		case value == "":
			return nil, fmt.Errorf("--model-header number %d has no value", i+1)
		case slices.Contains(ownHeaders, name):
			return nil, fmt.Errorf("--model-header cannot set %s", name)
		}
		if err := checkNoSubscription(value); err != nil {
			return nil, err
		}
		headers.Add(name, value)
	}
	return headers, nil
}

func parseNames(given []string) (map[string]string, error) {
	names := map[string]string{}
	for _, entry := range given {
		model, name, _ := strings.Cut(entry, "=")
		model = strings.ToLower(strings.TrimSpace(model))
		name = strings.TrimSpace(name)
		if model == "" || name == "" {
			return nil, fmt.Errorf("--model-name must be written MODEL=NAME, and %q is not", entry)
		}
		names[model] = name
	}
	return names, nil
}

func (s settings) variable(name string) string { return strings.TrimSpace(s.getenv(name)) }

// tokenOrVariable returns the operator's token, or else a cloud's API key in that variable, or nil.
func (s settings) tokenOrVariable(name string) *tokenOption {
	if s.token != nil || s.variable(name) == "" {
		return s.token
	}
	return &tokenOption{"the key in `" + name + "`", func() oauth2.TokenSource { return fixedToken(s.variable(name)) }}
}

// describe names the token, or returns otherwise if there is none.
func (t *tokenOption) describe(otherwise string) string {
	if t == nil {
		return otherwise
	}
	return t.description
}
