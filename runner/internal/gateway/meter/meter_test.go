package meter

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func events(data ...string) string {
	return "event: x\r\ndata: " + strings.Join(data, "\r\n\r\n: ping\n\ndata:") + "\n\n"
}

const (
	messageStart = `{"type":"message_start","message":{"model":"m","usage":{"input_tokens":10,"output_tokens":1,"cache_read_input_tokens":200,` +
		`"cache_creation_input_tokens":70,"cache_creation":{"ephemeral_1h_input_tokens":30}}}}`
	response    = `{"model":"m","error":null,"usage":{"input_tokens":250,"input_tokens_details":{"cached_tokens":200,"cache_write_tokens":40},"output_tokens":9}}`
	completion  = `{"model":"m","usage":{"prompt_tokens":210,"prompt_tokens_details":{"cached_tokens":200},"completion_tokens":9}}`
	geminiFirst = `{"modelVersion":"m","candidates":[{"content":{"parts":[{"text":"twelve bytes"}]}}],"usageMetadata":{"promptTokenCount":210}}`
	geminiLast  = `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":210,"cachedContentTokenCount":200,"candidatesTokenCount":4,"thoughtsTokenCount":5}}`
)

var answers = map[string]struct {
	wire Wire
	body string
	want Tokens
}{
	"messages": {
		Messages, events(messageStart, `{"type":"message_delta","usage":{"output_tokens":9}}`, `{"type":"message_stop"}`),
		Tokens{Input: 10, Output: 9, CacheRead: 200, CacheWrite: 40, CacheWriteHour: 30},
	},
	"messages, whole": {Messages, `{"model":"m","usage":{"input_tokens":10,"output_tokens":9,"cache_creation_input_tokens":5}}`, Tokens{Input: 10, Output: 9, CacheWrite: 5}},
	"messages, cut": {
		Messages, events(messageStart, `{"type":"content_block_delta","delta":{"type":"text_delta","text":"twelve bytes"}}`),
		Tokens{Input: 10, Output: 3, CacheRead: 200, CacheWrite: 40, CacheWriteHour: 30},
	},
	"responses":        {Responses, events(`{"type":"response.completed","response":` + response + `}`), Tokens{Input: 10, Output: 9, CacheRead: 200, CacheWrite: 40}},
	"responses, whole": {Responses, response, Tokens{Input: 10, Output: 9, CacheRead: 200, CacheWrite: 40}},
	"responses, cut": {
		Responses, events(`{"type":"response.created","response":{"model":"m","usage":null}}`, `{"type":"response.output_text.delta","delta":"twelve bytes"}`),
		Tokens{Input: 100, Output: 3},
	},
	"chat":         {Chat, events(`{"choices":[{"delta":{"content":"{\"usage\":1}"}}],"usage":null}`, completion, "[DONE]"), Tokens{Input: 10, Output: 9, CacheRead: 200}},
	"chat, whole":  {Chat, completion, Tokens{Input: 10, Output: 9, CacheRead: 200}},
	"chat, cut":    {Chat, events(`{"model":"m","choices":[{"delta":{"tool_calls":[{"function":{"arguments":"twelve bytes"}}]}}]}`), Tokens{Input: 100, Output: 3}},
	"chat, silent": {Chat, `{"model":"m"}`, Tokens{Input: 100, Output: 4}},
	"chat, silent on output": {
		Chat, events(`{"model":"m","choices":[{"delta":{"content":"twelve bytes"}}],"usage":{"prompt_tokens":7}}`, "[DONE]"), Tokens{Input: 7, Output: 3},
	},
	"responses, silent": {
		Responses, events(`{"type":"response.output_item.done","item":{"arguments":"twelve bytes"}}`, `{"type":"response.completed","response":{"model":"m"}}`),
		Tokens{Input: 100, Output: 3},
	},
	"gemini":        {Gemini, events(geminiFirst, geminiLast), Tokens{Input: 10, Output: 9, CacheRead: 200}},
	"gemini, array": {Gemini, "[" + geminiFirst + "," + geminiLast + "]", Tokens{Input: 10, Output: 9, CacheRead: 200}},
	"gemini, cut":   {Gemini, events(geminiFirst), Tokens{Input: 210, Output: 3}},
}

func feed(wire Wire, body string, size int) *Meter {
	m := New(Request{wire: wire, Most: Tokens{Input: 100}}, strings.HasPrefix(body, "event"))
	for chunk := range slices.Chunk([]byte(body), size) {
		m.Feed(chunk)
	}
	return m
}

func TestMetersEveryWire(t *testing.T) {
	for name, c := range answers {
		for _, size := range []int{1, 7, 1 << 20} {
			m := feed(c.wire, c.body, size)
			if !m.streamed {
				m.End()
			}
			got, estimated := m.Tokens(0)
			if estimated != (strings.HasSuffix(name, "cut") || strings.Contains(name, "silent")) {
				t.Errorf("%s: estimated is %v", name, estimated)
			}
			if got != c.want || m.Model != "m" || m.Error != nil || m.Done == strings.HasSuffix(name, "cut") {
				t.Errorf("%s, in chunks of %d: got %+v from %+v", name, size, got, m)
			}
		}
	}
}

func FuzzMeter(f *testing.F) {
	for _, c := range answers {
		f.Add(uint8(c.wire), c.body, uint8(3))
	}
	f.Fuzz(func(t *testing.T, wire uint8, body string, size uint8) {
		whole := feed(Wire(wire%4), body, len(body)+1)
		chunked := feed(Wire(wire%4), body, int(size)+1)
		whole.End()
		chunked.End()
		got, _ := whole.Tokens(0)
		inChunks, _ := chunked.Tokens(0)
		if got != inChunks || min(got.Input, got.Output, got.CacheRead, got.CacheWrite, got.CacheWriteHour) < 0 {
			t.Errorf("got %+v, and in chunks %+v", got, inChunks)
		}
	})
}

func loadPrices(t *testing.T, text string) (Prices, error) {
	file := filepath.Join(t.TempDir(), "prices.yml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadPrices(file)
}

func TestPrices(t *testing.T) {
	prices, err := loadPrices(t, "\uFEFF# ours\r\n\r\nGPT-5: {input: 1, output: 2}\r\nteam/gpt-5: {input: 0, output: 0}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	some := Tokens{Input: 1e3, Output: 1e3, CacheRead: 1e4, CacheWrite: 2e3, CacheWriteHour: 1e3}
	for model, want := range map[string]float64{
		"claude-haiku-4-5": .0115, "claude-haiku-4-5-20251001": .0115, "anthropic/Claude-Haiku-4-5-latest": .0115,
		"anthropic/claude-haiku-4.5": .0115, "openai/gpt-5.4-nano": .00245, "google/gemini-3.6-flash": .0165,
		"gpt-5-2025-08-07": .017, "team/gpt-5": 0, "gpt-5-mega": -1, "claude-opus-5-9": -1, "": -1,
	} {
		if got, priced := prices.Cost(model, some, 1); priced != (want >= 0) || math.Abs(got-max(want, 0)) > 1e-12 {
			t.Errorf("%s: got %v, %v", model, got, priced)
		}
	}
	if got, _ := prices.Cost("gemini-2.5-pro", Tokens{Input: 1e6, Output: 1e6}, 1); got != 17.5 {
		t.Errorf("a long prompt cost %v", got)
	}
}

func TestDearest(t *testing.T) {
	prices, err := loadPrices(t, "claude-opus-4-1: {input: 0, output: 0}")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		wire   Wire
		tokens Tokens
		want   float64
	}{
		{Messages, Tokens{Output: 1e6}, 75},
		{Responses, Tokens{CacheRead: 1e5}, 0.1},
		{Gemini, Tokens{Input: 1e6}, 4},
	} {
		if got := prices.Dearest(c.wire, c.tokens); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestBadPrices(t *testing.T) {
	for text, want := range map[string]string{
		"m: {input: 1}": "m: needs input and output", "m: {input: -1, output: 1}": "not a price", "m: {input: .nan, output: 1}": "not a price",
		"m: {input: 1, output: 1, cached: 1}": "cached", "m: {input: $1, output: 1}": "line 1", "m: {input: 1, output: 1, long: {above: 5}}": "long needs",
		"m: {input: 1, output: 1}\nM: {input: 2, output: 2}": "twice",
	} {
		if _, err := loadPrices(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "prices.yml") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
