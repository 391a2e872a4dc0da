package docker

import (
	"context"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

const (
	// The engine measures a container by walking its files. A measurement is followed by a rest of
	// restFactor times its length, within these bounds.
	restFactor   = 20
	shortestRest = time.Second
	longestRest  = 30 * time.Second

	// obituaryWithin is how long after its pipe's end a container's death may be announced.
	obituaryWithin = 10 * time.Second
)

// watchDisk keeps a sandbox within its disk limit, for which most engines have no quota.
func (b *backend) watchDisk(life context.Context, box *sandbox.Sandbox, id string) {
	allowed := b.Limits.Disk
	for rest := shortestRest; ; {
		select {
		case <-life.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		size := b.addedBytes(life, id)
		rest = min(max(shortestRest, restFactor*time.Since(began)), longestRest)
		if size > allowed {
			box.Exceed(sandbox.Excess{Resource: "disk", Limit: b.Limits.Disk})
			// The files stay. Later commands, such as ralphbot's own, are ended only if they add to them.
			allowed = max(size, b.addedBytes(life, id)) + 1<<20
		}
	}
}

// addedBytes is 0 if the engine does not say: it is asked again.
func (b *backend) addedBytes(ctx context.Context, id string) int64 {
	result, err := b.api.ContainerInspect(ctx, id, client.ContainerInspectOptions{Size: true})
	if err != nil || result.Container.SizeRw == nil {
		return 0
	}
	return *result.Container.SizeRw
}

// oomWatch learns whether the kernel killed the guest itself. The guest reports its commands' deaths, but
// its own takes the container with it, and only the engine's events tell of that.
type oomWatch chan bool

func (b *backend) watchForOOM(life context.Context, id string) oomWatch {
	verdict := make(oomWatch, 1)
	go func() {
		defer close(verdict)
		// Podman sends no header before the first event, so this must not hold up the start.
		stream := b.api.Events(life, client.EventsListOptions{Filters: client.Filters{}.Add("type", "container").Add("container", id)})
		for ordered := false; ; {
			select {
			case <-stream.Err:
				return
			case event := <-stream.Messages:
				// Podman has no event for OOM. A PID 1 that gets SIGKILL on nobody's order got it from the kernel.
				// Its stop and rm announce no order and so pass for OOM, which errs towards a bounded number of attempts.
				ordered = ordered || event.Action == events.ActionKill
				if event.Action == events.ActionDie {
					verdict <- !ordered && event.Actor.Attributes["exitCode"] == "137"
					return
				}
			}
		}
	}()
	return verdict
}

// killedTheGuest is true at most once.
func (w oomWatch) killedTheGuest() bool {
	select {
	case killed := <-w:
		return killed
	case <-time.After(obituaryWithin):
		return false
	}
}
