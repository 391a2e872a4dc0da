// Package upstream sends a model request to the service that the operator pays, with the operator's credential.
//
// An agent always speaks one of three APIs to the gateway. [Routes] holds the [Service] for each: the
// API's maker, a company's gateway, a cloud, or Copilot. A Service rewrites the request as that service
// wants it, signs it, and returns an answer in the API's own format again.
//
// Each provider is one file, with a function that makes a [connection]. A connection holds a loaded
// credential. It is made at the first request, and made anew when the service refuses it.
package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/ralphbot/ralphbot/internal/neterror"
)

// credentialTimeout bounds each attempt to get a credential.
const credentialTimeout = 30 * time.Second

// regionalFactor is what the clouds charge for keeping a request within a region or a geography.
const regionalFactor = 1.1

// A Request is one of an API's, which the gateway has checked.
type Request struct {
	// Path is the API's own, such as /v1/messages.
	Path, Model string
	Query       url.Values
	Header      http.Header
	Body        []byte
	// Repository pays for a request to Copilot.
	Repository Repository

	priceFactor float64
}

// A Repository is where a loop works.
type Repository struct {
	ID int64
	// CopilotToken mints a token that bills Copilot to its owner. It is nil where there is no App.
	CopilotToken func(context.Context) (token string, expires time.Time, err error)
}

// An Answer is a service's response. Secrets is set even if there is none.
type Answer struct {
	*http.Response
	// Secrets went with the request, and the service's errors may repeat them.
	Secrets []string
	// PriceFactor is how many times the maker's price the service charges.
	PriceFactor float64
}

// A CredentialError means that no credential could be had, so nothing was sent.
type CredentialError struct {
	// Public may be posted on an issue. Cause is for the operator alone, since it may quote files and programs.
	Public string
	Cause  error
}

func (e *CredentialError) Error() string { return e.Public }

// ErrNotServed means that the service has nothing like the request's path.
var ErrNotServed = errors.New("the model's service does not have this path")

// A Service answers the requests of one API. It is safe for concurrent use.
type Service struct {
	// Name is how a person knows the service, and Credential how they know what it is given.
	Name, Credential string
	// KeyName is the variable that holds its key. It is empty if the credential comes from elsewhere.
	KeyName string
	// NeedsKey means that it refuses every request while that variable is not set.
	NeedsKey bool
	// PerRepository means that each repository has a credential of its own.
	PerRepository bool

	connect func(context.Context, Repository) (*connection, error)
	// renews means that a new connection may have another credential.
	renews  bool
	headers http.Header
	names   map[string]string

	connections sync.Map // by the id of the repository, or 0
}

// A connection is a service's address, with a loaded credential.
type connection struct {
	root string
	// translate rewrites a request as the service wants it. It may be nil.
	translate func(*Request) error
	sign      signer
	// read turns a successful response into the API's own. It may be nil.
	read func(*http.Response)
}

// A signer adds the credential to a request with that body, and returns the secrets that it used.
type signer func(r *http.Request, body []byte) (secrets []string, err error)

// Send sends a request, and follows no redirect. If the service refuses a credential that can be renewed,
// it sends the request once more with a new one.
func (s *Service) Send(ctx context.Context, transport http.RoundTripper, r Request) (Answer, error) {
	first, err := s.send(ctx, transport, r)
	if err != nil || !s.renews || !refused(first.Response) {
		return first, err
	}
	first.Body.Close()
	second, err := s.send(ctx, transport, r)
	second.Secrets = append(second.Secrets, first.Secrets...)
	return second, err
}

// refused includes 403, which is how AWS refuses an expired credential.
func refused(r *http.Response) bool {
	return r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden
}

func (s *Service) send(ctx context.Context, transport http.RoundTripper, r Request) (Answer, error) {
	var owner int64
	if s.PerRepository {
		owner = r.Repository.ID
	}
	c, err := s.connection(ctx, owner, r.Repository)
	if err != nil {
		return Answer{}, err
	}
	request, err := s.build(ctx, c, &r)
	if err != nil {
		return Answer{}, err
	}
	secrets, err := c.sign(request, r.Body)
	if err != nil {
		s.connections.CompareAndDelete(owner, c)
		return Answer{}, s.credentialError(err)
	}
	answer := Answer{Secrets: append(secrets, headerSecrets(s.headers)...), PriceFactor: cmp.Or(r.priceFactor, 1)}
	answer.Response, err = transport.RoundTrip(request) //nolint:bodyclose // the caller closes it
	switch {
	case err != nil:
		return answer, errors.New(request.URL.Host + " " + neterror.Why(err))
	case refused(answer.Response):
		s.connections.CompareAndDelete(owner, c)
	case answer.StatusCode == http.StatusOK && c.read != nil:
		c.read(answer.Response)
	}
	return answer, nil
}

func (s *Service) connection(ctx context.Context, owner int64, repository Repository) (*connection, error) {
	if held, ok := s.connections.Load(owner); ok {
		return held.(*connection), nil //nolint:forcetypeassert // only this method stores
	}
	ctx, cancel := context.WithTimeout(ctx, credentialTimeout)
	defer cancel()
	made, err := s.connect(ctx, repository)
	if err != nil {
		return nil, s.credentialError(err)
	}
	held, _ := s.connections.LoadOrStore(owner, made)
	return held.(*connection), nil //nolint:forcetypeassert // only this method stores
}

func (s *Service) credentialError(err error) error {
	if known, ok := errors.AsType[*CredentialError](err); ok {
		return known
	}
	return &CredentialError{Public: "ralphbot could not get " + s.Credential, Cause: err}
}

// build makes the service's request, without its credential.
func (s *Service) build(ctx context.Context, c *connection, r *Request) (*http.Request, error) {
	r.Header = r.Header.Clone()
	if name, renamed := s.names[strings.ToLower(r.Model)]; renamed {
		r.setModel(name)
	}
	if c.translate != nil {
		if err := c.translate(r); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.root+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.Query.Encode()
	request.Header = r.Header
	for name, values := range s.headers {
		request.Header[name] = values
	}
	return request, nil
}

// checkHeaderValue refuses what the transport would, whose own error would look like an outage.
func checkHeaderValue(name, value string) error {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return &CredentialError{Public: name + " holds a line break or another control character"}
	}
	return nil
}

// headerSecrets returns the headers' values, and also the token of one such as "Bearer TOKEN".
func headerSecrets(headers http.Header) []string {
	var secrets []string
	for _, values := range headers {
		for _, value := range values {
			_, token, _ := strings.Cut(value, " ")
			secrets = append(secrets, value, token)
		}
	}
	return secrets
}
