package upstream

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"
)

// copilot is the service behind GitHub Copilot. Without a token of the operator's, each loop's own installation pays.
func copilot(s settings) *Service {
	if s.api == Gemini {
		return nil
	}
	return &Service{Name: "GitHub Copilot", Credential: s.token.describe("the App's token for Copilot"), PerRepository: s.token == nil, renews: true,
		connect: func(_ context.Context, repository Repository) (*connection, error) {
			c := &connection{root: cmp.Or(s.url, "https://api.githubcopilot.com"), translate: func(r *Request) error { return toCopilot(r, s.api) }}
			switch {
			case s.token != nil:
				c.sign = withToken(s.token.open(), authorization)
			case repository.CopilotToken != nil:
				c.sign = withToken(cached(func(ctx context.Context) (string, time.Time, error) {
					token, expires, err := repository.CopilotToken(ctx)
					if err != nil {
						err = &CredentialError{Public: err.Error()} // it is GitHub's answer about this repository
					}
					return token, expires, err
				}), authorization)
			default:
				return nil, &CredentialError{Public: "only the GitHub App can bill Copilot to an organisation: here, pass a token of your own with --model-token"}
			}
			return c, nil
		},
	}
}

// minorVersion matches the end of claude-sonnet-5-5, which Copilot calls claude-sonnet-5.5.
var minorVersion = regexp.MustCompile(`^(claude-[a-z]+-\d+)-(\d)$`)

func toCopilot(r *Request, api string) error {
	name, _ := splitDate(r.Model)
	r.setModel(minorVersion.ReplaceAllString(name, "$1.$2"))
	if api == OpenAI {
		r.Path = strings.TrimPrefix(r.Path, "/v1")
	}
	// Copilot's CLI sends this itself when it holds the token, and no other agent may use this route.
	r.Header.Set("Copilot-Integration-Id", "copilot-developer-cli")
	return nil
}
