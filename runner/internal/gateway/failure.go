package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ralphbot/ralphbot/runner/internal/redact"
)

const maxMessage = 1000

// FailureKind classifies a failed request by what would fix it.
type FailureKind string

// The kinds of failure.
const (
	NoCredential    FailureKind = "no_credential"     // none could be had, so nothing was sent
	BadKey          FailureKind = "bad_key"           // the credential is wrong or has expired, or its account is barred or out of credit
	BadWorkspace    FailureKind = "bad_workspace"     // the key needs a workspace, and WorkspaceName is missing or wrong
	NoQuota         FailureKind = "no_quota"          // the account's limit for the model is zero, so waiting does not help
	NoModel         FailureKind = "no_model"          // the model's name is wrong, retired or not open to the key
	RateLimit       FailureKind = "rate_limit"        // wait until RetryAt
	Unavailable     FailureKind = "unavailable"       // the service is down, overloaded or out of reach
	Overflow        FailureKind = "overflow"          // the conversation no longer fits the model's context
	OverBudget      FailureKind = "over_budget"       // Limit.CostUSD is spent
	TooManyRequests FailureKind = "too_many_requests" // Limit.Requests are used
	Other           FailureKind = "other"             // this request was refused
)

// ofAccess reports whether a change to the operator's account or credential may end such a failure.
func (k FailureKind) ofAccess() bool {
	return slices.Contains([]FailureKind{NoCredential, BadKey, BadWorkspace, NoQuota, NoModel, Other}, k)
}

// A Failure describes a request that the model did not answer.
type Failure struct {
	Kind FailureKind
	// Status is the HTTP status; 502 if the service gave no whole answer, 402 at a Limit.
	Status int
	// KeyName is what KeyState knows the credential by, and Credential what a person does.
	// They are set if a change to the operator's account or credential may help.
	KeyName, Credential string
	// RetryAt is always set for RateLimit, and zero otherwise.
	RetryAt time.Time
	// Message is the service's explanation, short and without the key.
	Message string
	// Cause says why there was no credential. It is for the operator alone, and may be nil.
	Cause error
}

// A rejection is an error response, from the provider or from the gateway itself. The sandbox gets
// a rewritten copy, because the provider's own text may repeat the key.
type rejection struct {
	status int
	header http.Header
	detail errorDetail
	kind   FailureKind // set if the gateway itself decided
	cause  error
}

// errorDetail holds what the providers put under "error". Each CLI reads its own provider's part.
type errorDetail struct {
	Type     string          `json:"type"`
	Message  string          `json:"message"`
	Code     json.RawMessage `json:"code,omitempty"` // a word for OpenAI, a number for Gemini
	Status   string          `json:"status,omitempty"`
	Details  json.RawMessage `json:"details,omitempty"`
	ResetsAt float64         `json:"resets_at,omitempty"`
	ResetsIn float64         `json:"resets_in_seconds,omitempty"`
}

func (r *rejection) Error() string { return r.detail.Message }

// failure returns the Failure that is reported to the runner.
func (r *rejection) failure(redactor *redact.Redactor) *Failure {
	message := strings.TrimSpace(redactor.String(strings.ReplaceAll(r.detail.Message, "\x00", "")))
	message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "\uFFFD")
	return &Failure{Kind: r.classify(), Status: r.status, Message: message, Cause: r.cause}
}

func reject(kind FailureKind, status int, message string) *rejection {
	return &rejection{kind: kind, status: status, detail: errorDetail{Type: "gateway_error", Message: message}}
}

// rejectionOf reads an answer with a failing status.
func rejectionOf(status int, header http.Header, body []byte) *rejection {
	r := &rejection{status: status, header: header}
	if json.Valid(body) {
		// Gemini wraps a stream's error in an array. A member of another type is left out.
		_ = json.Unmarshal([]byte(cmp.Or(gjson.GetBytes(body, "error").Raw, gjson.GetBytes(body, "0.error").Raw)), &r.detail)
	}
	r.detail.Type = cmp.Or(r.detail.Type, "api_error")
	// Bedrock and Azure's front door put the message at the top.
	r.detail.Message = cmp.Or(r.detail.Message, gjson.GetBytes(body, "message").Str, gjson.GetBytes(body, "Message").Str, string(body), http.StatusText(status))
	return r
}

// statusOfCode maps an error inside a stream to the HTTP status that it would have had before the
// stream began.
var statusOfCode = map[string]int{
	"invalid_request_error": 400, "invalid_prompt": 400, "context_length_exceeded": 400, "authentication_error": 401,
	"billing_error": 402, "permission_error": 403, "rate_limit_error": 429, "rate_limit_exceeded": 429,
	"insufficient_quota": 429, "usage_limit_reached": 429, "overloaded_error": 529, "slow_down": 429,
	"cyber_policy": 400, "bio_policy": 400, "misalignment_policy_violation": 400, "not_found_error": 404,
}

// rejectionInside reads an error that came inside an answer with status 200.
func rejectionInside(detail []byte) *rejection {
	r := rejectionOf(http.StatusBadGateway, nil, []byte(`{"error":`+string(detail)+`}`))
	code := gjson.ParseBytes(r.detail.Code)
	if code.Num >= 400 && code.Num < 600 {
		r.status = int(code.Num)
	}
	if noCredit.MatchString(code.Str) {
		r.status = http.StatusTooManyRequests
	}
	r.status = cmp.Or(statusOfCode[code.Str], statusOfCode[r.detail.Type], r.status)
	return r
}

// Providers use one status for several causes. These patterns tell the causes apart by the text of
// the error.
var (
	noCredit = regexp.MustCompile(`API_KEY_INVALID|API key (not valid|expired)|insufficient_quota|billing_hard_limit_reached|credit balance is too low|` +
		`credit_balance_exhausted|(organization|project)_(spend|usage)_limit_exceeded|billing_not_active|account_deactivated`)
	// aboutAccount is applied only to status 400, because the message of a rate limit also mentions
	// "your organization".
	aboutAccount = regexp.MustCompile(`(?i)\b(this|your) (API key|credential|account|organization|project|workspace)\b|` +
		`\b(invalid|incorrect|valid) API key|API_KEY_[A-Z_]*(BLOCKED|EXPIRED)|\bbilling (account|details)|enable billing|` +
		`user location is not supported|FAILED_PRECONDITION`)
	aboutWorkspace = regexp.MustCompile(`(?i)anthropic-workspace-id|^workspace \S* ?not found`)
	zeroLimit      = regexp.MustCompile(`(?i)\blimit(:| of)? 0(,|\s|\.?$)`)
	spendCap       = regexp.MustCompile(`reached your specified (workspace )?API usage limits|enforced_spend_limit_reached|Too many tokens per day`)
	// noAccess holds how Bedrock, Vertex AI, Azure and Copilot say, with another status than 404, that a model is not to be had.
	noAccess = regexp.MustCompile(`model_not_found|model_not_supported|unavailable_model|unknown_model|have access to the model|` +
		`is not available for this account|model identifier is invalid|on-demand throughput isn.t supported|is not servable in region`)
	tooLong = regexp.MustCompile(`(?i)context_length_exceeded|(prompt|input) is too long|model_max_prompt_tokens_exceeded|exceeds? (the )?(available )?context (window|limit|size)|` +
		`maximum context length|input token count.*exceeds|request too large for`)
)

func (r *rejection) classify() FailureKind {
	d := r.detail
	said := strings.Join([]string{d.Type, string(d.Code), d.Status, d.Message, string(d.Details)}, " ")
	ambiguous := r.status == http.StatusBadRequest || r.status == http.StatusTooManyRequests
	switch {
	case r.kind != "":
		return r.kind
	case r.status < http.StatusTooManyRequests && aboutWorkspace.MatchString(d.Message):
		return BadWorkspace
	case r.status == http.StatusNotFound, r.status < http.StatusInternalServerError && noAccess.MatchString(said):
		return NoModel
	case r.status == http.StatusUnauthorized, r.status == http.StatusPaymentRequired, r.status == http.StatusForbidden,
		ambiguous && noCredit.MatchString(said):
		return BadKey
	case r.status == http.StatusTooManyRequests && zeroLimit.MatchString(d.Message):
		return NoQuota
	case r.status == http.StatusRequestEntityTooLarge, ambiguous && tooLong.MatchString(said):
		return Overflow
	case r.status == http.StatusTooManyRequests, ambiguous && spendCap.MatchString(said):
		return RateLimit
	case r.status == http.StatusBadRequest && aboutAccount.MatchString(said):
		return BadKey
	case r.status == http.StatusRequestTimeout, r.status >= http.StatusInternalServerError:
		return Unavailable
	default:
		return Other
	}
}

func errorBody(detail errorDetail) string {
	body, _ := json.Marshal(struct { // its raw members were read from valid JSON
		Type  string      `json:"type"`
		Error errorDetail `json:"error"`
	}{"error", detail})
	return string(body)
}

func writeError(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body)) // fails only if the sandbox hung up
}

// refuse answers a request that the gateway will never forward.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("X-Should-Retry", "false")
	writeError(w, status, errorBody(errorDetail{Type: "gateway_error", Message: message}))
}
