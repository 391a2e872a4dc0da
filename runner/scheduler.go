package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/runner/internal/attempt"
	"github.com/ralphbot/ralphbot/runner/internal/branch"
	"github.com/ralphbot/ralphbot/runner/internal/record"
)

// reloadEvery is how often a loop that could run more tasks at once looks for an answer or a free slot.
const reloadEvery = time.Second

// A scheduler starts the steps that loop.Schedule names, until it names none and all have ended.
// It decides nothing about the loop. It only tells the rules what this runner is doing and has space for.
type scheduler struct {
	lease  *lease
	writer *record.Writer
	watch  Watch

	// state holds the part of what the rules are told that cannot be asked anew each time.
	state loop.RunnerState
	// enough is set for good once the caller wants no further iteration.
	enough bool
	// drain means that something has gone wrong which is best met alone, so no iteration starts until all have ended.
	drain bool
	// ignoreEdits is set after configuring has failed. The edit is still unread then, and must not override the pause.
	ignoreEdits bool
	// failure is the first that cannot be recorded.
	failure error

	// background holds the iterations and the push that run on goroutines of their own.
	background map[*job]bool
	ended      chan *job
	// slots gives back those that are taken beyond the loop's own.
	slots []func()
	// parallel is the config's. An answer can have the loop forget its config while iterations still run.
	parallel int
	// kept holds the sandboxes of the attempts that have just ended, by task, in case another attempt follows at once.
	kept map[string]*attempt.Sandbox
}

// A job is a step on a goroutine of its own.
type job struct {
	action loop.Action
	step   *record.Step
	ctx    context.Context
	cancel context.CancelFunc
	// box is the agent's sandbox. The scheduler closes it, so that not even a panic leaves it running.
	box *attempt.Sandbox
	// err is set when the job ends.
	err error
}

func newScheduler(l *lease, writer *record.Writer, watch Watch) *scheduler {
	return &scheduler{lease: l, writer: writer, watch: watch, background: map[*job]bool{}, ended: make(chan *job), kept: map[string]*attempt.Sandbox{}}
}

func (s *scheduler) run(ctx context.Context) error {
	defer s.stop()
	for s.startAll(ctx); len(s.background) > 0; s.startAll(ctx) {
		select {
		case j := <-s.ended:
			s.finish(j)
		case <-s.nextReload():
			s.reload(ctx)
		}
	}
	return s.failure
}

// startAll starts all that may start now. A step that runs alone has ended by the time that the next is asked for.
func (s *scheduler) startAll(ctx context.Context) {
	s.returnSlots() // a loop that waits has the first claim on them
	defer s.returnSlots()
	if s.state.Pushing {
		return // nothing can start, and the kept sandboxes may be needed after it
	}
	defer s.closeKept()
	noSlot := false
	for s.failure == nil && ctx.Err() == nil {
		work, ok := loop.Schedule(s.writer.Latest(), s.runnerState(noSlot))
		switch {
		case !ok:
			return
		case work.Beside:
			s.startPush(ctx)
		case work.Kind != loop.Iterate:
			s.runAlone(ctx, work.Kind)
		case s.admit():
			s.startIteration(ctx, work.Action)
		default:
			noSlot = true
		}
	}
}

func (s *scheduler) runnerState(noSlot bool) loop.RunnerState {
	state := s.state
	open := s.lease.isOpen()
	s.drain = state.Iterations > 0 && (s.drain || !open || s.lease.diskCramped() != nil)
	state.Full = noSlot || s.enough || s.drain
	state.Edited = !s.ignoreEdits && s.lease.origin.Edited()
	state.BranchRead = open && s.lease.branch.WasRead()
	state.PushFailed = state.PushFailed || !open // only a step that runs alone can open the mirror
	return state
}

// admit asks the caller for one more iteration, and for a slot if it would run beside another.
func (s *scheduler) admit() bool {
	if s.state.Iterations > len(s.slots) && s.watch.Slot != nil {
		release, free := s.watch.Slot()
		if !free {
			return false
		}
		s.slots = append(s.slots, release)
	}
	s.enough = s.watch.Enough != nil && s.watch.Enough(s.writer.Latest())
	return !s.enough
}

func (s *scheduler) returnSlots() {
	for len(s.slots) > max(0, s.state.Iterations-1) {
		s.slots[0]()
		s.slots = s.slots[1:]
	}
}

func (s *scheduler) runAlone(ctx context.Context, action loop.ActionKind) {
	s.closeKept()
	s.state.Iterated = false
	s.state.PushFailed = false
	step := s.writer.NewStep()
	err := s.lease.open(ctx, step, action)
	if err == nil {
		err = s.lease.do(ctx, step, action)
	}
	if err != nil {
		s.ignoreEdits = action == loop.Configure
		s.fault(ctx, step, action, err)
	}
}

func (s *scheduler) startPush(ctx context.Context) {
	s.state.Pushing = true
	s.state.Iterated = false
	j := &job{action: loop.Action{Kind: loop.Push}, step: s.writer.NewStep(), box: &attempt.Sandbox{}}
	s.spawn(ctx, j, func() error { return s.lease.push(j.ctx, j.step) })
}

func (s *scheduler) startIteration(ctx context.Context, action loop.Action) {
	step := s.writer.NewStep()
	agent, err := s.recordStart(ctx, step, action)
	if err != nil && s.state.Iterations > 0 {
		s.drain = true // the cause is met again once nothing runs
		return
	}
	if err != nil {
		s.closeKept()
		s.fault(ctx, step, action.Kind, err)
		return
	}
	s.lease.budget.SetLimit(step.Loop.Budget())
	s.parallel = step.Loop.Config.Parallel
	s.state.Iterations++
	j := &job{action: action, step: step, box: cmp.Or(s.kept[action.TaskID], &attempt.Sandbox{})}
	delete(s.kept, action.TaskID)
	s.spawn(ctx, j, func() error { return s.lease.iterate(j.ctx, step, agent, j.box) })
}

// recordStart counts the iteration and its attempt before the agent runs, and makes it the step's.
func (s *scheduler) recordStart(ctx context.Context, step *record.Step, action loop.Action) (attempt.Choice, error) {
	if step.Loop.Config == nil { // a step beside this one has just recorded, and found that a person was first
		return attempt.Choice{}, loop.ErrStale
	}
	if s.state.Iterations == 0 {
		if !s.lease.isOpen() {
			s.closeKept()
		}
		if err := s.lease.open(ctx, step, action.Kind); err != nil {
			return attempt.Choice{}, err
		}
	}
	agent, err := s.lease.runner.agents.Choose(step.Loop, action)
	if err != nil {
		return agent, err
	}
	if err := step.Record(ctx, loop.Started{Role: action.Role, TaskID: action.TaskID, Agent: agent.Name, Model: agent.Model}); err != nil {
		return agent, err
	}
	step.Iteration = step.Loop.Running[len(step.Loop.Running)-1]
	return agent, nil
}

func (s *scheduler) spawn(ctx context.Context, j *job, run func() error) {
	j.ctx, j.cancel = context.WithCancel(ctx)
	s.background[j] = true
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				j.err = fmt.Errorf("%w: %v\n%s", errPanicked, cause, debug.Stack())
			}
			s.ended <- j
		}()
		j.err = run()
	}()
}

func (s *scheduler) finish(j *job) {
	defer j.cancel()
	delete(s.background, j)
	if j.action.Kind == loop.Push {
		s.state.Pushing = false
		s.state.PushFailed = j.err != nil
	} else {
		s.state.Iterations--
		s.state.Iterated = true
		s.finishIteration(j)
	}
	if s.failure != nil || errors.Is(j.err, branch.ErrMoved) { // nothing that runs could be committed
		s.interrupt()
	}
}

// finishIteration keeps the sandbox of an iteration that came to its end, and records the fault of any other.
func (s *scheduler) finishIteration(j *job) {
	if _, taken := s.kept[j.box.Task()]; j.err == nil && !taken {
		s.kept[j.box.Task()] = j.box
		return
	}
	j.box.Close()
	if j.err != nil {
		s.fault(j.ctx, j.step, j.action.Kind, j.err)
	}
}

func (s *scheduler) fault(ctx context.Context, step *record.Step, action loop.ActionKind, cause error) {
	err := s.lease.recordFault(ctx, step, action, cause, len(s.background) == 0)
	if errors.Is(err, loop.ErrStale) { // the loop has ended
		err = s.writer.Reload(context.WithoutCancel(ctx))
	}
	s.failure = cmp.Or(s.failure, err)
}

func (s *scheduler) interrupt() {
	for j := range s.background {
		j.cancel()
	}
}

func (s *scheduler) closeKept() {
	for _, box := range s.kept {
		box.Close()
	}
	clear(s.kept)
}

// stop ends whatever still runs, which is only so after a panic on the scheduler's own goroutine.
// Otherwise those steps would keep their sandboxes for as long as the process lives.
func (s *scheduler) stop() {
	s.interrupt()
	for range len(s.background) {
		j := <-s.ended
		j.box.Close()
	}
	s.closeKept()
}

func (s *scheduler) nextReload() <-chan time.Time {
	if s.drain || s.enough || s.parallel <= 1 || s.state.Iterations >= s.parallel {
		return nil
	}
	return time.After(reloadEvery)
}

// reload lets other tasks go on after an answer or a pause, while one runs long.
func (s *scheduler) reload(ctx context.Context) {
	if s.writer.Reload(ctx) != nil {
		return // the next record will meet the cause
	}
	step := s.writer.NewStep()
	if until := step.Loop.Pause.Until; !until.IsZero() && time.Now().After(until) {
		s.drain = step.Record(ctx, loop.Woke{}) != nil
	}
}
