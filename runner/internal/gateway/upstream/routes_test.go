package upstream

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// recorder is a transport that reaches nothing.
type recorder struct{ sent []*http.Request }

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.sent = append(r.sent, request)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Header: http.Header{}}, nil
}

func keys(name string) string {
	return map[string]string{"ANTHROPIC_API_KEY": "anthropic-key", "OPENAI_API_KEY": "openai-key"}[name]
}

func send(t *testing.T, r *Routes, api, path, model string) *http.Request {
	t.Helper()
	var transport recorder
	answer, err := r.Service(api).Send(t.Context(), &transport, Request{Path: path, Model: model, Header: http.Header{}, Body: []byte("{}")})
	if err != nil {
		t.Fatal(err)
	}
	answer.Body.Close()
	return transport.sent[0]
}

func routes(t *testing.T, o Options) *Routes {
	t.Helper()
	r, err := New(o, keys)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAGatewaysSecretsGoToThatGatewayAlone(t *testing.T) {
	r := routes(t, Options{
		URLs: []string{"Anthropic=https://gateway.example/claude/v1/"}, Token: " gateway-token\r\n",
		Headers: []string{"x-provider: anthropic", "", "X-Team-Key=Bearer a-long-secret-value=="},
	})
	for api, want := range map[string]string{
		Anthropic: "https://gateway.example/claude/v1/x map[Authorization:[Bearer gateway-token] X-Api-Key:[gateway-token] X-Provider:[anthropic] X-Team-Key:[Bearer a-long-secret-value==]]",
		OpenAI:    "https://api.openai.com/v1/x map[Authorization:[Bearer openai-key]]",
	} {
		request := send(t, r, api, "/v1/x", "")
		if got := fmt.Sprint(request.URL, " ", request.Header); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if secrets := r.Secrets(); !slices.Contains(secrets, "a-long-secret-value==") || !slices.Contains(secrets, "gateway-token") || slices.Contains(secrets, "anthropic") {
		t.Errorf("got the secrets %q", secrets)
	}
}

func TestWrongOptionsAreNamedWithoutTheirSecrets(t *testing.T) {
	url := []string{"https://gateway.example"}
	for want, o := range map[string]Options{
		"say where they may go":    {Token: "hush"},
		"not both":                 {URLs: url, Token: "hush", KeyCommand: "echo hush"},
		"number 2 is not written":  {URLs: url, Headers: []string{"A=b", "hush"}},
		"number 1 has no value":    {URLs: url, Headers: []string{"hush=\r"}},
		"cannot set Host":          {URLs: url, Headers: []string{"host=hush"}},
		"Claude subscription":      {URLs: url, Headers: []string{"Authorization=Bearer sk-ant-oat01-hush"}},
		"after anthropic=":         {URLs: []string{"claude=https://hush.example"}},
		"bedrock, vertex, azure":   {Provider: "aws"},
		"address of your resource": {Provider: " Azure"},
		"MODEL=NAME":               {Names: []string{"opus"}},
	} {
		if _, err := New(o, keys); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAKeyCommandRunsAgainOnlyWhenItsKeyExpires(t *testing.T) {
	expiringIn := func(life time.Duration) string {
		key, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(time.Now().Add(life))}).SignedString([]byte("k"))
		return key
	}
	for key, want := range map[string]int{"plain-key": 1, expiringIn(time.Hour): 1, expiringIn(30 * time.Second): 3} {
		runs := filepath.Join(t.TempDir(), "runs")
		r := routes(t, Options{URLs: []string{"https://gateway.example"}, KeyCommand: fmt.Sprintf(`echo >>'%s'; printf '%s\r\n\n'`, runs, key)})
		for range 3 {
			if got := send(t, r, OpenAI, "/v1/responses", "").Header.Get("Authorization"); got != "Bearer "+key {
				t.Errorf("got %q", got)
			}
		}
		if lines, _ := os.ReadFile(runs); len(lines) != want {
			t.Errorf("for %.20s it ran %d times, want %d", key, len(lines), want)
		}
	}
}

func TestBedrocksNamesAndPrices(t *testing.T) {
	for given, want := range map[[2]string]string{
		{"claude-opus-5-6", "us-west-2"}:                         "us.anthropic.claude-opus-5-6/invoke 1.1",
		{"claude-opus-4-6", "us-gov-west-1"}:                     "us-gov.anthropic.claude-opus-4-6-v1/invoke 1.1",
		{"claude-haiku-4-5", "ap-south-1"}:                       "global.anthropic.claude-haiku-4-5-20251001-v1:0/invoke 0",
		{"global.anthropic.claude-sonnet-5-6", "eu-west-1"}:      "global.anthropic.claude-sonnet-5-6/invoke 0",
		{"arn:aws:bedrock:eu-west-1:1:profile/a/../b", "eu-a-1"}: "arn:aws:bedrock:eu-west-1:1:profile%2Fa%2F..%2Fb/invoke 1.1",
	} {
		r := Request{Path: "/v1/messages", Model: given[0], Header: http.Header{}, Body: []byte("{}")}
		if err := toBedrock(&r, Anthropic, given[1]); err != nil || fmt.Sprint(r.Path, " ", r.priceFactor) != "/model/"+want {
			t.Errorf("%v: got %s at %v, %v", given, r.Path, r.priceFactor, err)
		}
	}
}
