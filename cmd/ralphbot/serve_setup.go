package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/ralphbot/ralphbot/app"
	"github.com/ralphbot/ralphbot/app/health"
	"github.com/ralphbot/ralphbot/app/setup"
	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/runner"
)

// setUp serves the stored App, and set-up while there is none, until ctx ends.
func (s *server) setUp(ctx context.Context, listener net.Listener, listening func(address string)) (err error) {
	var flow *setup.Flow
	flow, err = setup.New(setup.Options{
		Dir: s.dir, GitHubURL: s.flags.GithubURL, PublicURL: s.flags.PublicURL, Poll: s.flags.Poll, Copilot: s.flags.usesCopilot(),
		Log: s.log, Probes: app.Probes(s.queue),
		SignIn: func(next string) string { return app.SignInPath(s.flags.APIToken, next) },
		GoLive: func(stored setup.Credentials) (setup.Live, error) { return s.goLive(ctx, stored, flow) },
	})
	if err != nil {
		return err
	}
	live, err := flow.Resume(ctx)
	if err != nil {
		return err
	}
	s.parts.Go(func() error { return serveHTTP(ctx, listener, flow) })
	listening(listener.Addr().String())
	if !live {
		s.announce("ralphbot has no GitHub App yet. To create one, open this link. It works for one App, so keep it to yourself.\n\n    " +
			flow.Link(cmp.Or(s.flags.PublicURL, s.root)))
	}
	return s.parts.Wait()
}

func (s *server) goLive(ctx context.Context, stored setup.Credentials, flow *setup.Flow) (setup.Live, error) {
	c := s.flags
	c.ClientID = cmp.Or(c.ClientID, stored.ClientID)
	c.ClientSecret = cmp.Or(c.ClientSecret, stored.ClientSecret)
	gh, err := c.connect(c.adopt(stored), s.log)
	if err != nil {
		return setup.Live{}, err
	}
	live, err := s.start(ctx, c, gh, flow)
	if err == nil {
		s.log.Info("the App is live", "app_id", c.AppID, "poll", c.Poll)
		s.parts.Go(func() error { s.greet(ctx, c, gh); return nil })
	}
	return live, err
}

// checkMachine tries the model and the sandbox for the health page.
func (s *server) checkMachine(ctx context.Context, gh *github.App, repo github.ReadyRepo) []health.Item {
	model := health.Item{Subject: health.Model, Detail: "With `--role app`, this process runs no loops.", Fix: "Run `ralphbot doctor` where the runners are."}
	sandbox := model
	sandbox.Subject = health.Sandbox
	if s.runner == nil {
		return []health.Item{model, sandbox}
	}
	options := s.flags.runnerOptions(s.dir, nil)
	model = itemOf(health.Model, runner.TryModel(ctx, options, modelTrial(gh, repo)))
	if missing := s.runner.CheckAgent(); missing != nil && model.Outcome == health.Passed {
		model = itemOf(health.Model, runner.Finding{Problem: missing})
	}
	if model.Outcome == health.Failed {
		model.Fix = "Loops that wait for this go on by themselves once it works."
	}
	found := runner.TrySandbox(ctx, options)
	kind, _, _ := strings.Cut(found.Detail, "\n")
	found.Detail = "One has just started, with " + kind
	sandbox = itemOf(health.Sandbox, found)
	if sandbox.Outcome == health.Failed {
		sandbox.Fix = "Loops wait until one starts. That needs no restart."
	}
	return []health.Item{model, sandbox}
}

// modelTrial lets a repository of the App's pay for the trial, if the provider is Copilot.
func modelTrial(gh *github.App, repo github.ReadyRepo) runner.ModelTrial {
	if repo.ID == 0 {
		return runner.ModelTrial{}
	}
	return runner.ModelTrial{RepoID: repo.ID, CopilotToken: gh.Origin(loop.Issue{Installation: repo.Installation, RepoID: repo.ID}).CopilotToken}
}

// itemOf words a finding for the page. A problem's first line is ralphbot's own, and the rest is what it was told.
func itemOf(subject health.Subject, f runner.Finding) health.Item {
	if f.Problem == nil {
		return health.Item{Subject: subject, Outcome: health.Passed, Detail: f.Detail + "."}
	}
	detail, output, _ := strings.Cut(f.Problem.Error(), "\n")
	return health.Item{Subject: subject, Outcome: health.Failed, Detail: strings.TrimSuffix(detail, ":") + ".", Output: output}
}

// greet says where the dashboard is, and what GitHub makes of the App.
func (s *server) greet(ctx context.Context, c serveCommand, gh *github.App) {
	if c.Role != "runner" {
		s.announce(fmt.Sprintf("The dashboard is at %s/, and /health says whether all is in order.\nSign in with %s.", cmp.Or(c.PublicURL, s.root), s.tokenPlace()))
	}
	// Only a warning: GitHub may be down, and stored loops should go on when it is back.
	if err := gh.Check(ctx); err != nil && ctx.Err() == nil {
		s.log.Warn("GitHub does not accept the App; check --github-url, --app-id and the key", "error", err)
	} else if stored, err := setup.Load(s.dir); err == nil && stored.AppID == c.AppID {
		s.log.Info("choose the App's repositories on GitHub", "url", stored.InstallURL)
	}
}

func (s *server) announce(text string) {
	if s.flags.announce != nil {
		s.flags.announce(text)
	}
}

// tokenPlace says where the operator's token is, and never what it is.
func (s *server) tokenPlace() string {
	path := filepath.Join(s.dir, tokenFile)
	if stored, _ := os.ReadFile(path); strings.TrimSpace(string(stored)) == s.flags.APIToken {
		return "the token in " + path
	}
	return "the token that you gave as --api-token"
}

func localRoot(listener net.Addr) string {
	if address, ok := listener.(*net.TCPAddr); ok && address.IP.IsUnspecified() {
		return fmt.Sprint("http://localhost:", address.Port)
	}
	return "http://" + listener.String()
}
