package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/neterror"
	"github.com/ralphbot/ralphbot/queue"
)

// notify posts a question or a finished loop to the outgoing webhook.
func (a *App) notify(ctx context.Context, n queue.Notice) error {
	return postNotice(ctx, a.notifyURL, n.ID, noticeText(n, a.publicURL))
}

// slackMessage has only what the services that imitate Slack's webhooks take too.
type slackMessage struct {
	Text        string `json:"text"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// noticeClient follows no redirect, which would turn the POST into a GET that succeeds.
var noticeClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// postNotice sends one message. Its errors never quote the address or the HTTP client, since any part of the
// address may be the secret.
func postNotice(ctx context.Context, address, id, text string) error {
	body, err := json.Marshal(slackMessage{Text: text})
	if err != nil {
		return fmt.Errorf("encoding the notice: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("--notify-url is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "ralphbot")
	request.Header.Set("X-Ralphbot-Notice", id)
	response, err := noticeClient.Do(request)
	if err != nil {
		return errors.New("--notify-url " + neterror.Why(err))
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // the status is what counts
	if response.StatusCode/100 == 2 {
		return nil
	}
	return noticeRefusal(response, strings.TrimSpace(string(answer)), address)
}

// slackError matches Slack's names for errors, such as channel_is_archived.
var slackError = regexp.MustCompile(`^[a-z_]{1,50}$`)

// noticeRefusal describes an error status. It is final only if the message is at fault, since a wrong URL can be
// mended in time.
func noticeRefusal(response *http.Response, answer, address string) queue.Refusal {
	code := response.StatusCode
	refusal := queue.Refusal{
		Reason:     fmt.Sprintf("--notify-url answered %d %s", code, http.StatusText(code)),
		Final:      code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge || code == http.StatusUnprocessableEntity,
		RetryAfter: parseRetryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
	if slackError.MatchString(answer) && !strings.Contains(address, answer) {
		refusal.Reason += ": " + answer
	}
	return refusal
}

// parseRetryAfter takes seconds or a date, and is 0 for anything else.
func parseRetryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second //nolint:gosec // 32 bits of seconds fit
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}
