// Package attempt runs an agent once, and says what came of it.
//
// An Attempt gives the agent a sandbox with its prompt and ralphbot's notes, holds it to its limits of
// time and money, and then reads its claim and what it wrote: a recipe, a plan, a review, or a change to the code.
// However the run ends, the agent's work, transcript and cost are stored. Nothing that the agent says is
// believed here. A change is only handed back, to be judged in another sandbox.
//
// Start reading at Attempt.Run. How one CLI is started and read is in the package agent, where a new one goes.
package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/ralphbot/ralphbot/internal/activity"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/prompt"
	"github.com/ralphbot/ralphbot/runner/internal/record"
	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/verify"
	"github.com/ralphbot/ralphbot/runner/internal/workspace"
)

// An Attempt is one run of an agent, for the step's iteration.
type Attempt struct {
	Step  *record.Step
	Agent Choice
	// Head is the commit that the agent starts from.
	Head string
	// OnlyPlans means that the caller wants a plan, and no task built.
	OnlyPlans bool

	Agents    *Agents
	Workspace *workspace.Workspace
	Mirror    *repo.Mirror
	Author    origin.Author
	// Verifier answers the agent's stop hook, and judges a claim that nothing needs to change.
	Verifier *verify.Verifier
	// Budget is shared with the attempts that run beside this one.
	Budget *gateway.Budget
	// Repository pays, if the provider is Copilot.
	Repository gateway.Repository
	Redact     func(string) string
	// TempDir takes a long transcript, and LargeFiles bounds how many are in memory on their way to the store.
	TempDir    string
	LargeFiles *semaphore.Weighted

	box *Sandbox
	// saved is the tree that the store has of this attempt. The sandbox's saving guards it.
	saved string
}

// A Result is either a change that has yet to be judged, or the end of the iteration.
type Result struct {
	Change  *verify.Change
	Outcome record.Outcome
}

// Run runs the agent in box, which the caller owns and closes. If box is not open, or is
// not that of the previous attempt at the same task, a fresh sandbox takes its place.
func (a *Attempt) Run(ctx context.Context, box *Sandbox) (Result, error) {
	a.box = box
	stopServices, err := a.prepareSandbox(ctx)
	if err != nil {
		return Result{}, err
	}
	run, drafted, err := a.takeDraft(ctx)
	if err == nil && !drafted {
		run, err = a.runAgent(ctx)
	}
	stopServices()
	if err != nil {
		return Result{}, err
	}
	return a.interpret(ctx, run)
}

// agentRun is how a run of an agent ended.
type agentRun struct {
	agent.Result
	claim    agent.Claim
	model    gateway.Report
	timedOut bool
	// excess is the sandbox's limit that ended the agent, if one did.
	excess *sandbox.Excess
	// tree is the builder's work, unless that is unusable.
	tree     string
	unusable *repo.Unusable
}

// interpret looks first at what may have cut the run short, and then at what the agent's role asked of it.
func (a *Attempt) interpret(ctx context.Context, run agentRun) (Result, error) {
	var outcome record.Outcome
	var err error
	switch role := a.Step.Iteration.Role; {
	case run.excess != nil:
		a.box.Close()
		outcome = record.Failed(overLimit(run))
	case role == roles.Setup && (run.claim.Kind == agent.Decide || run.claim.Kind == agent.Blocked):
		outcome = a.noRecipe(run.claim.Text)
	case run.claim.Kind == agent.Decide || run.claim.Kind == agent.Blocked:
		asked := loop.AgentAsked{Ask: questions.Kind(run.claim.Kind), Text: clip.Text(run.claim.Text, 8<<10), Hosts: a.Step.RefusedHosts()}
		outcome = record.Done("asked: "+clip.Line(asked.Text, 200), asked)
	case run.claim.Kind == agent.None && run.blamesModel():
		outcome, err = a.modelFailed(run)
	case run.timedOut:
		outcome = record.Failed(failures.Failure{
			Kind: failures.TimedOut, Signature: run.tree,
			Summary: fmt.Sprintf("the agent was stopped at the time limit of %s. Its edits are kept.", a.Step.Loop.Config.Limits.IterationTimeout),
		})
	case run.claim.Kind == agent.None && run.Failure != "":
		outcome = record.Failed(agentFailed(run))
	case role == roles.Setup:
		outcome, err = a.readRecipe(ctx, run)
	case role == roles.Planner:
		outcome, err = a.readPlan(ctx, run)
	case role == roles.Reviewer:
		outcome, err = a.readReview(ctx, run)
	default:
		return a.readWork(ctx, run)
	}
	return Result{Outcome: outcome}, err
}

func overLimit(run agentRun) failures.Failure {
	edits := "Its edits are kept."
	if run.excess.OfDisk() || run.unusable != nil {
		edits = "Its last edits were dropped."
	}
	return failures.Failure{Kind: failures.AgentFailed, Signature: run.excess.Resource, Summary: fmt.Sprintf("the agent was stopped: %s. %s", *run.excess, edits)}
}

func agentFailed(run agentRun) failures.Failure {
	detail := run.Failure
	if f := run.model.Failure; f != nil {
		detail += "\nThe last request to the model got " + HTTPError(*f)
	}
	return failures.Failure{
		Kind: failures.AgentFailed, Signature: run.tree, Detail: clip.Text(clip.Plain(detail), 2000),
		Summary: fmt.Sprintf("the agent failed with exit status %d.", run.Exit),
	}
}

// runAgent runs the agent. However that ends, even by ctx, its work, notes and usage are kept.
func (a *Attempt) runAgent(ctx context.Context) (agentRun, error) {
	request, err := a.request(ctx)
	if err != nil {
		return agentRun{}, err
	}
	if err := a.layOut(ctx, request.Prompt); err != nil {
		return agentRun{}, err
	}
	transcript := newTranscript(a.TempDir, request.Prompt)
	usage := &usageMeter{session: a.box.Session}
	request.OnEvent = a.showEvents(transcript, usage)

	var run agentRun
	earlier := len(a.box.Box.Excesses())
	run.Result, err = a.supervise(ctx, request, usage)
	if excesses := a.box.Box.Excesses(); len(excesses) > earlier {
		run.excess = &excesses[earlier]
	}
	if errors.Is(err, errIterationTimeout) {
		run.timedOut = true
		err = nil
	} else {
		run.claim = agent.ParseClaim(run.Final, request.Prompt)
	}
	run.model = a.box.TakeReport(a.Step)
	a.box.conversation = run.Session
	if run.Failure != "" || run.timedOut || run.model.Failure != nil {
		a.box.conversation = ""
	}
	collecting := a.collect(ctx, &run)
	a.keepTranscript(ctx, transcript)
	spent := a.Step.Spent()
	spent.Usage = run.model.Usage.Minus(usage.recorded)
	if err := cmp.Or(a.Step.Record(ctx, spent), context.Cause(ctx), err, collecting); err != nil {
		return run, err
	}
	if a.Step.Ended() {
		return run, loop.ErrStale
	}
	return run, nil
}

func (a *Attempt) request(ctx context.Context) (agent.Request, error) {
	l := a.Step.Loop
	it := a.Step.Iteration
	request := agent.Request{
		Role: string(it.Role), TaskID: it.TaskID, Iteration: it.Number, Attempt: it.Attempt, Model: a.Agent.Model, Args: a.Agent.Args,
		Env: a.box.Shell(a.Step).Environment(), RepoTools: l.Config.RepoTools, WebTools: l.Config.WebTools,
	}
	// The conversation is worth keeping while the errors change.
	if l.EffortAt(it.Role, it.TaskID).Repeats == 0 {
		request.Resume = a.box.conversation
	}
	instructions, err := a.Step.File(ctx, record.Instructions)
	if err != nil {
		return request, err
	}
	remembered, err := a.Step.File(ctx, record.Memory)
	if err != nil {
		return request, err
	}
	holds := prompt.Sandbox{Resumed: request.Resume != "", Restored: a.box.restored, Kept: a.box.kept, Lost: a.box.lost, Browser: a.box.HasBrowser()}
	holds.MayBuild = a.mayDraft()
	request.Prompt, err = prompt.Render(l, it, prompt.Background{Instructions: string(instructions), Memory: string(remembered)}, holds)
	if it.Role == roles.Builder {
		request.OnStop = a.stopHook(request.Prompt)
	}
	return request, err
}

// showEvents returns the function that writes each of the agent's events down, and tells whoever watches.
func (a *Attempt) showEvents(t *transcript, usage *usageMeter) func(agent.Event) {
	steps := newStepper(a.Step.Iteration.Role, a.Step.Iteration.Attempt > 1)
	a.Step.Doing(steps.rest, "")
	return func(e agent.Event) {
		step, wrote := steps.next(e)
		if wrote {
			a.Step.Reclassify(steps.rest, step)
		}
		e.Text = a.Redact(e.Text)
		cost := usage.unrecorded()
		a.Step.Show(activity.Activity{Step: step, Text: t.add(e), CostUSD: cost.CostUSD, EstimatedUSD: cost.EstimatedUSD})
	}
}

// collect ends whatever the agent left running, and takes its work and notes.
func (a *Attempt) collect(ctx context.Context, run *agentRun) error {
	ctx, done := record.WithGrace(ctx)
	defer done()
	a.Step.Doing(activity.Committing, "")
	if err := a.box.Box.KillAll(ctx); err != nil {
		return fmt.Errorf("ending the agent's processes: %w", err)
	}
	if a.box.task != "" && (run.excess == nil || !run.excess.OfDisk()) {
		tree, err := a.saveWork(ctx)
		if err != nil && !errors.As(err, &run.unusable) {
			return err
		}
		run.tree = tree
	}
	if a.Step.Iteration.Role == roles.Setup {
		return nil // only the recipe leaves its sandbox
	}
	said := strings.TrimSpace(clip.Text(clip.Plain(cmp.Or(run.Final, run.Failure)), 2000))
	a.Step.Append(prompt.Log, fmt.Sprintf("## %s\n\n%s\n\n", a.Step.Heading(), said))
	return cmp.Or(a.keepNotes(ctx, prompt.Learning), a.box.KeepScreenshots(ctx, a.Step))
}
