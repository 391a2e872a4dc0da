package hub

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Installation is the App on one account.
type Installation struct {
	ID      int64
	Account string

	owner       *account
	suspendedAt *time.Time
	// granted holds the permissions that it has beyond the App's usual ones.
	granted []string
}

// Install installs the App on an account, or returns the installation it has.
func (s *Server) Install(account string) *Installation {
	s.mu.Lock()
	defer s.mu.Unlock()
	owner := s.account(account, "Organization")
	if i, err := find(s.installations, func(i *Installation) bool { return i.owner == owner }); err == nil {
		return i
	}
	i := &Installation{ID: s.newID(), Account: owner.Login, owner: owner}
	s.installations = append(s.installations, i)
	return i
}

// Grant gives later tokens of an installation one more permission, such as workflows, for writing.
func (s *Server) Grant(i *Installation, permission string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i.granted = append(i.granted, permission)
}

// Token is an installation token.
type Token struct {
	Value          string
	InstallationID int64
	RepositoryIDs  []int64 // nil: all of the installation's
	Permissions    map[string]string
	ExpiresAt      time.Time
}

// Tokens lists every token minted, oldest first.
func (s *Server) Tokens() []Token {
	s.mu.Lock()
	defer s.mu.Unlock()
	return convert(s.tokens, func(t *Token) Token { return *t })
}

// ExpireTokens makes every token minted so far answer 401.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tokens {
		t.ExpiresAt = now()
	}
}

type installationJSON struct {
	ID                  int64             `json:"id"`
	AppID               int64             `json:"app_id"`
	AppSlug             string            `json:"app_slug"`
	Account             *account          `json:"account"`
	TargetID            int64             `json:"target_id"`
	TargetType          string            `json:"target_type"`
	RepositorySelection string            `json:"repository_selection"`
	AccessTokensURL     string            `json:"access_tokens_url"`
	RepositoriesURL     string            `json:"repositories_url"`
	HTMLURL             string            `json:"html_url"`
	Permissions         map[string]string `json:"permissions"`
	Events              []string          `json:"events"`
	CreatedAt           time.Time         `json:"created_at"`
	UpdatedAt           time.Time         `json:"updated_at"`
	SingleFileName      null              `json:"single_file_name"`
	SuspendedBy         null              `json:"suspended_by"`
	SuspendedAt         *time.Time        `json:"suspended_at"`
}

func (s *Server) installationJSON(i *Installation) installationJSON {
	app := s.bot.app
	return installationJSON{
		ID: i.ID, AppID: app.ID, AppSlug: app.Slug, Account: i.owner, TargetID: i.owner.ID, TargetType: i.owner.Type,
		RepositorySelection: "all", AccessTokensURL: fmt.Sprintf("%s/app/installations/%d/access_tokens", s.URL, i.ID),
		RepositoriesURL: s.URL + "/installation/repositories", HTMLURL: s.URL + "/settings/installations/" + itoa(i.ID),
		Permissions: app.Permissions, Events: app.Events, CreatedAt: app.CreatedAt, UpdatedAt: app.CreatedAt, SuspendedAt: i.suspendedAt,
	}
}

func getApp(c *call) (*app, error) { return c.server.bot.app, nil }

func listInstallations(c *call) ([]installationJSON, error) {
	return convert(page(c, c.server.installations), c.server.installationJSON), nil
}

func getRepoInstallation(c *call) (installationJSON, error) {
	return c.server.installationJSON(c.repo.installation), nil
}

type repositoryList struct {
	TotalCount   int           `json:"total_count"`
	Repositories []*repository `json:"repositories"`
}

func (s *Server) reposOf(who caller) []*repository {
	return convert(filter(s.repos, who.sees), func(r *Repo) *repository { return r.json })
}

func listRepositories(c *call) (*repositoryList, error) {
	if c.token == nil {
		return nil, refuse(http.StatusForbidden, "You must authenticate with an installation access token")
	}
	repos := c.server.reposOf(c.caller)
	return &repositoryList{len(repos), page(c, repos)}, nil
}

type tokenRequest struct {
	Repositories  []string          `json:"repositories"`
	RepositoryIDs []int64           `json:"repository_ids"`
	Permissions   map[string]string `json:"permissions"`
}

type tokenJSON struct {
	Token               string            `json:"token"`
	ExpiresAt           time.Time         `json:"expires_at"`
	Permissions         map[string]string `json:"permissions"`
	RepositorySelection string            `json:"repository_selection"`
	Repositories        []*repository     `json:"repositories,omitempty"`
}

func createToken(c *call, in tokenRequest) (*tokenJSON, error) {
	installation, err := find(c.server.installations, func(i *Installation) bool { return i.ID == c.id() })
	if err != nil {
		return nil, err
	}
	if installation.suspendedAt != nil {
		return nil, errSuspended
	}
	t := &Token{InstallationID: installation.ID, ExpiresAt: now().Add(time.Hour), Permissions: maps.Clone(c.server.bot.app.Permissions)}
	for _, permission := range installation.granted {
		t.Permissions[permission] = write
	}
	t.RepositoryIDs, err = c.server.tokenScope(installation, in)
	if err != nil {
		return nil, err
	}
	if len(in.Permissions) > 0 {
		for name, level := range in.Permissions {
			if !covers(t.Permissions[name], level) {
				return nil, refuse(http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
			}
		}
		t.Permissions = maps.Clone(in.Permissions)
		t.Permissions["metadata"] = read
	}
	// The token is as long as GitHub's, and has the dots, dashes and underscores that a redactor
	// must expect.
	t.Value = fmt.Sprintf("ghs_%d_%s.%s.%s", c.server.AppID, rand.Text(), strings.Repeat(rand.Text()+"-", 8), strings.Repeat("_"+rand.Text(), 10))
	c.server.tokens = append(c.server.tokens, t)
	out := &tokenJSON{Token: t.Value, ExpiresAt: t.ExpiresAt, Permissions: t.Permissions, RepositorySelection: "all"}
	if t.RepositoryIDs != nil {
		out.Repositories = c.server.reposOf(caller{token: t})
		out.RepositorySelection = "selected"
	}
	return out, nil
}

func (s *Server) tokenScope(installation *Installation, in tokenRequest) ([]int64, error) {
	var ids []int64
	unknownIDs := in.RepositoryIDs
	unknownNames := in.Repositories
	for _, r := range s.repos {
		if r.installation == installation && !r.notInstalled && (slices.Contains(in.RepositoryIDs, r.ID) || slices.Contains(in.Repositories, r.Name)) {
			ids = append(ids, r.ID)
			unknownIDs = filter(unknownIDs, func(id int64) bool { return id != r.ID })
			unknownNames = filter(unknownNames, func(name string) bool { return name != r.Name })
		}
	}
	if len(unknownIDs)+len(unknownNames) > 0 {
		return nil, refuse(http.StatusUnprocessableEntity,
			"There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	return ids, nil
}
