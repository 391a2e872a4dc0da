package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ralphbot/ralphbot/app"
	"github.com/ralphbot/ralphbot/app/health"
	"github.com/ralphbot/ralphbot/app/setup"
	"github.com/ralphbot/ralphbot/db"
	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/queue"
	"github.com/ralphbot/ralphbot/runner"
)

// server is one run of serve: what it has opened, and the parts that are running.
type server struct {
	flags    serveCommand
	log      *slog.Logger
	dir      string
	database *db.DB
	queue    *queue.Queue
	// runner is nil with --role app. noSandbox says why it had no sandbox at the start.
	runner    *runner.Runner
	noSandbox error
	parts     *errgroup.Group
	// root is where a browser on this machine finds the listener.
	root string
}

// serve runs the App until ctx ends, and calls listening once it takes requests. With no key, set-up holds the App.
func (c *serveCommand) serve(ctx context.Context, key []byte, log *slog.Logger, listening func(address string)) (err error) {
	s := &server{flags: *c, log: log}
	s.dir, err = c.dir()
	if err != nil {
		return err
	}
	var gh *github.App
	if key != nil {
		gh, err = c.connect(key, log)
		if err != nil {
			return err
		}
	}
	if err := s.openRunner(ctx); err != nil {
		return err
	}
	database, err := db.Open(ctx, db.Options{URL: c.DatabaseURL, Dir: s.dir, Log: log})
	if err != nil {
		return err
	}
	defer database.Close()
	s.database = database
	s.queue, err = queue.New(database.Pool, log)
	if err != nil {
		return err
	}
	if err := c.storeLimits(ctx, s.queue, log); err != nil {
		return err
	}
	if c.Role != "runner" {
		s.flags.APIToken, err = apiToken(c.APIToken, s.dir)
		if err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	defer listener.Close()
	s.root = localRoot(listener.Addr())
	c.APIToken = s.flags.APIToken

	s.parts, ctx = errgroup.WithContext(ctx)
	if gh == nil {
		return s.setUp(ctx, listener, listening)
	}
	live, err := s.start(ctx, s.flags, gh, nil)
	if err != nil {
		return err
	}
	s.parts.Go(func() error { return serveHTTP(ctx, listener, live.Handler) })
	listening(listener.Addr().String())
	s.greet(ctx, s.flags, gh)
	return s.parts.Wait()
}

func (c *serveCommand) connect(key []byte, log *slog.Logger) (*github.App, error) {
	return github.New(github.Options{
		URL: c.GithubURL, AppID: c.AppID, PrivateKey: key, Accounts: c.AllowAccount, DashboardURL: c.PublicURL, Log: log,
		LimitFactor: cmp.Or(c.GithubLimitFactor, 1),
	})
}

func (s *server) runnerOptions() runner.Options {
	options := s.flags.runnerOptions(s.dir, s.log)
	options.Progress = s.flags.progress
	return options
}

// openRunner lets a process with a health page start without a sandbox, which that page then asks for.
func (s *server) openRunner(ctx context.Context) (err error) {
	if s.flags.Role == "app" {
		return nil
	}
	s.runner, err = runner.New(ctx, s.runnerOptions())
	if err != nil && (s.runner == nil || s.flags.Role == "runner") {
		return err
	}
	s.noSandbox = err
	if err != nil {
		s.log.Warn("loops will wait for a sandbox", "problem", err)
	}
	if err := s.runner.CheckAgent(); err != nil {
		s.log.Warn("loops will ask for an agent", "problem", err)
	}
	return nil
}

// start starts all that needs the App, whose settings are in c. With an error, it has started nothing. flow is nil if flags name the App.
func (s *server) start(ctx context.Context, c serveCommand, gh *github.App, flow *setup.Flow) (setup.Live, error) {
	handler := app.Probes(s.queue, app.RateLimitMetrics(gh))
	var parts []func(context.Context) error
	if c.Role != "runner" {
		intake, err := app.New(app.Options{
			Queue: s.queue, GitHub: gh, WebhookSecret: c.WebhookSecret, APIToken: c.APIToken, Log: s.log, CatchUpEvery: c.catchUpEvery(), Poll: c.Poll,
			PublicURL: c.PublicURL, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Notify: c.NotifyURL, Setup: flow,
			Machine: func(ctx context.Context, repo github.ReadyRepo) []health.Item { return s.checkMachine(ctx, gh, repo) },
		})
		if err != nil {
			return setup.Live{}, err
		}
		handler = intake.Handler()
		// Apps make nearly all of the writes. What runners send fits in the margin that the apps leave.
		parts = append(parts, intake.Run, func(ctx context.Context) error { s.database.CountPeers(ctx, gh.ShareLimitsAmong); return nil })
	}
	if s.runner != nil {
		parts = append(parts, func(ctx context.Context) error { return s.work(ctx, gh) })
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, part := range parts {
		running.Add(1)
		s.parts.Go(func() error { defer running.Done(); return part(ctx) })
	}
	return setup.Live{Handler: handler, Stop: func() { cancel(); running.Wait() }}, nil
}

// sandboxRetry is how soon a sandbox that the operator has mended is noticed.
const sandboxRetry = 10 * time.Second

func (s *server) work(ctx context.Context, gh *github.App) error {
	loopRunner := s.runner
	problem := s.noSandbox
	for problem != nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(sandboxRetry):
			loopRunner, problem = runner.New(ctx, s.runnerOptions())
		}
	}
	s.parts.Go(func() error { loopRunner.KeepTidy(ctx); return nil })
	s.parts.Go(func() error { s.queue.WatchKeys(ctx, loopRunner); return nil })
	return s.queue.Work(ctx, s.flags.Concurrency, runLeased(s.queue, loopRunner, gh, s.flags.TimeSlice))
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving HTTP: %w", err)
	case <-ctx.Done():
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := server.Shutdown(parting); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
