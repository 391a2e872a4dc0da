package loop

import (
	"maps"
	"slices"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/loop/roles"
)

// KeyMended says that the API key which an open question is about has been replaced, or has worked for
// another loop. The loop then tries that key once, so runners with different keys cannot make it ask
// again and again.
type KeyMended struct {
	Key questions.Key `json:"key"`
}

// Kind implements Event.
func (KeyMended) Kind() string { return "key-mended" }

func (e KeyMended) apply(l *Loop, _ time.Time) error {
	if q, ok := l.RefusedKey(); !ok || q.Key.Name != e.Key.Name || slices.Contains(l.TriedKeys, e.Key) {
		return ErrStale
	}
	l.TriedKeys = append(slices.Clip(l.TriedKeys), e.Key)
	l.withdrawIf(func(q questions.Question) bool { return q.Key.Name == e.Key.Name })
	return nil
}

// RefusedKey returns the open question about an API key that the provider refused, if there is one.
func (l Loop) RefusedKey() (questions.Question, bool) {
	i := slices.IndexFunc(l.Questions, func(q questions.Question) bool { return q.Answer == nil && q.Key.Name != "" })
	if i < 0 || l.Ending != "" {
		return questions.Question{}, false
	}
	return l.Questions[i], true
}

// AgentLimited says that an agent has met its usage limit, and another takes
// over until then. It costs no attempt.
type AgentLimited struct {
	Iteration int       `json:"iteration,omitempty"`
	Agent     string    `json:"agent"`
	Until     time.Time `json:"until"`
}

// Kind implements Event.
func (AgentLimited) Kind() string { return "agent-limited" }

func (e AgentLimited) apply(l *Loop, _ time.Time) error {
	l.refund(e.Iteration)
	limited := map[string]time.Time{}
	maps.Copy(limited, l.Limited)
	limited[e.Agent] = e.Until
	l.Limited = limited
	return nil
}

// ModelFor returns the config's model for an iteration. Work of the build agent on which a failure has repeated gets the stronger one.
func ModelFor(l Loop, action Action) string {
	models := l.Config.Model
	builds := action.Role == roles.Builder || action.Role == roles.Setup
	if builds && models.Escalate != "" && l.EffortAt(action.Role, action.TaskID).Escalated {
		return models.Escalate
	}
	return models.For(string(action.Role))
}
