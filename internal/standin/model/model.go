// Package model is a scripted stand-in for a model's HTTP API.
//
// A real agent CLI talks to it as it would to its provider. For each request
// the server works out where the conversation stands, as a Request, and a
// script answers with a Turn: words, a shell command or an HTTP error. The
// server keeps no state, since every request carries its whole conversation. So
// one script serves concurrent loops, and survives their restarts.
//
// Each wire format is one file and one entry in wires.
package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A Request is the state of a conversation, as the script sees it.
type Request struct {
	Model string
	// Key is the API key that came with the request.
	Key string
	// Prompt is the text of the latest user message, leaving aside tool results
	// and the CLI's own reminders.
	Prompt string
	// Transcript is all the text, with the system prompt, tool calls and results.
	Transcript string
	// Step counts the assistant's turns since Prompt, so it starts at 0.
	Step int
	// ToolResult is the result of the last tool call since Prompt.
	ToolResult string
	// Tools names the tools on offer, with a space between them.
	Tools string
}

// Turn is the model's answer. Without Shell it ends the agent's run.
type Turn struct {
	Text string
	// Shell is a command for the agent's shell tool.
	Shell string
	// Status, if set, makes the answer an HTTP error that says Message.
	Status  int
	Message string
	// Header is added to the response.
	Header http.Header
	// The usage to report. Zero means an estimate from the length of the text.
	InputTokens, OutputTokens int
}

// A wire is one provider's format.
type wire struct {
	// pattern routes requests to it, as in http.ServeMux.
	pattern string
	decode  func(r *http.Request, body []byte) (*call, error)
	fail    func(w http.ResponseWriter, status int, message string)
}

// A call is a decoded request.
type call struct {
	Request
	answer func(http.ResponseWriter, Turn)
}

var wires = []wire{anthropic, responses, chat, gemini}

// New returns a server that answers as the script says. The script is called
// concurrently and may block. A request that offers no tools, as for a title or
// a summary, is answered "ok" without it.
func New(script func(Request) Turn) http.Handler { return Account{}.Serve(script) }

// Serve is New for a key of that account. What the provider would refuse does not reach the script.
func (a Account) Serve(script func(Request) Turn) http.Handler {
	mux := http.NewServeMux()
	for _, format := range wires {
		mux.HandleFunc(format.pattern, func(w http.ResponseWriter, r *http.Request) { format.serve(w, r, a, script) })
	}
	mux.HandleFunc("POST /v1/messages/count_tokens", anthropicCountTokens)
	return mux
}

func (f wire) serve(w http.ResponseWriter, r *http.Request, account Account, script func(Request) Turn) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		f.fail(w, http.StatusBadRequest, "reading the request: "+err.Error())
		return
	}
	c, err := f.decode(r, body)
	if err != nil {
		f.fail(w, http.StatusBadRequest, "decoding the request: "+err.Error())
		return
	}
	c.Key = apiKey(r.Header)
	turn := account.checkKey(r.Header)
	if turn.Status == 0 {
		turn = account.checkModel(c.Request)
	}
	switch {
	case turn.Status != 0:
	case c.Tools == "":
		turn.Text = "ok"
	default:
		turn = script(c.Request)
	}
	for name, values := range turn.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	if turn.Status != 0 && turn.Status != http.StatusOK {
		f.fail(w, turn.Status, cmp.Or(turn.Message, fmt.Sprintf("scripted %d", turn.Status)))
		return
	}
	turn.InputTokens = cmp.Or(turn.InputTokens, tokens(len(c.Transcript)))
	turn.OutputTokens = cmp.Or(turn.OutputTokens, tokens(len(turn.Text)+len(turn.Shell)))
	c.answer(w, turn)
}

func tokens(bytes int) int { return bytes/4 + 1 }

// apiKey finds the key in any of the usual headers.
func apiKey(h http.Header) string {
	return cmp.Or(h.Get("X-Api-Key"), h.Get("X-Goog-Api-Key"), strings.TrimPrefix(h.Get("Authorization"), "Bearer "))
}

// An object is a JSON object for a response.
type object map[string]any

func (o object) String() string {
	data, _ := json.Marshal(o) // it holds only strings, numbers and more objects
	return string(data)
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintln(w, body)
}

// writeEvents sends server-sent events, each named after its type if it has one.
func writeEvents(w http.ResponseWriter, events []object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		if name, ok := e["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", e)
	}
}
