package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// readEventStream turns Bedrock's binary stream into the server-sent events of the Messages API.
func readEventStream(r *http.Response) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/vnd.amazon.eventstream") {
		return
	}
	r.Header.Set("Content-Type", "text/event-stream")
	r.ContentLength = -1
	r.Body = &bedrockEvents{ReadCloser: r.Body, decoder: eventstream.NewDecoder()}
}

type bedrockEvents struct {
	io.ReadCloser
	decoder *eventstream.Decoder
	unread  bytes.Buffer
}

func (e *bedrockEvents) Read(p []byte) (int, error) {
	for e.unread.Len() == 0 {
		message, err := e.decoder.Decode(e.ReadCloser, nil)
		if err != nil {
			return 0, err
		}
		event, err := eventOf(message)
		if err != nil {
			return 0, fmt.Errorf("reading Bedrock's stream: %w", err)
		}
		if event != nil {
			fmt.Fprintf(&e.unread, "event: %s\ndata: %s\n\n", gjson.GetBytes(event, "type").Str, event)
		}
	}
	return e.unread.Read(p)
}

// exceptionTypes holds the Messages API's name for each exception that can end a stream.
var exceptionTypes = map[string]string{
	"throttlingException": "rate_limit_error", "validationException": "invalid_request_error", "serviceUnavailableException": "overloaded_error",
}

// eventOf returns the event that a message holds as one line of JSON, or nil if it holds none.
func eventOf(m eventstream.Message) ([]byte, error) {
	header := func(name string) string {
		if value := m.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	if header(":message-type") != "event" {
		event, err := sjson.SetBytes([]byte(`{"type":"error"}`), "error.type", cmp.Or(exceptionTypes[header(":exception-type")], "api_error"))
		if err != nil {
			return nil, err
		}
		return sjson.SetBytes(event, "error.message", cmp.Or(gjson.GetBytes(m.Payload, "message").Str, header(":error-message"), header(":exception-type")))
	}
	if header(":event-type") != "chunk" {
		return nil, nil
	}
	var chunk struct{ Bytes []byte }
	if err := json.Unmarshal(m.Payload, &chunk); err != nil {
		return nil, err
	}
	var line bytes.Buffer
	err := json.Compact(&line, chunk.Bytes)
	return line.Bytes(), err
}
