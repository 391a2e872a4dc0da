package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

func vertex(s settings) *Service {
	if s.api == OpenAI {
		return nil
	}
	return &Service{Name: "Vertex AI", Credential: s.token.describe("the Google Cloud credentials"), renews: true,
		connect: func(context.Context, Repository) (*connection, error) {
			credentials, err := googleCredentials(s)
			if err != nil {
				return nil, err
			}
			quotaProject := gjson.GetBytes(credentials.JSON, "quota_project_id").Str
			project := cmp.Or(s.variable("GOOGLE_CLOUD_PROJECT"), credentials.ProjectID, quotaProject)
			if project == "" {
				return nil, &CredentialError{Public: "Vertex AI needs a project: set GOOGLE_CLOUD_PROJECT where ralphbot runs"}
			}
			location := cmp.Or(s.variable("GOOGLE_CLOUD_LOCATION"), "global")
			publishers := fmt.Sprintf("/projects/%s/locations/%s/publishers", url.PathEscape(project), url.PathEscape(location))
			return &connection{
				root: cmp.Or(s.url, vertexURL(location)), sign: withToken(credentials.TokenSource, authorization),
				translate: func(r *Request) error {
					if location != "global" {
						r.priceFactor = regionalFactor
					}
					if quotaProject != "" {
						r.Header.Set("X-Goog-User-Project", quotaProject)
					}
					toVertex(r, publishers)
					return nil
				},
			}, nil
		},
	}
}

// googleCredentials finds the Application Default Credentials, unless the operator has given a token.
func googleCredentials(s settings) (*google.Credentials, error) {
	if s.token != nil {
		return &google.Credentials{TokenSource: s.token.open()}, nil
	}
	// The token source keeps this context for every renewal, so it must not end.
	lasting := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: credentialTimeout})
	return google.FindDefaultCredentials(lasting, "https://www.googleapis.com/auth/cloud-platform")
}

func vertexURL(location string) string {
	switch location {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com"
	}
	return "https://" + location + "-aiplatform.googleapis.com"
}

func toVertex(r *Request, publishers string) {
	if match := geminiPath.FindStringSubmatch(r.Path); match != nil {
		r.Path = "/v1beta1" + publishers + "/google/models/" + url.PathEscape(r.Model) + match[1]
		return
	}
	if name, date := splitDate(r.Model); date != "" {
		r.setModel(name + "@" + date)
	}
	method := "count-tokens:rawPredict"
	if r.Path != countTokensPath {
		method = url.PathEscape(r.Model) + ":rawPredict"
		if gjson.GetBytes(r.Body, "stream").Bool() {
			method = url.PathEscape(r.Model) + ":streamRawPredict"
		}
		r.remove("model")
	}
	r.Path = "/v1" + publishers + "/anthropic/models/" + method
	r.Query = nil
	r.set("anthropic_version", "vertex-2023-10-16")
	if betas := r.takeBetas("claude-code-20250219", "web-search-2025-03-05"); len(betas) > 0 {
		r.Header.Set("Anthropic-Beta", strings.Join(betas, ","))
	}
}
