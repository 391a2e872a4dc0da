package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ralphbot/ralphbot/internal/api"
	"github.com/ralphbot/ralphbot/internal/tui"
)

// ask calls the API. Its error is safe to print.
func ask[T api.Answer](ctx context.Context, c *loopsCommand, method, path string) (answer T, err error) {
	token, err := c.token()
	if err != nil {
		return answer, err
	}
	answer, err = api.Call[T](ctx, api.Client{URL: c.URL, Token: token}, method, path)
	if _, unreached := errors.AsType[*url.Error](err); unreached {
		return answer, fmt.Errorf("%w\nStart `ralphbot serve`, or say where it listens with --url", cleanError{err})
	} else if err != nil {
		return answer, cleanError{err}
	}
	return answer, nil
}

// cleanError makes an error safe for a terminal, since it may quote an issue's title.
type cleanError struct{ error }

func (e cleanError) Error() string { return tui.Line(e.error.Error()) }
func (e cleanError) Unwrap() error { return e.error }

// token returns the API token to use. It never sends this machine's own token to another host, unless the data
// folder was named.
func (c *loopsCommand) token() (string, error) {
	server, err := url.Parse(c.URL)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return "", usageError("--url must be written like http://127.0.0.1:8080")
	}
	if token := strings.TrimSpace(c.APIToken); token != "" {
		return token, nil
	}
	if host := server.Hostname(); c.DataDir == "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return "", usageError("a server on another machine needs its token: pass --api-token or set RALPHBOT_API_TOKEN")
	}
	dir, err := c.path()
	if err != nil {
		return "", err
	}
	token, err := os.ReadFile(filepath.Join(dir, tokenFile))
	if err != nil {
		return "", fmt.Errorf("reading the API token: %w\nStart `ralphbot serve`, or pass its --data-dir or --api-token", err)
	}
	return strings.TrimSpace(string(token)), nil
}

var (
	issueName = regexp.MustCompile(`^([\w.-]+/[\w.-]+)#(\d+)$`)
	idName    = regexp.MustCompile(`^\w+$`)
)

func loopPath(id string) string { return "/api/v1/loops/" + url.PathEscape(id) }

// pathOf finds the loop that a person named.
func (c *loopsCommand) pathOf(ctx context.Context, name string) (string, error) {
	if idName.MatchString(name) {
		return loopPath(strings.ToLower(name)), nil
	}
	issue := issueName.FindStringSubmatch(name)
	if issue == nil {
		return "", usageError(fmt.Sprintf("%q names no loop: give its id, or owner/repo#N", name))
	}
	page, err := ask[api.Page](ctx, c, http.MethodGet, "/api/v1/loops?"+url.Values{"repo": {issue[1]}, "number": {issue[2]}, "limit": {"1"}}.Encode())
	if err != nil {
		return "", err
	}
	if len(page.Loops) == 0 {
		return "", fmt.Errorf("%s has no loop", name)
	}
	return loopPath(page.Loops[0].ID), nil
}
