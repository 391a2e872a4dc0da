package model

import (
	"net/http"
	"regexp"
)

// An Account holds the restrictions that a provider puts on a key. The zero Account is a paid one
// with none.
type Account struct {
	// Workspace, if set, must be named in each request to Anthropic.
	Workspace string
	// FreeTier has no quota for Gemini's pro models.
	FreeTier bool
	// Refusal, if set, is the message of a 400 that every request gets.
	Refusal string
}

var (
	retired = regexp.MustCompile(`^(claude-(sonnet-4(-5)?|opus-4)|gpt-5(-mini|-nano|-pro)?|o3(-pro)?)(-20[\d-]+)?$`)
	// withoutTools matches the models that make pictures or speech.
	withoutTools = regexp.MustCompile(`^gemini-.*-(image|tts)`)
	paidOnly     = regexp.MustCompile(`^gemini-.*-pro`)
)

// checkKey returns the error that every request with this key gets. It returns a Turn with no
// Status if the key is accepted.
func (a Account) checkKey(h http.Header) Turn {
	named := h.Get("Anthropic-Workspace-Id")
	switch {
	case a.Refusal != "":
		return Turn{Status: http.StatusBadRequest, Message: a.Refusal}
	case a.Workspace == "" || h.Get("X-Api-Key") == "" || named == a.Workspace:
		return Turn{}
	case named == "":
		return Turn{Status: http.StatusBadRequest, Message: "anthropic-workspace-id is required when authenticating with an identity-linked API key"}
	}
	return Turn{Status: http.StatusNotFound, Message: "Workspace `" + named + "` not found."}
}

// checkModel returns the error that a request gets for its model, or a Turn with no Status.
func (a Account) checkModel(r Request) Turn {
	switch {
	case retired.MatchString(r.Model):
		return Turn{Status: http.StatusNotFound, Message: "model: " + r.Model}
	case withoutTools.MatchString(r.Model) && r.Tools != "":
		return Turn{Status: http.StatusBadRequest, Message: "Function calling is not enabled for this model"}
	case a.FreeTier && paidOnly.MatchString(r.Model):
		return Turn{Status: http.StatusTooManyRequests, Message: "You exceeded your current quota.\n" +
			"* Quota exceeded for metric: generativelanguage.googleapis.com/generate_content_free_tier_requests, limit: 0, model: " + r.Model +
			"\nPlease retry in 25.4s."}
	}
	return Turn{}
}
