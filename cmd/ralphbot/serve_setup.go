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
	"github.com/ralphbot/ralphbot/app/setup"
	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/runner"
)

// setUp serves set-up, and then the App that it creates, until ctx ends.
func (s *server) setUp(ctx context.Context, listener net.Listener, listening func(address string)) error {
	flow, err := setup.New(setup.Options{
		Dir: s.dir, GitHubURL: s.flags.GithubURL, PublicURL: s.flags.PublicURL, Poll: s.flags.Poll, Log: s.log, Probes: app.Probes(s.queue),
		Dashboard:    func() string { return app.SignInPath(s.flags.APIToken, "/") },
		SignIn:       "Later, sign in with " + s.tokenPlace("`") + ".",
		GoLive:       func(created setup.Credentials) (setup.Live, error) { return s.goLive(ctx, created) },
		CheckMachine: s.checkMachine,
	})
	if err != nil {
		return err
	}
	s.parts.Go(func() error { return serveHTTP(ctx, listener, flow) })
	listening(listener.Addr().String())
	if !flow.Resume(ctx) {
		s.announce("ralphbot has no GitHub App yet. To create one, open this link. It works for one App, so keep it to yourself.\n\n    " +
			flow.Link(cmp.Or(s.flags.PublicURL, s.root)))
	}
	return s.parts.Wait()
}

func (s *server) goLive(ctx context.Context, created setup.Credentials) (setup.Live, error) {
	c := s.flags
	gh, err := c.connect(c.adopt(created), s.log)
	if err != nil {
		return setup.Live{}, err
	}
	live, err := s.start(ctx, c, gh)
	if err == nil {
		s.log.Info("the App is live", "app_id", c.AppID, "poll", c.Poll)
		s.parts.Go(func() error { s.greet(ctx, c, gh); return nil })
	}
	return live, err
}

func (s *server) checkMachine(ctx context.Context) setup.Machine {
	if s.runner == nil {
		elsewhere := setup.Finding{Detail: "With `--role app`, this process runs no loops.", Fix: "Run `ralphbot doctor` where the runners are."}
		return setup.Machine{Key: elsewhere, Sandbox: elsewhere}
	}
	sandbox := runner.TrySandbox(ctx, s.flags.runnerOptions(s.dir, nil))
	kind, _, _ := strings.Cut(sandbox.Detail, "\n")
	sandbox.Detail = "One has just started, with " + kind + "."
	return setup.Machine{
		Key:     finding(runner.TryModel(ctx, s.runnerOptions(), runner.ModelTrial{}), "Then restart `ralphbot serve`. It keeps the App."),
		Sandbox: finding(sandbox, "Loops wait until one starts. That needs no restart."),
	}
}

// finding turns a problem into an item of the checklist. It takes the step that follows once the problem is fixed.
func finding(f runner.Finding, afterwards string) setup.Finding {
	switch {
	case f.Problem == nil:
		return setup.Finding{Outcome: setup.Passed, Detail: f.Detail}
	}
	return setup.Finding{Outcome: setup.Failed, Detail: f.Problem.Error(), Fix: afterwards}
}

// greet says where the dashboard is, and what GitHub makes of the App.
func (s *server) greet(ctx context.Context, c serveCommand, gh *github.App) {
	if c.Role != "runner" {
		s.announce(fmt.Sprintf("The dashboard is at %s/\nSign in with %s.", cmp.Or(c.PublicURL, s.root), s.tokenPlace("")))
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
func (s *server) tokenPlace(quote string) string {
	path := filepath.Join(s.dir, tokenFile)
	if stored, _ := os.ReadFile(path); strings.TrimSpace(string(stored)) == s.flags.APIToken {
		return "the token in " + quote + path + quote
	}
	return "the token that you gave as " + quote + "--api-token" + quote
}

func localRoot(listener net.Addr) string {
	if address, ok := listener.(*net.TCPAddr); ok && address.IP.IsUnspecified() {
		return fmt.Sprint("http://localhost:", address.Port)
	}
	return "http://" + listener.String()
}
