package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"golang.org/x/oauth2"

	"github.com/ralphbot/ralphbot/runner/internal/clip"
)

const (
	// commandKeyLife is how long a command's key is used if the key does not say when it expires.
	commandKeyLife = 5 * time.Minute
	// renewEarly is how long before its expiry a token is replaced.
	renewEarly = time.Minute
	maxKey     = 64 << 10
)

// tokenFunc is an oauth2.TokenSource.
type tokenFunc func(context.Context) (token string, expires time.Time, err error)

// Token has a time limit of its own, because the requests that share a token wait for it together.
func (f tokenFunc) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), credentialTimeout)
	defer cancel()
	token, expires, err := f(ctx)
	return &oauth2.Token{AccessToken: token, Expiry: expires}, err
}

// cached calls f again only when its token is about to expire.
func cached(f tokenFunc) oauth2.TokenSource {
	return oauth2.ReuseTokenSourceWithExpiry(nil, f, renewEarly)
}

func fixedToken(token string) oauth2.TokenSource {
	return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})
}

// commandTokens runs the operator's command on this machine, outside any sandbox.
func commandTokens(command string) oauth2.TokenSource {
	return cached(func(ctx context.Context) (string, time.Time, error) {
		stdout := clip.NewBuffer(maxKey)
		stderr := clip.NewBuffer(1 << 10)
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Stdout = stdout
		cmd.Stderr = stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = time.Second
		// A command may leave a daemon behind that still holds its output.
		if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			if ctx.Err() != nil {
				err = fmt.Errorf("it took over %s", credentialTimeout)
			}
			return "", time.Time{}, &CredentialError{Public: "`--model-key-command` failed: " + err.Error(), Cause: errors.New(stderr.String())}
		}
		words := strings.Fields(strings.TrimPrefix(stdout.String(), "\ufeff"))
		if len(words) != 1 || stdout.Clipped() {
			return "", time.Time{}, &CredentialError{Public: "`--model-key-command` must print the key and nothing else"}
		}
		return words[0], expiryOf(words[0]), nil
	})
}

// expiryOf reads the expiry of a key that is a JWT. The service verifies the key, so this does not.
func expiryOf(key string) time.Time {
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(key, &claims); err == nil && claims.ExpiresAt != nil {
		return claims.ExpiresAt.Time
	}
	return time.Now().Add(commandKeyLife + renewEarly)
}

// withToken signs requests by putting a token into each of the headers.
func withToken(tokens oauth2.TokenSource, headers ...string) signer {
	return func(r *http.Request, _ []byte) ([]string, error) {
		token, err := tokens.Token()
		if err != nil {
			return nil, err
		}
		return []string{token.AccessToken}, setKey(r.Header, "the credential", token.AccessToken, headers...)
	}
}

const authorization = "Authorization"

// setKey leaves a header alone that --model-header has set.
func setKey(h http.Header, name, key string, headers ...string) error {
	if err := errors.Join(checkHeaderValue(name, key), checkNoSubscription(key)); err != nil {
		return err
	}
	for _, header := range headers {
		switch {
		case h.Get(header) != "":
		case header == authorization:
			h.Set(header, "Bearer "+key)
		default:
			h.Set(header, key)
		}
	}
	return nil
}

func checkNoSubscription(credential string) error {
	if strings.Contains(credential, "sk-ant-oat") {
		return &CredentialError{Public: "that is the login of a Claude subscription, whose terms forbid relaying it: use an API key"}
	}
	return nil
}
