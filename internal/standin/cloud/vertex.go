package cloud

import (
	"crypto/rsa"
	"net/http"
	"regexp"
	"strings"

	"github.com/golang-jwt/jwt/v4"
	"github.com/tidwall/gjson"
)

const googleScope = "https://www.googleapis.com/auth/cloud-platform"

// Vertex is Vertex AI for a project in a location. At /token it gives tokens to the service account with that key.
func (c *Cloud) Vertex(project, location string, account *rsa.PublicKey) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		var claims struct {
			jwt.RegisteredClaims
			Scope string `json:"scope"`
		}
		var token string
		if _, err := jwt.ParseWithClaims(r.FormValue("assertion"), &claims, func(*jwt.Token) (any, error) { return account, nil }); err == nil {
			token = c.issue(claims.Scope)
		}
		if token == "" {
			respond(w, http.StatusBadRequest, "error", "invalid_grant", "error_description", "Invalid JWT Signature.")
			return
		}
		respond(w, http.StatusOK, "access_token", token, "token_type", "Bearer", "expires_in", "3599")
	})
	mux.HandleFunc("POST /{version}/projects/"+project+"/locations/"+location+"/publishers/{publisher}/models/{target}", c.predict)
	return mux
}

// vertexModel matches the names that Vertex AI knows. A date follows an @, and only older models have one.
var vertexModel = regexp.MustCompile(`^(claude-[a-z]+-4-[15]@\d{8}|claude-[a-z]+-(4-[6-9]|[5-9](-\d)?)|gemini-.*)$`)

func (c *Cloud) predict(w http.ResponseWriter, r *http.Request) {
	body := readBody(r)
	model, method, _ := strings.Cut(r.PathValue("target"), ":")
	invalid := func(message string) {
		respond(w, http.StatusBadRequest, "type", "error", "error.type", "invalid_request_error", "error.message", message)
	}
	switch beta := refusedBeta(r.Header.Get("Anthropic-Beta")); {
	case !c.accepts(r, googleScope):
		respond(w, http.StatusUnauthorized, "error.code", "401", "error.status", "UNAUTHENTICATED", "error.message", "Request had invalid authentication credentials.")
	case model == "count-tokens":
		relay(w, c.ask(r, "/v1/messages/count_tokens", "", body))
	case model == c.Closed || !vertexModel.MatchString(model):
		respond(w, http.StatusNotFound, "error.code", "404", "error.status", "NOT_FOUND",
			"error.message", "Publisher Model `"+model+"` was not found or your project does not have access to it.")
	case r.PathValue("publisher") == "google":
		relay(w, c.ask(r, "/v1beta/models/"+r.PathValue("target"), "", body))
	case gjson.GetBytes(body, "model").Exists():
		invalid("model: Extra inputs are not permitted")
	case gjson.GetBytes(body, "anthropic_version").Str != "vertex-2023-10-16":
		invalid("anthropic_version: Field required")
	case beta != "":
		invalid("Unexpected value(s) `" + beta + "` for the `anthropic-beta` header.")
	case (method == "streamRawPredict") != gjson.GetBytes(body, "stream").Bool():
		invalid("stream does not match the method")
	default:
		relay(w, c.ask(r, "/v1/messages", strings.Replace(model, "@", "-", 1), body))
	}
}
