package cloud

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"time"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

const secretKeyPrefix = "secret-key-"

// Bedrock is bedrock-runtime in a region. At its root it is also STS, which trades ClientSecret as a web identity for keys.
func (c *Cloud) Bedrock(region string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", c.assumeRole)
	signed := func(serve func(http.ResponseWriter, *http.Request, []byte)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body := readBody(r)
			if kind, message := c.checkSignature(r, body, region); kind != "" {
				awsError(w, http.StatusForbidden, kind, message)
				return
			}
			serve(w, r, body)
		}
	}
	mux.HandleFunc("POST /model/{id}/{action}", signed(c.invoke))
	mux.HandleFunc("POST /openai/v1/", signed(func(w http.ResponseWriter, r *http.Request, body []byte) {
		if model, ok := c.bedrockModel(w, gjson.GetBytes(body, "model").Str); ok {
			relay(w, c.ask(r, strings.TrimPrefix(r.URL.Path, "/openai"), model, body))
		}
	}))
	return mux
}

func (c *Cloud) assumeRole(w http.ResponseWriter, r *http.Request) {
	secretKey := secretKeyPrefix + rand.Text()
	var session string
	if r.FormValue("Action") == "AssumeRoleWithWebIdentity" && r.FormValue("WebIdentityToken") == ClientSecret {
		session = c.issue(secretKey)
	}
	w.Header().Set("Content-Type", "text/xml")
	if session == "" {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not authorized to perform sts:AssumeRoleWithWebIdentity</Message></Error></ErrorResponse>`)
		return
	}
	fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ASIASTANDIN</AccessKeyId>`+
		`<SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>`+
		`</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, secretKey, session, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}

func awsError(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("X-Amzn-Errortype", kind)
	respond(w, status, "message", message)
}

var sigV4 = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=\w+/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// checkSignature works out Signature Version 4 by itself, so that it does not share a mistake with the client.
func (c *Cloud) checkSignature(r *http.Request, body []byte, region string) (kind, message string) {
	parts := sigV4.FindStringSubmatch(r.Header.Get("Authorization"))
	g, known := c.lookUp(r.Header.Get("X-Amz-Security-Token"))
	date := r.Header.Get("X-Amz-Date")
	if parts == nil || !known || len(date) < 8 {
		return "UnrecognizedClientException", "The security token included in the request is invalid."
	}
	var headers strings.Builder
	for name := range strings.SplitSeq(parts[2], ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		fmt.Fprintf(&headers, "%s:%s\n", name, strings.Join(strings.Fields(value), " "))
	}
	// The path is encoded a second time.
	path := strings.NewReplacer("%", "%25", ":", "%3A", "@", "%40").Replace(r.URL.EscapedPath())
	canonical := fmt.Sprintf("%s\n%s\n%s\n%s\n%s\n%x", r.Method, path, r.URL.Query().Encode(), &headers, parts[2], sha256.Sum256(body))
	scope := date[:8] + "/" + region + "/bedrock/aws4_request"
	key := []byte("AWS4" + g.scope)
	for _, step := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, scope, sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	switch {
	case parts[1] != scope || parts[3] != fmt.Sprintf("%x", key):
		// AWS repeats the request here, with its session token.
		return "InvalidSignatureException", "The request signature we calculated does not match the signature you provided.\n\n" +
			"The Canonical String for this request should have been\n'" + canonical + "'"
	case g.expired:
		return "ExpiredTokenException", "The security token included in the request is expired"
	}
	return "", ""
}

// inferenceProfile matches the ids that can be invoked. The groups are the model's name, with a date or without.
var inferenceProfile = regexp.MustCompile(`^(?:global|us|eu)\.(?:anthropic\.(claude-[a-z]+-4-[15]-\d{8})-v1:0|(?:anthropic|openai)\.([a-z]+-(?:[a-z]+-)?(?:4-[6-9]|[5-9])[\w.-]*))$`)

func (c *Cloud) bedrockModel(w http.ResponseWriter, id string) (model string, ok bool) {
	match := inferenceProfile.FindStringSubmatch(id)
	switch {
	case match == nil:
		awsError(w, http.StatusBadRequest, "ValidationException", "The provided model identifier is invalid.")
	case match[1]+match[2] == c.Closed:
		awsError(w, http.StatusForbidden, "AccessDeniedException", "You don't have access to the model with the specified model ID.")
	default:
		return match[1] + match[2], true
	}
	return "", false
}

func (c *Cloud) invoke(w http.ResponseWriter, r *http.Request, body []byte) {
	model, ok := c.bedrockModel(w, r.PathValue("id"))
	if !ok {
		return
	}
	betas := gjson.GetBytes(body, "anthropic_beta").Raw
	var problem string
	switch {
	case gjson.GetBytes(body, "model").Exists(), gjson.GetBytes(body, "stream").Exists():
		problem = "Malformed input request: extraneous key is not permitted"
	case gjson.GetBytes(body, "anthropic_version").Str != "bedrock-2023-05-31":
		problem = "Invalid API version"
	case refusedBeta(betas) != "" || strings.Contains(betas, "claude-code-"):
		problem = "invalid beta flag"
	case gjson.GetBytes(body, "context_management").Exists() && !strings.Contains(betas, "context-management-"):
		problem = "context_management: Extra inputs are not permitted"
	}
	if problem != "" {
		awsError(w, http.StatusBadRequest, "ValidationException", problem)
		return
	}
	streams := r.PathValue("action") == "invoke-with-response-stream"
	body, _ = sjson.SetBytes(body, "stream", streams)
	switch answer := c.ask(r, "/v1/messages", model, body); {
	case streams:
		writeEventStream(w, answer)
	case answer.Code == http.StatusTooManyRequests:
		awsError(w, answer.Code, "ThrottlingException", throttled)
	default:
		relay(w, answer)
	}
}

const throttled = "Too many tokens, please wait before trying again."

// writeEventStream sends the model's events as chunks. Its failure comes as an exception inside the stream, as Bedrock's may.
func writeEventStream(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	send := func(messageType, kind string, payload []byte) {
		message := eventstream.Message{Payload: payload}
		message.Headers.Set(":message-type", eventstream.StringValue(messageType))
		message.Headers.Set(":"+messageType+"-type", eventstream.StringValue(kind))
		_ = eventstream.NewEncoder().Encode(w, message) // fails only if the client hung up
	}
	if answer.Code == http.StatusTooManyRequests {
		send("exception", "throttlingException", []byte(`{"message":"`+throttled+`"}`))
	} else if answer.Code != http.StatusOK {
		send("exception", "internalServerException", []byte(`{"message":"The system encountered an unexpected error."}`))
	}
	for line := range bytes.Lines(answer.Body.Bytes()) {
		if event, isData := bytes.CutPrefix(line, []byte("data: ")); isData {
			chunk, _ := json.Marshal(map[string][]byte{"bytes": event}) // bytes always encode
			send("event", "chunk", chunk)
		}
	}
}
