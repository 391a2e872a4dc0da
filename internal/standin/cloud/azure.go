package cloud

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Azure is a Foundry resource with those deployments, by their names, and the Entra ID of its tenant. That needs TLS.
func (c *Cloud) Azure(deployments map[string]string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		tenant := "https://" + r.Host + "/" + r.PathValue("tenant")
		respond(w, http.StatusOK, "issuer", tenant+"/v2.0", "token_endpoint", tenant+"/oauth2/v2.0/token", "authorization_endpoint", tenant+"/oauth2/v2.0/authorize")
	})
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		scopes := strings.Fields(r.FormValue("scope"))
		resource := slices.IndexFunc(scopes, func(scope string) bool { return strings.HasSuffix(scope, "/.default") })
		var token string
		if resource >= 0 && (r.FormValue("client_secret") == ClientSecret || r.FormValue("client_assertion") == ClientSecret) {
			token = c.issue(scopes[resource])
		}
		if token == "" {
			respond(w, http.StatusUnauthorized, "error", "invalid_client", "error_description", "AADSTS7000215: Invalid client secret provided.")
			return
		}
		respond(w, http.StatusOK, "access_token", token, "token_type", "Bearer", "expires_in", "3599")
	})
	for prefix, scope := range map[string]string{"/anthropic": "https://ai.azure.com/.default", "/openai": "https://cognitiveservices.azure.com/.default"} {
		mux.HandleFunc("POST "+prefix+"/v1/", func(w http.ResponseWriter, r *http.Request) {
			body := readBody(r)
			switch model := deployments[gjson.GetBytes(body, "model").Str]; {
			case !c.accepts(r, scope):
				respond(w, http.StatusUnauthorized, "statusCode", "401", "message", "Unauthorized. Access token is missing, invalid, audience is incorrect, or have expired.")
			case model == "":
				respond(w, http.StatusNotFound, "error.code", "DeploymentNotFound", "error.message", "The API deployment for this resource does not exist.")
			default:
				relay(w, c.ask(r, strings.TrimPrefix(r.URL.Path, prefix), model, body))
			}
		})
	}
	return mux
}
