package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ralphbot/ralphbot/internal/evidence"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/metering"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/verdicts"
	"github.com/ralphbot/ralphbot/queue"
)

const eventsPerRead = 2000

// entry is one item of the timeline: an iteration with its result, or one other event.
type entry struct {
	// ID stays the same as the timeline grows.
	ID   string
	At   time.Time
	Mark mark
	// Title says what happened, and Text what came of it. Said is a person's or an agent's Markdown, and Quote a program's output.
	Title, Text, Said, Quote string
	Links                    []link
	Checks                   []check
	// Notes are what else the judge found.
	Notes []string

	// The rest is set for an iteration.
	Iteration int
	Agent     string
	Seconds   float64
	Usage     metering.Usage
	// Diff is empty if the iteration changed nothing. Unpushed means that its commit is not on GitHub yet.
	Diff     string
	Unpushed bool
	taskID   string
	// occasion says when its checks ran, as in "in iteration 3".
	occasion string
}

type check struct {
	Mark                                      mark
	Name, Result, Text, Command, Excerpt, Log string
	Seconds                                   float64
}

// timelineBuilder turns a loop's events, given oldest first, into the entries of its timeline. All events of one
// iteration go into one entry.
type timelineBuilder struct {
	summary
	files   files
	entries []*entry
	// iterations are the entries of iteration 1, 2, …, and open those without a result.
	iterations, open []*entry
	// event is the one that is being added.
	event queue.Event
	// named is the iteration that this event names, if any.
	named *entry
	// asked counts the loop's questions that have been added.
	asked int
}

// timeline returns a loop's entries, oldest first. The caller must have checked that the viewer may read the loop.
func (d dashboard) timeline(ctx context.Context, s summary, kept files) ([]*entry, error) {
	b := &timelineBuilder{summary: s, files: kept}
	for more := true; more; {
		events, err := d.reports.Events(ctx, s.Loop.ID, b.event.Version, b.event.Position, eventsPerRead)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			b.addEvent(e)
		}
		more = len(events) == eventsPerRead
	}
	b.finish()
	return b.entries, nil
}

func (b *timelineBuilder) addEvent(e queue.Event) {
	if e.Version != b.event.Version {
		b.addQuestions(func(q questions.Question) bool { return q.AskedAt.Before(e.At) })
	}
	b.event = e
	b.named = nil
	if n := int(gjson.GetBytes(e.JSON, "iteration").Int()); n >= 1 && n <= len(b.iterations) {
		b.named = b.iterations[n-1]
	}
	handle, known := eventHandlers[e.Kind]
	if !known || handle(b, e.JSON) != nil {
		b.add(plain, fmt.Sprintf("Event `%s`", e.Kind)) // from a newer ralphbot
	}
}

// addQuestions adds the questions that are due. A question has no event of its own, so it is placed by its time.
func (b *timelineBuilder) addQuestions(due func(questions.Question) bool) {
	for ; b.asked < len(b.Loop.Questions); b.asked++ {
		q := b.Loop.Questions[b.asked]
		if q.AskedAt.IsZero() {
			continue // it was never shown
		}
		if !due(q) {
			return
		}
		b.entries = append(b.entries, &entry{ID: fmt.Sprint("question-", q.ID), At: q.AskedAt, Mark: asking, Title: "Asked a maintainer", Text: titleOf(q)})
	}
}

func (b *timelineBuilder) finish() {
	b.addQuestions(func(questions.Question) bool { return true })
	now := running(b.Entry)
	for _, m := range b.open {
		if !slices.ContainsFunc(now, func(it loop.Iteration) bool { return it.Number == m.Iteration }) {
			m.Mark = paused
			m.Text = "Not finished."
		}
	}
}

func (b *timelineBuilder) add(m mark, title string) *entry {
	added := &entry{ID: fmt.Sprintf("event-%d-%d", b.event.Version, b.event.Position), At: b.event.At, Mark: m, Title: title}
	b.entries = append(b.entries, added)
	return added
}

func (b *timelineBuilder) start(e loop.Started) {
	m := b.add(mark{"info", "run", "Running"}, job(b.Loop, e.Role, e.TaskID))
	b.iterations = append(b.iterations, m)
	m.Iteration = len(b.iterations)
	m.Agent = e.Agent
	m.taskID = e.TaskID
	m.occasion = fmt.Sprint("in iteration ", m.Iteration)
	m.Diff = b.files.url(diffName(m.Iteration))
	if m.Diff != "" {
		m.Links = append(m.Links, link{Text: "Changes", URL: m.Diff})
	}
	if e.Model != "" {
		m.Agent += " (" + e.Model + ")"
	}
	for _, transcript := range b.files.links(fmt.Sprintf("transcripts/%04d-", m.Iteration)) {
		m.Links = append(m.Links, link{Text: "Transcript", URL: transcript.URL})
	}
	// An earlier iteration at the same work was ended by a person's command.
	if i := slices.IndexFunc(b.open, func(o *entry) bool { return o.taskID == e.TaskID }); i >= 0 {
		b.open[i].Mark = paused
		b.open[i].Text = "Not finished."
		b.open = slices.Delete(b.open, i, i+1)
	}
	b.open = append(b.open, m)
}

func (b *timelineBuilder) addUsage(e loop.Spent) {
	if b.named == nil {
		return
	}
	b.named.Usage = b.named.Usage.Plus(e.Usage)
	for _, seconds := range e.Steps {
		b.named.Seconds += seconds
	}
}

// setResult gives an iteration its result: the one that the event names, or else the latest.
// Without such an open iteration the result is a entry of its own.
func (b *timelineBuilder) setResult(m mark, result string) *entry {
	i := len(b.open) - 1
	if b.named != nil {
		i = slices.Index(b.open, b.named)
	}
	if i < 0 {
		return b.add(m, result)
	}
	ended := b.open[i]
	ended.Mark = m
	ended.Text = result
	b.open = slices.Delete(b.open, i, i+1)
	return ended
}

// interrupt ends the iteration that the event names, or else all that run. Between iterations it adds nothing,
// since the question or the next entry explains what happened.
func (b *timelineBuilder) interrupt(why string) {
	b.open = slices.DeleteFunc(b.open, func(m *entry) bool {
		ends := b.named == nil || b.named == m
		if ends {
			m.Mark = paused
			m.Text = why + " It cost no attempt."
		}
		return ends
	})
}

func (b *timelineBuilder) addVerdict(m *entry, v verdicts.Verdict) {
	for _, c := range v.Checks {
		outcome := outcomes[c.Outcome]
		if c.Empty() {
			outcome = plain
		}
		m.Checks = append(m.Checks, check{outcome, c.Name, strings.ToLower(outcomes[c.Outcome].Label), c.Describe(), c.Command, c.Excerpt, b.files.url(c.Log), c.Seconds})
	}
	if len(v.Checks) == 0 {
		m.Notes = append(m.Notes, "No check was run.")
	}
	if v.Untested {
		m.Notes = append(m.Notes, "Untested: no test ran.")
	}
	if len(v.Unchecked) > 0 {
		m.Notes = append(m.Notes, "Not checked: the changes in `"+strings.Join(evidence.Folders(v.Unchecked), "`, `")+"`.")
	}
	if v.Proof != nil {
		m.Notes = append(m.Notes, v.Proof.Describe())
	}
	for _, r := range v.Remarks {
		note := r.Text
		if r.Path != "" {
			note = fmt.Sprintf("Look at `%s`: %s", r.Path, r.Text)
		}
		m.Notes = append(m.Notes, note)
	}
}

// addLogs links to the logs of an iteration whose event holds no verdict.
func (b *timelineBuilder) addLogs(m *entry) {
	for _, log := range b.files.links(fmt.Sprintf("logs/%04d-", m.Iteration)) {
		m.Links = append(m.Links, link{Text: "Log of " + log.Text, URL: log.URL})
	}
}

// eventHandler adds one kind of event, given as JSON, to the timeline.
type eventHandler func(*timelineBuilder, []byte) error

func decoding[E any](handle func(*timelineBuilder, E)) eventHandler {
	return func(b *timelineBuilder, data []byte) error {
		var e E
		err := json.Unmarshal(data, &e)
		if err == nil {
			handle(b, e)
		}
		return err
	}
}
