package guest

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Arg is the first argument that makes ralphbot's executable the guest.
const Arg = "guest"

// The modes that may follow Arg. A pod needs them, since it has no way in but images and exec.
const (
	Install = "install" // DIR: lays out the Staged paths, with a copy of this executable
	Copy    = "copy"    // FROM TO: copies a folder's contents, if it exists, into another
	Await   = "await"   // NAME: serves the pipe that one Relay of that name brings
	Idle    = "idle"    // keeps a container running for a Relay, until SIGTERM
	Relay   = "relay"   // NAME: hands its stdin and stdout to Await, and stays until that ends
)

// What Install makes in its folder.
const (
	StagedExecutable = "guest/ralphbot"
	StagedAgents     = "agents"
	StagedWorkspace  = "workspace"
	StagedHome       = "home"
	StagedPasswd     = "passwd"
	StagedGroup      = "group"
)

// StatusNetworkOpen is the exit status of Await in a pod that can reach its cluster.
const StatusNetworkOpen = 3

var errNetworkOpen = errors.New("the pod's network is open")

// Main serves the host and exits, or returns the status of its failure.
func Main() int {
	if err := perform(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "ralphbot guest:", err)
		if errors.Is(err, errNetworkOpen) {
			return StatusNetworkOpen
		}
		return 1
	}
	// The host waits for this exit, and os.Exit would first sleep a second in a build with the race detector.
	syscall.Exit(0)
	return 0
}
