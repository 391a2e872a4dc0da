package sandboxtest

import (
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// Pods marks a back end whose sandboxes are slow to start, and have a route that a policy closes.
type Pods struct {
	sandbox.Backend
	Server string // an address that a pod would reach without the policy
	shared *sandbox.Sandbox
}

// forCase lets the cases that need only an empty sandbox take turns in one, and the others run at once.
func (p Pods) forCase(t *testing.T, name string, shared func() (*sandbox.Sandbox, error)) Pods {
	switch {
	case name == "prune": // would remove the others' snapshots
	case name == "close" || name == "one builder" || strings.Contains(name, "snapshot") || strings.Contains(name, "gateway"):
		t.Parallel()
	default:
		var err error
		p.shared, err = shared()
		Must(t, err)
		Must(t, p.shared.KillAll(t.Context()))
		Sh(t, p.shared, "chmod -R u+rwx . ~; find . ~ -mindepth 1 -delete")
	}
	return p
}

func startFor(t *testing.T, b sandbox.Backend) (*sandbox.Sandbox, error) {
	s, err := b.Start(t.Context(), sandbox.Spec{})
	if err == nil {
		t.Cleanup(func() { Must(t, s.Close()) })
	}
	return s, err
}
