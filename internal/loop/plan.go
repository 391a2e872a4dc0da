package loop

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
	"github.com/ralphbot/ralphbot/internal/plan"
)

// PlanState is the list of tasks, and how far the planning has come. Each task has an id that no
// other task of the loop has ever had.
type PlanState struct {
	Brief Brief  `json:"brief,omitzero"`
	Tasks []Task `json:"tasks,omitempty"`
	// TaskFile is the path in the repository of the file that the tasks are ticked in.
	TaskFile string `json:"task_file,omitempty"`
	// InOrder means that a task may not start while an earlier one runs or waits for an answer.
	InOrder bool `json:"in_order,omitempty"`
	// LastTask is the highest task number in use so far. It keeps a new task from getting the id, and
	// so the stored work, of a removed one.
	LastTask int    `json:"last_task,omitempty"`
	Planning Effort `json:"planning,omitzero"`
	Approved bool   `json:"approved,omitempty"`
	// Replanning means that the open tasks were taken out, to be planned again.
	Replanning bool `json:"replanning,omitempty"`
	// UsePlanner means that a plan in the issue is not to be taken as it is.
	UsePlanner bool `json:"use_planner,omitempty"`
}

// Brief is what the planner says about the plan as a whole.
type Brief struct {
	// Title and Summary open the pull request.
	Title       string   `json:"title,omitempty"`
	Summary     string   `json:"summary,omitempty"`
	Assumptions []string `json:"assumptions,omitempty"`
	// Promise states what the finished work must achieve. The reviewer checks the work against it.
	Promise string `json:"promise,omitempty"`
	// Answer takes the place of tasks, when the request is a question or is met already.
	Answer string `json:"answer,omitempty"`
}

// Planned carries a plan: either the plan for the issue, or the smaller tasks that replace a task
// which the planner was asked to split.
type Planned struct {
	Tasks []plan.Task `json:"tasks"`
	Brief Brief       `json:"brief,omitzero"`
	// FromIssue marks a plan that no planner wrote.
	FromIssue bool `json:"from_issue,omitempty"`
}

// Kind implements Event.
func (Planned) Kind() string { return "planned" }

func (e Planned) apply(l *Loop, _ time.Time) error {
	it, notRunning := l.endIteration(0, roles.Planner)
	if notRunning != nil && l.Replanning && !e.FromIssue {
		return ErrStale // it was begun before a maintainer asked for another
	}
	if len(e.Tasks) == 0 && (len(l.Tasks) == 0 && e.Brief.Answer == "" || it.TaskID != "") {
		return errors.New("the plan has no tasks")
	}
	l.Planning = Effort{}
	if t := l.task(it.TaskID); t != nil {
		if t.State == Pending {
			splitTask(&l.PlanState, t.ID, e.Tasks)
		}
		return nil
	}
	if l.planned() {
		return ErrStale
	}
	l.Brief = e.Brief
	l.Replanning = false
	addTasks(l, "", e.Tasks...)
	return nil
}

func (l Loop) planned() bool {
	return (len(l.Tasks) > 0 || l.Brief.Answer != "" || l.Adopted()) && !l.Replanning
}

// Task returns the task with that id.
func (p PlanState) Task(id string) (Task, bool) {
	if t := p.task(id); t != nil {
		return *t, true
	}
	return Task{}, false
}

func (p *PlanState) task(id string) *Task {
	if i := slices.IndexFunc(p.Tasks, func(t Task) bool { return t.ID == id }); i >= 0 {
		return &p.Tasks[i]
	}
	return nil
}

func (p *PlanState) pendingThat(purpose Purpose) *Task {
	if i := slices.IndexFunc(p.Tasks, func(t Task) bool { return t.Purpose == purpose && t.State == Pending }); i >= 0 {
		return &p.Tasks[i]
	}
	return nil
}

func (p PlanState) hasTaskThat(purpose Purpose) bool {
	return slices.ContainsFunc(p.Tasks, func(t Task) bool { return t.Purpose == purpose })
}

// Progress counts the tasks that need no more work, and all tasks. Dropped
// and deferred tasks are in neither number.
func (p PlanState) Progress() (done, total int) {
	for _, t := range p.Tasks {
		if t.State != Dropped && t.State != Deferred {
			total++
		}
		if t.Passes {
			done++
		}
	}
	return done, total
}

// Plan returns the tasks as tasks.json holds them.
func (p PlanState) Plan() []plan.Task {
	tasks := make([]plan.Task, len(p.Tasks))
	for i, t := range p.Tasks {
		tasks[i] = t.Task
	}
	return tasks
}

// addTasks appends tasks to the plan. The final checks and the review then have to be done again.
func addTasks(l *Loop, purpose Purpose, tasks ...plan.Task) {
	for _, t := range numberTasks(&l.PlanState, tasks) {
		t.Purpose = purpose
		l.Tasks = append(l.Tasks, t)
	}
	l.Final = nil
	l.Review.Approved = false
}

// numberTasks gives tasks the next free ids and returns them as the loop keeps them.
// Dependencies on tasks outside the batch are dropped.
func numberTasks(p *PlanState, tasks []plan.Task) []Task {
	ids := make(map[string]string, len(tasks))
	last := lastTaskNumber(p)
	for i, t := range tasks {
		ids[t.ID] = taskID(last + i + 1)
	}
	adopted := make([]Task, len(tasks))
	for i, t := range tasks {
		adopted[i].Task = renumbered(t, ids)
		adopted[i].ID = taskID(last + i + 1) // also where the given ids are missing or alike
		adopted[i].State = stateInPlan(t)
	}
	return adopted
}

// lastTaskNumber is the highest task number that was ever used.
func lastTaskNumber(p *PlanState) int {
	for _, t := range p.Tasks {
		n, _ := strconv.Atoi(strings.TrimPrefix(t.ID, "TASK-"))
		p.LastTask = max(p.LastTask, n)
	}
	return p.LastTask
}

// splitTask replaces a task that keeps failing with smaller ones, in order. The last part keeps the
// task's id, so that the tasks which depend on it and its verify command still apply.
func splitTask(p *PlanState, id string, parts []plan.Task) {
	at := slices.IndexFunc(p.Tasks, func(t Task) bool { return t.ID == id })
	whole := p.Tasks[at]
	adopted := numberTasks(p, parts)
	after := whole.Dependencies
	for i := range adopted {
		part := &adopted[i]
		part.Split = true
		part.Priority = whole.Priority
		part.Dependencies = after
		part.Allowed = whole.Allowed
		after = []string{part.ID}
	}
	last := &adopted[len(adopted)-1]
	last.ID = whole.ID
	last.Purpose = whole.Purpose
	last.Source = whole.Source
	last.Outranked = whole.Outranked
	last.Parted = true
	last.Forgiven = whole.Attempts
	last.Attempts = whole.Attempts
	last.Failures = whole.Failures
	last.AcceptanceCriteria = slices.Concat(last.AcceptanceCriteria, whole.AcceptanceCriteria)
	if whole.Verify != "" {
		last.Verify = whole.Verify
	}
	p.Tasks = slices.Replace(p.Tasks, at, at+1, adopted...)
}

// replan takes the tasks that are not done out of the plan, and has them planned
// again from the issue's text, as it now reads if that is given.
func replan(l *Loop, edited *IssueText, byPlanner bool) {
	if edited != nil {
		l.Issue.Title = edited.Title
		l.Issue.Body = edited.Body
	}
	l.refund(everyIteration)
	lastTaskNumber(&l.PlanState)
	l.Tasks = slices.DeleteFunc(l.Tasks, func(t Task) bool { return t.untouched() && t.Purpose == "" && !answersReview(l.Conversation, t.ID) })
	l.withdrawIf(func(q questions.Question) bool {
		return q.Cause == questions.ByPlan || q.Cause == questions.ByReview || (q.Role != "" && l.task(q.TaskID) == nil)
	})
	l.Replanning = true
	l.UsePlanner = byPlanner
	l.Approved = false
	l.Planning = Effort{}
	l.Review = Review{}
	l.Reconfigure = l.Reconfigure || !byPlanner // configuring looks for a plan in the issue
}

func renumbered(t plan.Task, ids map[string]string) plan.Task {
	var dependencies []string
	for _, id := range t.Dependencies {
		if renamed, ok := ids[id]; ok {
			dependencies = append(dependencies, renamed)
		}
	}
	t.ID = ids[t.ID]
	t.Dependencies = dependencies
	return t
}

// stateInPlan is the state that a plan's own marks give a task.
func stateInPlan(t plan.Task) TaskState {
	switch {
	case t.Passes:
		return Ticked
	case t.Optional:
		return Deferred
	}
	return Pending
}

func taskID(number int) string { return fmt.Sprintf("TASK-%d", number) }

// FirstTask is the id of a first plan's first task.
const FirstTask = "TASK-1"

// PlannerMayBuild reports whether the planner may build a plan of one task itself. It may if this is the first
// plan, nothing has to come before its task, and the config gives both roles to the same agent.
func PlannerMayBuild(l Loop) bool {
	const planner, builder = string(roles.Planner), string(roles.Builder)
	c := l.Config
	sameAgent := c.Agent.For(planner) == c.Agent.For(builder) && c.Model.For(planner) == c.Model.For(builder) && c.Args.For(planner) == c.Args.For(builder)
	isFirst := len(l.Tasks) == 0 && l.LastTask == 0 && len(l.FollowUps) == 0 && !l.Adopted()
	return sameAgent && isFirst && !needsApproval(l) && l.NoChecks != questions.AddChecks
}

func needsApproval(l Loop) bool {
	return (l.Config.ApprovePlan || hasOutsidersText(l) || l.Issue.Edited) && !l.Approved
}
