package cloud

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// TeamHeader must hold ClientSecret in each request to Gateway.
const TeamHeader = "X-Team-Key"

// Gateway is a company's own. GET /key gives a key that expires.
func (c *Cloud) Gateway() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /key", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, c.issue("")) })
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		if !c.accepts(r, "") || r.Header.Get(TeamHeader) != ClientSecret {
			// Gateways repeat what they were given.
			respond(w, http.StatusUnauthorized, "error.type", "auth_error", "error.message", "Authentication Error: received "+bearer(r)+" for "+r.Header.Get(TeamHeader))
			return
		}
		relay(w, c.ask(r, r.URL.Path, "", readBody(r)))
	})
	return mux
}

// copilotModel matches Copilot's names, which have a dot in a version.
var copilotModel = regexp.MustCompile(`^(claude-[a-z]+|gpt)-\d+(\.\d)?(-[a-z]+)?$`)

// Copilot is GitHub Copilot's API. It takes the tokens for which mayUse says so, which GitHub has issued.
func (c *Cloud) Copilot(mayUse func(token string) bool) http.Handler {
	mux := http.NewServeMux()
	for _, path := range []string{"/v1/messages", "/responses", "/chat/completions"} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			body := readBody(r)
			switch model := gjson.GetBytes(body, "model").Str; {
			case !mayUse(bearer(r)):
				http.Error(w, "unauthorized: token expired", http.StatusUnauthorized)
			case r.Header.Get("Copilot-Integration-Id") == "":
				http.Error(w, "bad request: missing required Copilot-Integration-Id header", http.StatusBadRequest)
			case model == c.Closed || !copilotModel.MatchString(model):
				respond(w, http.StatusBadRequest, "error.code", "model_not_supported", "error.message", "The requested model is not supported.")
			default:
				relay(w, c.ask(r, "/v1"+strings.TrimPrefix(path, "/v1"), "", body))
			}
		})
	}
	return mux
}
