package agent

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/ralphbot/ralphbot/runner/internal/gateway"
)

// The gateway's names for the model APIs.
const (
	anthropic = "anthropic"
	openAI    = "openai"
	google    = "gemini"
)

// placeholderKey is for settings that want a key. The gateway replaces it.
const placeholderKey = "added-by-the-gateway"

// defaultModels are for CLIs that have no usable default model when given an API key. The Gemini
// model is one that free keys can use too.
var defaultModels = map[string]string{anthropic: "claude-sonnet-5-5", openAI: "gpt-5.4", google: "gemini-3.8-flash"}

var modelFamilies = map[string]*regexp.Regexp{
	anthropic: regexp.MustCompile(`(?i)^claude`),
	openAI:    regexp.MustCompile(`(?i)^(gpt|codex|o\d)`),
	google:    regexp.MustCompile(`(?i)^gemini`),
}

// splitModel returns the provider that a model's name points to, if any, and
// the name without a provider's prefix such as "openai/".
func splitModel(model string) (provider, name string) {
	if prefix, rest, found := strings.Cut(model, "/"); found {
		prefix = strings.ToLower(prefix)
		switch prefix {
		case anthropic, openAI, google:
			return prefix, rest
		case "google":
			return google, rest
		}
	}
	for provider, family := range modelFamilies {
		if family.MatchString(model) {
			return provider, model
		}
	}
	return "", model
}

// usesChat reports whether the job's model is another maker's, behind OpenAI's
// API. Such services offer Chat Completions, and seldom Responses.
func usesChat(j job) bool {
	_, name := splitModel(j.Model)
	return j.provider == openAI && name != "" && !modelFamilies[openAI].MatchString(name)
}

// alias matches the short names that Claude Code and Gemini turn into a model's.
var alias = regexp.MustCompile(`^(default|best|fable|opus(plan)?|sonnet|haiku|auto|pro|flash(-lite)?)$`)

// aliasModels holds a model of each alias that is not the CLI's default.
var aliasModels = map[string]string{
	"fable": "claude-fable-5-2", "sonnet": "claude-sonnet-5-6", "haiku": "claude-haiku-5-5", "flash": "gemini-3.8-flash", "flash-lite": "gemini-3.5-flash-lite",
}

// Probe returns a request that needs the same access as the agent does with that model, which may be empty.
func (a Agent) Probe(model string) gateway.Probe {
	_, name := splitModel(strings.TrimSuffix(model, "[1m]"))
	if alias.MatchString(name) {
		name = aliasModels[name]
	}
	chat := a.Name == codeBuddy.Name || len(a.providers) > 0 && usesChat(job{Request: Request{Model: name}, provider: a.Provider})
	return gateway.Probe{API: a.Provider, Model: cmp.Or(name, a.defaultModel, defaultModels[a.Provider]), Chat: chat}
}
