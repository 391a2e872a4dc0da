package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/attempt"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/gateway"
	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
)

// A ModelTrial says whose access to a model to try. Its zero value is the default agent with its default model.
type ModelTrial struct {
	Agent, Model string
	// RepoID and CopilotToken are those of any repository of the App's, if there is one.
	RepoID       int64
	CopilotToken CopilotToken
}

// TryModel sends one cheap real request, by the route that the agent's requests take. It needs no sandbox.
func TryModel(ctx context.Context, o Options, trial ModelTrial) Finding {
	r, err := configured(o)
	if err != nil {
		return Finding{Name: "model", Problem: err}
	}
	r.agents.InImages = true // whether its CLI is there is another finding
	if trial.Agent == "" {
		trial.Agent = r.installedAgent(trial.Model)
	}
	a, err := r.agents.Pick(trial.Agent, trial.Model)
	switch {
	case err != nil:
		return Finding{Name: "model", Problem: err}
	case a.Provider == "" && a.PassEnv == "":
		return Finding{Name: "model", Detail: "Not tried, since your own command is the agent"}
	case a.Provider == "":
		return Finding{Name: "model", Detail: fmt.Sprintf("Not tried, since only %s itself uses `%s`", a.Name, a.PassEnv)}
	}
	probe := a.Probe(trial.Model)
	probe.Repository = gateway.Repository{ID: trial.RepoID, CopilotToken: trial.CopilotToken}
	service := r.gateway.Service(a.Provider)
	if failure := r.gateway.Try(ctx, probe); failure != nil {
		return Finding{Name: "model", Problem: modelProblem(service, probe.Model, *failure)}
	}
	credential := service.Credential
	if !r.gateway.HasCredential(a.Provider) {
		credential = "no key"
	}
	return Finding{Name: "model", Detail: fmt.Sprintf("`%s` answers for %s, from %s with %s", probe.Model, a.Name, service.Name, credential)}
}

// installedAgent returns the name of the default agent among those on this machine, or "" if none is ready.
func (r *Runner) installedAgent(model string) string {
	onHost := &attempt.Agents{Default: r.agents.Default, Allowed: r.agents.Allowed, ACPCommand: r.agents.ACPCommand, PassEnv: r.agents.PassEnv, Gateway: r.gateway}
	if a, err := onHost.Pick("", model); err == nil {
		return a.Name
	}
	return ""
}

// modelProblem says what to do about a failure, and then quotes the service.
func modelProblem(service *upstream.Service, model string, f gateway.Failure) error {
	said := attempt.HTTPError(f)
	var advice string
	switch f.Kind {
	case gateway.NoCredential:
		advice = f.Message
		said = ""
		if f.Cause != nil {
			said = clip.Text(f.Cause.Error(), 2000)
		}
	case gateway.BadKey:
		advice = fmt.Sprintf("%s refuses %s: replace it, or give its account access and credit", service.Name, service.Credential)
	case gateway.BadWorkspace:
		advice = fmt.Sprintf("%s needs the id of its workspace: run `export %s=…`", service.Credential, gateway.WorkspaceName)
	case gateway.NoModel, gateway.NoQuota:
		advice = fmt.Sprintf("`%s` is not to be had from %s: get access to it, set `model` in the config, or pass `--model-name %[1]s=NAME`", model, service.Name)
	case gateway.RateLimit:
		advice = service.Name + " is limiting requests: try again later, or raise the account's quota"
	case gateway.Unavailable:
		advice = service.Name + " did not answer: check its address and this machine's network, or try again later"
	default:
		advice = fmt.Sprintf("%s refuses a request for `%s`", service.Name, model)
	}
	return errors.New(strings.TrimSpace(advice + "\n" + said))
}

// TrySandbox finds whether git is there and a sandbox starts. Its Detail begins with the kind.
func TrySandbox(ctx context.Context, o Options) Finding {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, findings := Preflight(ctx, o)
	found := Finding{Name: "sandbox"}
	for _, f := range findings {
		found.Problem = errors.Join(found.Problem, f.Problem)
		if f.Name == "sandbox" {
			found.Detail = f.Detail
		}
	}
	return found
}

// CheckAgent says why the default agent cannot be used.
func (r *Runner) CheckAgent() error {
	_, err := r.agents.Pick("", "")
	return err
}
