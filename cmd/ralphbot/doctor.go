package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/app/health"
	"github.com/ralphbot/ralphbot/app/setup"
	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/local"
	"github.com/ralphbot/ralphbot/internal/project"
	"github.com/ralphbot/ralphbot/internal/tui"
	"github.com/ralphbot/ralphbot/runner"
)

type doctorCommand struct {
	appFlags
	dataFlag
	agentFlags
}

func (c *doctorCommand) Run(ctx context.Context) error {
	sources, about := inspectCheckout(ctx)
	_, findings := preflight(ctx, c.dataFlag, c.agentFlags, sources, nil, nil)
	ofApp, trial := c.checkApp(ctx)
	findings = slices.Concat(ofApp, findings, c.tryModels(ctx, sources, findings, trial), about)
	for _, f := range findings {
		mark := "ok "
		text := f.Detail
		if f.Problem != nil {
			mark = "FIX"
			text = f.Problem.Error()
		}
		fmt.Printf("%s  %-12s %s\n", mark, f.Name, strings.ReplaceAll(strings.TrimSpace(tui.Text(text)), "\n", "\n"+strings.Repeat(" ", 18)))
	}
	if problems(findings) != nil {
		return exitStatus{status: exitError}
	}
	return nil
}

// checkApp returns what the health page shows of the App that the flags name, or else of the stored one.
func (c *doctorCommand) checkApp(ctx context.Context) ([]runner.Finding, runner.ModelTrial) {
	gh, err := c.openApp()
	if gh == nil {
		return []runner.Finding{{Name: string(health.App), Detail: "none yet, which only serve needs", Problem: err}}, runner.ModelTrial{}
	}
	checker := health.Checker{GitHub: gh, PublicURL: c.PublicURL}
	if c.Poll {
		checker.PollEvery = defaultPollEvery
	}
	report := checker.Check(ctx)
	var findings []runner.Finding
	for _, item := range report.Items {
		f := runner.Finding{Name: string(item.Subject), Detail: item.Detail}
		if item.Outcome == health.Failed {
			lines := []string{item.Detail, item.Output, item.Fix, item.Link.URL}
			f.Problem = errors.New(strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n"))
		}
		findings = append(findings, f)
	}
	return findings, modelTrial(gh, append(report.Repos, github.ReadyRepo{})[0])
}

// openApp returns nil, and no error, if there is no App.
func (c *doctorCommand) openApp() (*github.App, error) {
	var key []byte
	dir, err := c.path()
	if err != nil {
		return nil, err
	}
	c.PublicURL, err = setup.CleanPublicURL(c.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("--public-url: %w", err)
	}
	if c.AppID != 0 {
		key, err = os.ReadFile(c.PrivateKeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading --private-key-file: %w", err)
		}
	} else {
		stored, err := setup.Load(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		c.Poll = c.Poll || stored.Polling
		key = c.adopt(stored)
	}
	return github.New(github.Options{URL: c.GithubURL, AppID: c.AppID, PrivateKey: key})
}

// tryModels tries each model that a run here would use, unless what was found already says why none can work.
func (c *doctorCommand) tryModels(ctx context.Context, sources []config.Source, found []runner.Finding, trial runner.ModelTrial) []runner.Finding {
	if slices.ContainsFunc(found, func(f runner.Finding) bool { return f.Problem != nil && f.Name != "sandbox" && f.Name != "git" }) {
		return nil
	}
	settings, _ := config.Load(append(sources, agentOverride(c.Agent, sources)...)...) // a mistake is among what was found
	wanted := [][2]string{
		{settings.Agent.Plan, settings.Model.Plan}, {settings.Agent.Build, settings.Model.Build}, {settings.Agent.Review, settings.Model.Review},
		{settings.Agent.Build, cmp.Or(settings.Model.Escalate, settings.Model.Build)},
	}
	var findings []runner.Finding
	for i, pair := range wanted {
		if !slices.Contains(wanted[:i], pair) {
			trial.Agent = pair[0]
			trial.Model = pair[1]
			findings = append(findings, runner.TryModel(ctx, c.runnerOptions("", nil), trial))
		}
	}
	return findings
}

// inspectCheckout returns the config that a run here would have, and what is known of its task file.
func inspectCheckout(ctx context.Context) ([]config.Source, []runner.Finding) {
	checkout, err := local.FindCheckout(ctx, ".")
	if err != nil {
		return nil, []runner.Finding{{Name: "tasks", Detail: "git finds no repository here, which only run, plan and init need"}}
	}
	tasks := runner.Finding{Name: "tasks"}
	var p project.Project
	if file, err := project.Find(checkout.Root); errors.Is(err, project.ErrNotFound) {
		tasks.Detail = "no task file of the project's own; name one when you run"
	} else if err != nil {
		tasks.Detail = err.Error() // no problem: run takes a file
	} else {
		p, tasks.Problem = project.Open(file)
		if p.Tasks == nil {
			tasks.Detail = file + " is prose, and will be planned first"
		} else {
			tasks.Detail = fmt.Sprintf("%d in %s", len(p.Tasks), file)
		}
	}
	if err := checkout.CheckObjects(ctx, p.Branch); err != nil {
		return nil, []runner.Finding{tasks, {Name: "clone", Problem: err}}
	}
	sources, err := (&local.Origin{Checkout: checkout, Branch: p.Branch}).Sources(ctx, p)
	tasks.Problem = errors.Join(tasks.Problem, err)
	return sources, []runner.Finding{tasks}
}

// preflight checks all that a loop needs. The runner is nil if anything is wrong.
func preflight(ctx context.Context, data dataFlag, flags agentFlags, sources []config.Source, log *slog.Logger, progress func(string)) (*runner.Runner, []runner.Finding) {
	dir, err := data.dir()
	if err != nil {
		return nil, []runner.Finding{{Name: "data", Problem: err}}
	}
	var names []string
	for _, source := range sources {
		names = append(names, source.Name)
	}
	c, err := config.Load(sources...)
	configured := runner.Finding{Name: "config", Problem: err, Detail: cmp.Or(strings.Join(names, ", "), "none; setup and checks are detected")}
	agents := []string{flags.Agent}
	if flags.Agent == "" {
		agents = slices.Compact([]string{c.Agent.Plan, c.Agent.Build, c.Agent.Review})
	}
	options := flags.runnerOptions(dir, log)
	options.Progress = progress
	loopRunner, findings := runner.Preflight(ctx, options, agents...)
	if err != nil {
		loopRunner = nil
	}
	return loopRunner, append(findings, configured)
}

func problems(findings []runner.Finding) error {
	var all []error
	for _, f := range findings {
		if f.Problem != nil {
			all = append(all, fmt.Errorf("%s: %w", f.Name, f.Problem))
		}
	}
	return errors.Join(all...)
}
