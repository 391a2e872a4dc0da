// Package config reads a repository's .github/ralph.yml.
//
// [Load] applies each source on top of [Default], key by key, and reports every problem with its
// file and line. The result is stored with a loop as JSON, so a later edit of the file does not
// silently change a running loop.
//
// # Adding a key
//
// The structs in config.go are the whole schema, so a new key is a new field. Its json tag is the
// key in both YAML and JSON, and its rule tag names the validation in rules.go. Set its default in
// Default, and add it to the table in docs/config.md.
package config

import (
	"fmt"
	"time"
)

// Config is how a repository wants its loops to run.
type Config struct {
	Agent PerRole `json:"agent"`
	Model Models  `json:"model"`
	// Args are more arguments for the agent's CLI, split as a shell would.
	Args PerRole `json:"args"`
	// FallbackAgents take over, in order, while the agent is at its usage limit.
	FallbackAgents []string `json:"fallback_agents" rule:"filled"`
	// RepoTools loads the repository's agent hooks and MCP servers.
	RepoTools bool `json:"repo_tools"`
	// WebTools lets the model's provider search and fetch the web for the agent.
	WebTools bool              `json:"web_tools"`
	Image    string            `json:"image"`
	Env      map[string]string `json:"env" rule:"variable"`
	// Tools come from conda-forge, and Packages from the system's apt archive.
	Tools    map[string]Version `json:"tools,omitempty" rule:"tool"`
	Packages []string           `json:"packages,omitzero" rule:"package"`
	// Setup and Checks are nil when the key is absent, and empty when the file
	// says there are none. Neither may be omitempty, which would lose that.
	Setup    []string  `json:"setup" rule:"filled"`
	Services []Service `json:"services"`
	Checks   []Check   `json:"checks"`
	// Fix runs on the agent's work before it is judged, and may rewrite files.
	Fix []string `json:"fix" rule:"filled"`
	// RedBase says what to do with a check that already fails on the base, so that the loop need
	// not ask.
	RedBase     string   `json:"red_base" rule:"red_base"` // "" asks, "due" or "skip"
	Protected   []string `json:"protected" rule:"glob"`
	ApprovePlan bool     `json:"approve_plan"`
	// Base is the branch that the App builds on, and Branch the one it pushes to. Branch may hold
	// {number} and {slug}.
	Base    string   `json:"base"`
	Branch  string   `json:"branch"`
	Push    PushMode `json:"push" rule:"push"`
	SignOff bool     `json:"sign_off"`
	// Reviewers are logins, or teams as org/team.
	Reviewers []string `json:"reviewers" rule:"filled"`
	Review    bool     `json:"review"`
	Parallel  int      `json:"parallel" rule:"positive"`
	Limits    Limits   `json:"limits"`
	Network   Network  `json:"network"`
}

// PushMode says when the App pushes, which runs the repository's CI.
type PushMode string

// The push modes.
const (
	// PushAuto is PushEach, or PushApprove where CI could reach a secret. The file spells it "auto".
	PushAuto    PushMode = ""
	PushEach    PushMode = "each"
	PushFinal   PushMode = "final"
	PushApprove PushMode = "approve"
)

// PerRole is a setting that may differ by role. In YAML it is a map, or one
// value for all three.
type PerRole struct {
	Plan   string `json:"plan"`
	Build  string `json:"build"`
	Review string `json:"review"`
}

// For returns the value for a role, or "" if there is none. The role "setup" has that of "build".
func (p PerRole) For(role string) string {
	switch role {
	case "plan":
		return p.Plan
	case "build", "setup":
		return p.Build
	case "review":
		return p.Review
	}
	return ""
}

// Models is a PerRole with one more model.
type Models struct {
	Plan   string `json:"plan"`
	Build  string `json:"build"`
	Review string `json:"review"`
	// Escalate takes the place of Build for a task on which the same failure has come twice.
	Escalate string `json:"escalate,omitempty"`
}

// For is that of PerRole.
func (m Models) For(role string) string { return PerRole{m.Plan, m.Build, m.Review}.For(role) }

// Check is a command that judges a tree.
type Check struct {
	Name           string   `json:"name"`
	Command        string   `json:"command"`
	Dir            string   `json:"dir" rule:"inside"`
	Paths          []string `json:"paths" rule:"glob"`
	When           string   `json:"when" rule:"when"`        // "" after every task, or "final"
	Timeout        Duration `json:"timeout" rule:"positive"` // 0 leaves it to the judge
	Required       bool     `json:"required"`                // true unless the file says otherwise
	ErrorPattern   string   `json:"error_pattern" rule:"regexp"`
	WarningPattern string   `json:"warning_pattern" rule:"regexp"`
	ValuePattern   string   `json:"value_pattern" rule:"regexp"`
	Threshold      *float64 `json:"threshold"`
}

// Limits bound what one loop may spend.
type Limits struct {
	Iterations        int      `json:"iterations" rule:"positive"` // 0 grows with the plan
	AttemptsPerTask   int      `json:"attempts_per_task" rule:"positive"`
	IterationTimeout  Duration `json:"iteration_timeout" rule:"positive"`
	Time              Duration `json:"time" rule:"positive"` // of all iterations together
	CostUSD           float64  `json:"cost_usd" rule:"positive"`
	IterationsPerHour int      `json:"iterations_per_hour" rule:"positive"`
}

// Network lists the hosts that a sandbox may reach through the gateway.
type Network struct {
	Allow []string `json:"allow" rule:"host"`
}

// Default is the configuration of a repository that has no ralph.yml.
func Default() Config {
	return Config{
		Review:   true,
		Parallel: 1,
		Limits: Limits{
			AttemptsPerTask:   5,
			IterationTimeout:  Duration(30 * time.Minute),
			Time:              Duration(12 * time.Hour),
			CostUSD:           20,
			IterationsPerHour: 100,
		},
	}
}

// Duration is a time.Duration that reads and writes as "20m".
type Duration time.Duration

// String drops the zero units that time.Duration prints: "1h", not "1h0m0s".
func (d Duration) String() string {
	value := time.Duration(d)
	text := value.String()
	switch {
	case value == 0:
		return text
	case value%time.Hour == 0:
		return text[:len(text)-len("0m0s")]
	case value%time.Minute == 0:
		return text[:len(text)-len("0s")]
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	value, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("reading a duration: %w", err)
	}
	*d = Duration(value)
	return nil
}
