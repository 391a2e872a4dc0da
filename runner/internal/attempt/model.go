package attempt

import (
	"fmt"
	"time"

	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/failures"
	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/record"
)

// maxRequests ends an agent that spins on a model which costs little or nothing.
const maxRequests = 1000

// blamesModel reports whether the model's last failure explains a run without a claim.
func (t agentRun) blamesModel() bool {
	switch f := t.model.Failure; {
	case f == nil:
		return false
	case f.Kind == gateway.Other:
		// Refusals come in any words. One that precedes every answer of a fresh conversation is not the agent's doing.
		return t.Failure != "" && !t.model.Answered && !t.Resumed
	case f.Kind == gateway.NoModel, f.Kind == gateway.NoQuota:
		// A CLI may do without a second model that it only asks for a title.
		return t.Failure != "" || t.model.Halted
	}
	return true
}

// HTTPError words a provider's refusal for a person.
func HTTPError(f gateway.Failure) string {
	if f.Status == 0 {
		return f.Message
	}
	return fmt.Sprintf("HTTP %d: %s", f.Status, f.Message)
}

// modelFailed goes by the model's HTTP status, never by the agent's words.
func (a *Attempt) modelFailed(t agentRun) (record.Outcome, error) {
	f := *t.model.Failure
	said := HTTPError(f)
	// A question that names the credential ends by itself when that is changed, or works again.
	askAboutKey := func(title, detail string) (record.Outcome, error) {
		key := questions.Key{Name: f.KeyName}
		if f.KeyName != "" {
			key.Fingerprint, _ = a.Agents.Gateway.KeyState(f.KeyName)
		}
		return record.Outcome{}, record.Obstacle{Cause: questions.ByOperator, Title: title, Detail: detail, Quote: said, Key: key}
	}
	switch f.Kind {
	case gateway.NoCredential:
		a.Step.Log.Warn("there is no credential for the model", "problem", f.Message, "cause", f.Cause)
		said = f.Message
		return askAboutKey("there is no credential for the model.", "`ralphbot doctor` says more where ralphbot runs.")
	case gateway.BadKey:
		return askAboutKey(fmt.Sprintf("the model refused %s.", f.Credential), "")
	case gateway.BadWorkspace:
		return askAboutKey(f.Credential+" needs the id of its workspace.",
			fmt.Sprintf("Set `%s` to it where ralphbot runs, and start ralphbot again.", gateway.WorkspaceName))
	case gateway.NoQuota:
		return askAboutKey("there is no quota for this model with "+f.Credential+".",
			"Waiting does not help. Turn on billing for the key, or set `model` in the config to one that its plan includes.")
	case gateway.Other:
		return askAboutKey("the agent's first request to the model was refused.", "Check the account with the provider, and `model` and `args` in the config.")
	case gateway.NoModel:
		if a.Agents.Gateway.Provider() == "" {
			f.KeyName = "" // the same key works for other models, which would end the question
		}
		return askAboutKey("the model was not found, or is not open to this account.",
			"Check `model` in the config, and the account's access to it. `--model-name` says what a service calls a model.")
	case gateway.RateLimit:
		limited := loop.AgentLimited{Agent: a.Agent.Name, Until: f.RetryAt}
		return record.Outcome{Events: loop.AtUsageLimit(a.Step.Loop, limited, a.Agent.candidates, said, time.Now())}, nil
	case gateway.OverBudget:
		return record.Outcome{Events: []loop.Event{loop.BudgetSpent{}}}, nil
	case gateway.Overflow:
		return record.Failed(failures.Failure{
			Kind: failures.Overflowed, Signature: t.tree,
			Summary: "the conversation outgrew the model's context. Its edits are kept; read less at a time.",
		}), nil
	case gateway.TooManyRequests:
		return record.Failed(failures.Failure{
			Kind: failures.TimedOut, Signature: t.tree,
			Summary: fmt.Sprintf("the agent was stopped after %d requests to the model. Its edits are kept.", maxRequests),
		}), nil
	default:
		return record.Outcome{Events: []loop.Event{loop.SetBack{Reason: "the model is unavailable", Detail: said}}}, nil
	}
}
