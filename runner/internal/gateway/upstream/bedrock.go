package upstream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// bedrockKeyName is AWS's own variable for an API key of Bedrock.
const bedrockKeyName = "AWS_BEARER_TOKEN_BEDROCK"

func bedrock(s settings) *Service {
	if s.api == Gemini {
		return nil
	}
	token := s.tokenOrVariable(bedrockKeyName)
	return &Service{Name: "Amazon Bedrock", Credential: token.describe("the AWS credentials"), renews: true,
		connect: func(ctx context.Context, _ Repository) (*connection, error) {
			config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.Nop{}),
				awsconfig.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly }))
			if err != nil {
				return nil, err
			}
			if config.Region == "" {
				return nil, &CredentialError{Public: "Amazon Bedrock needs a region: set AWS_REGION where ralphbot runs"}
			}
			c := &connection{
				root: cmp.Or(s.url, "https://bedrock-runtime."+config.Region+".amazonaws.com"), sign: withSignature(config), read: readEventStream,
				translate: func(r *Request) error { return toBedrock(r, s.api, config.Region) },
			}
			if token != nil {
				c.sign = withToken(token.open(), authorization)
			}
			return c, nil
		},
	}
}

func withSignature(config aws.Config) signer {
	v4Signer := v4.NewSigner()
	return func(r *http.Request, body []byte) ([]string, error) {
		ctx, cancel := context.WithTimeout(r.Context(), credentialTimeout)
		defer cancel()
		keys, err := config.Credentials.Retrieve(ctx)
		if err != nil {
			return nil, err
		}
		hash := sha256.Sum256(body)
		secrets := []string{keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken}
		return secrets, v4Signer.SignHTTP(ctx, keys, r, hex.EncodeToString(hash[:]), "bedrock", config.Region, time.Now())
	}
}

// toBedrock uses InvokeModel for Claude. OpenAI's models have their own API there, under a prefix.
func toBedrock(r *Request, api, region string) error {
	model := bedrockModel(r.Model, region)
	if !strings.Contains(model, "global.") {
		r.priceFactor = regionalFactor
	}
	if api == OpenAI {
		r.setModel(model)
		r.Path = "/openai" + r.Path
		return nil
	}
	if r.Path == countTokensPath {
		return ErrNotServed // its counting has another format, and does not take inference profiles
	}
	r.Path = "/model/" + url.PathEscape(model) + "/invoke"
	if gjson.GetBytes(r.Body, "stream").Bool() {
		r.Path += "-with-response-stream"
	}
	r.Query = nil
	r.remove("model")
	r.remove("stream")
	r.set("anthropic_version", "bedrock-2023-05-31")
	r.Header.Set("Accept", "application/json")
	betas := r.takeBetas("fine-grained-tool-streaming-2025-05-14", "mid-conversation-tool-changes-2026-07-01")
	if len(betas) == 0 {
		return nil
	}
	var err error
	r.Body, err = sjson.SetBytes(r.Body, "anthropic_beta", betas)
	return err
}

// geography matches the regions that have inference profiles of their own.
var geography = regexp.MustCompile(`^(us-gov|us|eu)-`)

// bedrockModel returns the inference profile of a model that has its maker's name. That keeps requests within the
// region's geography where it can. Any other name is taken to be Bedrock's already.
func bedrockModel(model, region string) string {
	scope := "global"
	if match := geography.FindStringSubmatch(region); match != nil {
		scope = match[1]
	}
	switch name, date := splitDate(model); {
	case strings.HasPrefix(model, "gpt-"):
		return scope + ".openai." + model
	case !strings.HasPrefix(model, "claude-"):
		return model
	case date != "":
		return scope + ".anthropic." + name + "-" + date + "-v1:0"
	case model == "claude-opus-4-6":
		return scope + ".anthropic." + model + "-v1"
	}
	return scope + ".anthropic." + model
}
