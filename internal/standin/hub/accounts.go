package hub

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Every repository starts with these two users.
const (
	Maintainer = "maintainer" // has RoleWrite
	Outsider   = "outsider"   // has RoleRead, like a stranger in a public repository
)

// Role is what a user may do in a repository. Each includes those before it.
type Role int

// The roles. RoleNone cannot see the repository.
const (
	RoleNone Role = iota
	RoleRead
	RoleTriage
	RoleWrite
	RoleMaintain
	RoleAdmin
)

func (r Role) String() string {
	return [...]string{"none", "read", "triage", "write", "maintain", "admin"}[r]
}

// permission returns the role's name in GitHub's older "permission" field, which has fewer levels.
func (r Role) permission() string {
	return [...]string{"none", "read", "read", "write", "write", "admin"}[r]
}

// account is a user, a bot or an organisation.
type account struct {
	resource
	Login      string `json:"login"`
	Type       string `json:"type"`
	HTMLURL    string `json:"html_url"`
	GravatarID string `json:"gravatar_id"`
	SiteAdmin  bool   `json:"site_admin"`

	noreplyHost string
	token       string
	app         *app // of a bot
	// accessExpiry has the tokens with which the App acts for a user, until they are refreshed.
	accessExpiry map[string]time.Time
}

type app struct {
	ID          int64             `json:"id"`
	NodeID      string            `json:"node_id"`
	Slug        string            `json:"slug"`
	ClientID    string            `json:"client_id,omitempty"`
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Owner       *account          `json:"owner"`
	ExternalURL string            `json:"external_url"`
	HTMLURL     string            `json:"html_url"`
	Permissions map[string]string `json:"permissions"`
	Events      []string          `json:"events"`
	CreatedAt   time.Time         `json:"created_at"`
	UpdatedAt   time.Time         `json:"updated_at"`
}

// UserToken returns a user's personal token. A user exists from its first mention, and a login that
// ends in "[bot]" is another App's bot.
func (s *Server) UserToken(login string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.user(login).token
}

func (s *Server) user(login string) *account {
	if strings.HasSuffix(login, "[bot]") {
		return s.account(login, "Bot")
	}
	return s.account(login, "User")
}

func (s *Server) account(login, kind string) *account {
	if a, ok := s.accounts[strings.ToLower(login)]; ok {
		return a
	}
	a := &account{
		resource: s.resourceAt(kind[:1], s.URL+"/users/"+escapePath(login)),
		Login:    login, Type: kind, HTMLURL: s.URL + "/" + escapePath(login), token: "ghp_" + rand.Text() + rand.Text()[:10],
		noreplyHost: "users.noreply.github.com",
	}
	if kind == "Bot" {
		a.app = s.newApp(strings.TrimSuffix(login, "[bot]"))
	}
	s.accounts[strings.ToLower(login)] = a
	return a
}

func (s *Server) newApp(slug string) *app {
	id := s.resourceAt("A", s.URL+"/apps/"+slug)
	return &app{
		ID: id.ID, NodeID: id.NodeID, Slug: slug, Name: slug, Owner: s.user(Maintainer),
		ExternalURL: id.URL, HTMLURL: id.URL, CreatedAt: now(), UpdatedAt: now(),
		Permissions: map[string]string{
			"contents": write, "issues": write, "pull_requests": write, "checks": write,
			"metadata": read, "actions": read, "statuses": read,
		},
		Events: []string{
			"issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment", "push", "check_run",
			"workflow_run", "status", "repository",
		},
	}
}

func (a *account) MarshalJSON() ([]byte, error) {
	type fields account
	return mergeObjects((*fields)(a), linksUnder(a.URL,
		"avatar events followers following gists organizations received_events repos starred subscriptions"))
}

// linksUnder makes the NAME_url fields that GitHub's schemas require and no client here follows.
func linksUnder(base, names string) map[string]string {
	links := map[string]string{}
	for name := range strings.FieldsSeq(names) {
		links[name+"_url"] = base + "/" + name
	}
	return links
}

// mergeObjects encodes two non-empty objects with distinct keys as one.
func mergeObjects[A, B any](a A, b B) ([]byte, error) {
	first, err := json.Marshal(a)
	if err != nil {
		return nil, err
	}
	second, err := json.Marshal(b)
	if err != nil {
		return nil, err
	}
	return slices.Concat(first[:len(first)-1], []byte(","), second[1:]), nil
}

// accountWith is an account with more fields.
type accountWith[T any] struct {
	account *account
	more    T
}

func (a accountWith[T]) MarshalJSON() ([]byte, error) { return mergeObjects(a.account, a.more) }

type profile struct {
	ViewType    string    `json:"user_view_type"`
	Name        null      `json:"name"`
	Bio         null      `json:"bio"`
	Blog        null      `json:"blog"`
	Company     null      `json:"company"`
	Email       null      `json:"email"`
	Hireable    null      `json:"hireable"`
	Location    null      `json:"location"`
	Followers   int       `json:"followers"`
	Following   int       `json:"following"`
	PublicGists int       `json:"public_gists"`
	PublicRepos int       `json:"public_repos"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

func getUser(c *call) (accountWith[profile], error) {
	a, ok := c.server.accounts[strings.ToLower(c.param("login"))]
	if !ok {
		return accountWith[profile]{}, errNotFound
	}
	return accountWith[profile]{a, profile{ViewType: "public", CreatedAt: c.server.bot.app.CreatedAt, UpdatedAt: c.server.bot.app.CreatedAt}}, nil
}

type roleName struct {
	RoleName string `json:"role_name"`
}

type collaborator struct {
	roleName
	Permission string                `json:"permission"`
	User       accountWith[roleName] `json:"user"`
}

func getPermission(c *call) (*collaborator, error) {
	a, ok := c.server.accounts[strings.ToLower(c.param("login"))]
	if !ok {
		return nil, errNotFound
	}
	role := c.repo.roles[a]
	name := roleName{role.String()}
	return &collaborator{name, role.permission(), accountWith[roleName]{a, name}}, nil
}

// accountByEmail finds the account behind a noreply address, as GitHub does for a commit's author.
func (s *Server) accountByEmail(email string) *account {
	for _, a := range s.accounts {
		if strings.EqualFold(a.email(), email) {
			return a
		}
	}
	return nil
}

func (a *account) email() string { return itoa(a.ID) + "+" + a.Login + "@" + a.noreplyHost }

// HostBotOn makes the App's bot an account of a GitHub with another web host: a
// subdomain of ghe.com, or an Enterprise Server. It returns the address under which that GitHub credits the bot.
func (s *Server) HostBotOn(host string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bot.HTMLURL = "https://" + host + "/apps/" + s.AppSlug
	s.bot.noreplyHost = "users.noreply." + host
	if strings.HasSuffix(host, ".ghe.com") {
		s.bot.noreplyHost = "users.noreply.ghe.com"
	}
	return s.bot.email()
}
