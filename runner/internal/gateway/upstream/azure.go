package upstream

import (
	"context"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

const azureKeyName = "AZURE_API_KEY"

// azureScopes holds what a token must be for. Azure OpenAI is older than Foundry, and has a scope of its own.
var azureScopes = map[string]string{Anthropic: "https://ai.azure.com/.default", OpenAI: "https://cognitiveservices.azure.com/.default"}

// azure is a resource of Foundry or of Azure OpenAI, which has each maker's own API under a prefix.
func azure(s settings) *Service {
	if s.api == Gemini || s.url == "" {
		return nil
	}
	token := s.tokenOrVariable(azureKeyName)
	// The portal shows a resource's address with either prefix.
	root := strings.TrimSuffix(strings.TrimSuffix(s.url, "/"+Anthropic), "/"+OpenAI) + "/" + s.api
	return &Service{Name: "Azure", Credential: token.describe("the Azure credentials"), renews: true,
		connect: func(context.Context, Repository) (*connection, error) {
			c := &connection{root: root, translate: toAzure}
			var err error
			switch {
			case s.token != nil:
				c.sign = withToken(token.open(), authorization)
			case token != nil:
				c.sign = withToken(token.open(), keyHeaders[s.api])
			default:
				c.sign, err = withEntraID(s)
			}
			return c, err
		},
	}
}

func withEntraID(s settings) (signer, error) {
	identity, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
		// Discovery asks the public cloud about the authority, which an operator who names another may not reach.
		DisableInstanceDiscovery: s.variable("AZURE_AUTHORITY_HOST") != "",
	})
	if err != nil {
		return nil, err
	}
	return withToken(cached(func(ctx context.Context) (string, time.Time, error) {
		token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{azureScopes[s.api]}})
		return token.Token, token.ExpiresOn, err
	}), authorization), nil
}

// toAzure names a deployment, which by default has its model's name without a date.
func toAzure(r *Request) error {
	if name, _ := splitDate(r.Model); name != r.Model {
		r.setModel(name)
	}
	return nil
}
