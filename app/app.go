// Package app is ralphbot's side of the conversation with GitHub: the HTTP
// routes, and the jobs behind them.
//
// A webhook is answered only once it is stored. An intake job then has package
// github confirm what it means, and gives that to the queue. Each change to a
// loop queues a sync job, which has package github show it. Webhooks that
// never came are found by catch-up jobs, which store them in the same way. An App
// keeps no state of its own, so any number may run on one database.
package app

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/app/health"
	"github.com/ralphbot/ralphbot/app/internal/signin"
	"github.com/ralphbot/ralphbot/app/setup"
	"github.com/ralphbot/ralphbot/github"
	"github.com/ralphbot/ralphbot/queue"
)

// Options are what an App is made of.
type Options struct {
	Queue         *queue.Queue
	GitHub        *github.App
	WebhookSecret string
	Log           *slog.Logger // nil discards
	// APIToken lets the operator use /api/v1. If it is empty, no token is accepted.
	APIToken string
	// CatchUpEvery is how often missed webhooks are looked for. Zero is never.
	CatchUpEvery time.Duration
	// Poll sweeps every repository that often too. It makes WebhookSecret optional, and without a secret all webhooks
	// are refused.
	Poll bool
	// PublicURL is where people and GitHub reach the App, without a trailing slash. It may be empty.
	PublicURL string
	// ClientID and ClientSecret let people sign in with GitHub. Without them, only the token opens the dashboard.
	ClientID, ClientSecret string
	// Notify is the URL that is told of questions and finished loops. It may be empty.
	Notify string
	// Machine checks, for the health page, what loops need of the machine that runs them. It may be nil.
	Machine func(context.Context, github.ReadyRepo) []health.Item
	// Setup holds the App, and lets the health page change it. It is nil if flags name the App.
	Setup *setup.Flow
}

// App serves the HTTP routes and works all of the queue's jobs.
type App struct {
	queue    *queue.Queue
	github   *github.App
	secret   []byte
	apiToken string
	log      *slog.Logger
	metrics  *metrics

	catchUpEvery time.Duration
	poll         bool

	publicURL    string
	clientID     string
	clientSecret string
	notifyURL    string

	health  healthPage
	guesses signin.Guesses
}

// New checks the options and starts nothing.
func New(o Options) (*App, error) {
	if strings.TrimSpace(o.WebhookSecret) == "" {
		o.WebhookSecret = ""
	}
	if o.WebhookSecret == "" && !o.Poll {
		return nil, errors.New("the webhook secret is empty, so anyone could pose as GitHub: set --webhook-secret to the one in the App's settings")
	}
	if o.Queue == nil || o.GitHub == nil {
		return nil, errors.New("creating the app: it needs a queue and a GitHub App")
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	checker := health.Checker{GitHub: o.GitHub, PublicURL: o.PublicURL, Machine: o.Machine}
	if o.Poll {
		checker.PollEvery = o.CatchUpEvery
	}
	return &App{
		health: healthPage{checker: checker, reports: o.Queue.Reports, setup: o.Setup},
		queue:  o.Queue, github: o.GitHub, secret: []byte(o.WebhookSecret), apiToken: o.APIToken,
		log: o.Log, metrics: newMetrics(), catchUpEvery: o.CatchUpEvery, poll: o.Poll,
		publicURL: o.PublicURL, clientID: o.ClientID, clientSecret: o.ClientSecret, notifyURL: o.Notify,
	}, nil
}

// Handler serves the webhook, the API, the dashboard and the probes.
func (a *App) Handler() http.Handler {
	router := probes(a.queue, a.metrics.webhooks, a.metrics.jobs, RateLimitMetrics(a.github))
	router.Post("/webhook", a.receive)
	router.Route("/api/v1", a.routeAPI)
	router.HandleFunc("/setup", setup.Closed)
	router.HandleFunc("/setup/*", setup.Closed)
	a.routeWeb(router)
	return router
}

// Run works the jobs until ctx ends, then gives the running ones a few seconds to finish.
func (a *App) Run(ctx context.Context) error {
	handlers := queue.Handlers{Intake: a.intake, Sync: a.sync, RetryAfter: github.RetryAfter, Gone: github.Gone}
	if a.catchUpEvery > 0 {
		c := &catchUp{
			github: a.github, targets: a.queue.CatchUp, inbox: inbox{a.queue, a.metrics},
			log: a.log, period: a.catchUpEvery, poll: a.poll,
		}
		handlers.FirstTargets = firstTargets
		handlers.CatchUp = func(jobCtx context.Context, t queue.Target, state []byte) queue.SearchResult {
			// A search only reads, so it need not hold up a shutdown.
			jobCtx, cancel := context.WithCancel(jobCtx)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return c.search(jobCtx, t, state)
		}
	}
	if a.notifyURL != "" {
		handlers.Notify = a.notify
	}
	return a.queue.RunJobs(ctx, handlers)
}
