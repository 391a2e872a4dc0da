// Package failures describes why an attempt at a task, a plan or a review did not count as done.
// The rules decide by a failure's Kind what happens next, and the next prompt quotes its text.
package failures

// Failure is why an attempt did not count as done.
type Failure struct {
	Kind Kind `json:"kind"`
	// Summary is one line for people, and Detail the part of the output that matters.
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
	// Signature is equal for two failures that differ only in details such as times and memory
	// addresses.
	Signature string `json:"signature,omitempty"`
	// Findings holds the key of each thing that was refused, by which a maintainer can allow it.
	Findings []string `json:"findings,omitempty"`
	// Patch shows that maintainer what was refused. It is empty if that holds a secret.
	Patch string `json:"patch,omitempty"`
	// Hosts were refused by the gateway during the attempt.
	Hosts []string `json:"hosts,omitempty"`
	// Logs names the stored files that hold the whole output.
	Logs []string `json:"logs,omitempty"`
}

// Kind sorts failures by what should happen next.
type Kind string

// The kinds of failure.
const (
	RedChecks   Kind = "checks"
	Refused     Kind = "guard"
	Collided    Kind = "conflict"
	NoChange    Kind = "no-change"
	Unusable    Kind = "unusable"
	NoClaim     Kind = "no-claim"
	BadPlan     Kind = "bad-plan"
	TimedOut    Kind = "timeout"
	Overflowed  Kind = "overflow"
	AgentFailed Kind = "agent-failed"
	RunnerDied  Kind = "interrupted"
)
