package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	gh "github.com/google/go-github/v62/github"
	"golang.org/x/oauth2"
	"golang.org/x/sync/semaphore"

	"github.com/ralphbot/ralphbot/internal/loop"
)

// tokenMargin is how long before its expiry a token is replaced.
const tokenMargin = 5 * time.Minute

// A RepoKey names a repository by ids, which a rename does not change.
type RepoKey struct{ Installation, ID int64 }

// KeyOf returns the key of an issue's repository.
func KeyOf(issue loop.Issue) RepoKey { return RepoKey{issue.Installation, issue.RepoID} }

// A Token is good for one repository. GitHub sends the repository along with it,
// which is how a loop learns the name that its repository has now.
type Token struct {
	Secret  string
	Expires time.Time
	Repo    Repository
	// Workflows means that it may push changes to workflows.
	Workflows bool
}

// Mint makes a new token with all of the App's permissions on one repository.
func (a *App) Mint(ctx context.Context, key RepoKey) (*Token, error) { return a.mint(ctx, key, nil) }

// MintForGit makes a new token that can only read and write one repository's contents.
// Those include its workflows if the operator has given the App that permission.
func (a *App) MintForGit(ctx context.Context, key RepoKey) (*Token, error) {
	r, err := a.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	permissions := &gh.InstallationPermissions{Contents: new("write")}
	if r.MayPushWorkflows {
		permissions.Workflows = new("write")
	}
	return a.mint(ctx, key, permissions)
}

// MintForCopilot makes a new token that can only send requests to Copilot, which the repository's owner pays for.
func (a *App) MintForCopilot(ctx context.Context, key RepoKey) (*Token, error) {
	// go-github does not know this permission.
	request := struct {
		RepositoryIDs []int64           `json:"repository_ids"`
		Permissions   map[string]string `json:"permissions"`
	}{[]int64{key.ID}, map[string]string{CopilotPermission: "write"}}
	token, err := Send[installationToken](ctx, a.API(), http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", key.Installation), request)
	if Status(err) == http.StatusUnprocessableEntity {
		return nil, fmt.Errorf("give the App the permission Copilot Requests (read and write), and accept that for the installation: %w", err)
	}
	return &Token{Secret: token.Token, Expires: token.ExpiresAt}, Wrap("minting a token for Copilot", err)
}

// CopilotPermission is the one that lets an App bill Copilot to an organisation.
const CopilotPermission = "copilot_requests"

// mint makes a token that can only list repositories if the key has no repository's id.
func (a *App) mint(ctx context.Context, key RepoKey, permissions *gh.InstallationPermissions) (*Token, error) {
	options := &gh.InstallationTokenOptions{RepositoryIDs: []int64{key.ID}, Permissions: permissions}
	if key.ID == 0 {
		options = &gh.InstallationTokenOptions{Permissions: &gh.InstallationPermissions{Metadata: new("read")}}
	}
	token, err := a.createToken(ctx, key.Installation, options)
	if Status(err) == http.StatusNotFound || refused(err, http.StatusUnprocessableEntity, "not accessible") {
		// The status is hidden, or a caller would take it for that of its own request.
		err = fmt.Errorf("%w: %s", ErrUninstalled, err.Error())
	}
	if err == nil && key.ID == 0 {
		return &Token{Secret: token.Token, Expires: token.ExpiresAt}, nil
	}
	if err == nil && (len(token.Repositories) != 1 || token.Repositories[0].ID != key.ID) {
		err = errors.New("GitHub did not narrow it to that repository")
	}
	if err != nil {
		return nil, fmt.Errorf("minting a token for repository %d: %w", key.ID, err)
	}
	return &Token{Secret: token.Token, Expires: token.ExpiresAt, Repo: token.Repositories[0], Workflows: token.Permissions["workflows"] == "write"}, nil
}

type installationToken struct {
	Token        string            `json:"token"`
	ExpiresAt    time.Time         `json:"expires_at"`
	Repositories []Repository      `json:"repositories"`
	Permissions  map[string]string `json:"permissions"`
}

func (a *App) createToken(ctx context.Context, installation int64, options *gh.InstallationTokenOptions) (installationToken, error) {
	return Send[installationToken](ctx, a.API(), http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", installation), options)
}

// Open returns a repository under its present name. It mints a token unless it holds one.
func (a *App) Open(ctx context.Context, key RepoKey) (*Repo, error) {
	transport := a.transportFor(key)
	token, err := transport.token(ctx)
	if err != nil {
		return nil, err
	}
	return a.newRepo(transport, token), nil
}

// OpenWith is Open with a token from Mint, which replaces the one that was held.
func (a *App) OpenWith(key RepoKey, token *Token) *Repo {
	transport := a.transportFor(key)
	transport.held.Store(token)
	return a.newRepo(transport, token)
}

// OpenForReading finds a repository by name, and returns nil if the installation
// has none of that name. Its token can only read contents, and is not kept.
func (a *App) OpenForReading(ctx context.Context, installation int64, owner, name string) (*Repo, error) {
	token, err := a.MintForReading(ctx, installation, name)
	if token == nil {
		return nil, err
	}
	token.Repo.FullName = owner + "/" + name
	return a.OpenWithReading(installation, token), nil
}

// MintForReading makes a token that can read the contents of one of the installation's repositories. It is nil if there is none of that name.
func (a *App) MintForReading(ctx context.Context, installation int64, name string) (*Token, error) {
	options := &gh.InstallationTokenOptions{Repositories: []string{name}, Permissions: &gh.InstallationPermissions{Contents: new("read")}}
	token, err := a.createToken(ctx, installation, options)
	if Status(err) == http.StatusUnprocessableEntity || err == nil && len(token.Repositories) != 1 {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("minting a token for %s: %w", name, err)
	}
	return &Token{Secret: token.Token, Expires: token.ExpiresAt, Repo: token.Repositories[0]}, nil
}

// OpenWithReading returns the repository of a token from MintForReading.
func (a *App) OpenWithReading(installation int64, token *Token) *Repo {
	transport := &oauth2.Transport{
		Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token.Secret}),
		Base:   a.limiter.ForInstallation(installation),
	}
	return a.newRepo(transport, token)
}

func (a *App) transportFor(key RepoKey) *tokenTransport {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tokens[key] == nil {
		maps.DeleteFunc(a.tokens, func(_ RepoKey, t *tokenTransport) bool {
			token := t.held.Load()
			return token != nil && time.Now().After(token.Expires)
		})
		a.tokens[key] = &tokenTransport{
			mint:    func(ctx context.Context) (*Token, error) { return a.Mint(ctx, key) },
			next:    a.limiter.ForInstallation(key.Installation),
			minting: semaphore.NewWeighted(1),
		}
	}
	return a.tokens[key]
}

// A tokenTransport adds one repository's token to requests, and replaces it when it has to.
type tokenTransport struct {
	mint    func(context.Context) (*Token, error)
	next    http.RoundTripper
	minting *semaphore.Weighted
	held    atomic.Pointer[Token]
}

func (t *tokenTransport) token(ctx context.Context) (*Token, error) {
	if err := t.minting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.minting.Release(1)
	if token := t.held.Load(); token != nil && time.Until(token.Expires) > tokenMargin {
		return token, nil
	}
	token, err := t.mint(ctx)
	t.held.Store(token)
	return token, err
}

// RoundTrip sends a request once more after a 401. That is safe for a write too, since GitHub has not acted on it.
func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	response.Body.Close()
	return t.send(request)
}

func (t *tokenTransport) send(request *http.Request) (*http.Response, error) {
	token, err := t.token(request.Context())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.Secret)
	if request.GetBody != nil {
		request.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusMovedPermanently, http.StatusTemporaryRedirect:
		// A redirect may mean a rename, and the next token brings the new name.
		t.held.CompareAndSwap(token, nil)
	}
	return response, nil
}
