package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/app/setup"
)

type serveCommand struct {
	Role         string `env:"RALPHBOT_ROLE" enum:"all,app,runner" default:"all" help:"app takes webhooks and writes to GitHub, runner drives loops, all does both."`
	Listen       string `env:"RALPHBOT_LISTEN" default:":8080" help:"The address to serve HTTP on."`
	DatabaseURL  string `env:"RALPHBOT_DATABASE_URL" placeholder:"URL" help:"Postgres. Default: a private server in the data folder."`
	APIToken     string `env:"RALPHBOT_API_TOKEN" placeholder:"TOKEN" help:"The bearer token for /api/v1. Default: a random one, kept in the data folder."`
	Concurrency  int    `env:"RALPHBOT_CONCURRENCY" default:"4" help:"How many tasks this process runs at once, over all its loops."`
	ClientID     string `env:"RALPHBOT_CLIENT_ID" placeholder:"ID" help:"The GitHub App's client id, for signing in to the dashboard."`
	ClientSecret string `env:"RALPHBOT_CLIENT_SECRET" placeholder:"SECRET" help:"The GitHub App's client secret."`
	NotifyURL    string `env:"RALPHBOT_NOTIFY_URL" placeholder:"URL" help:"Post questions and finished loops here, in a form that Slack accepts."`
	logFlags
	appFlags
	githubFlags
	operatorFlags
	dataFlag
	agentFlags

	// progress is for the demo, whose log is quiet.
	progress func(line string)
	// announce takes what the operator must read, whatever the log's level and format. It may be nil.
	announce func(text string)
}

// appFlags say which GitHub App this is, and how it hears from GitHub.
type appFlags struct {
	GithubURL      string `env:"RALPHBOT_GITHUB_URL" placeholder:"URL" help:"The root of GitHub's API, such as https://HOST/api/v3. Default: github.com."`
	AppID          int64  `env:"RALPHBOT_APP_ID" placeholder:"ID" help:"The GitHub App's id. Without one, serve prints a link that creates the App."`
	PrivateKeyFile string `env:"RALPHBOT_PRIVATE_KEY_FILE" type:"path" placeholder:"FILE" help:"The GitHub App's private key."`
	WebhookSecret  string `env:"RALPHBOT_WEBHOOK_SECRET" placeholder:"SECRET" help:"The GitHub App's webhook secret."`
	PublicURL      string `env:"RALPHBOT_PUBLIC_URL" placeholder:"URL" help:"Where people and GitHub reach this server: a scheme and a host, such as https://ralph.example.com."`
	Poll           bool   `env:"RALPHBOT_POLL" help:"Ask GitHub what has happened, on a machine that webhooks cannot reach."`
}

type githubFlags struct {
	CatchUpEvery      time.Duration `env:"RALPHBOT_CATCH_UP_EVERY" placeholder:"DURATION" help:"How often to look for missed webhooks, at least 1s. Default: 1m, or 15s with --poll."`
	GithubLimitFactor float64       `env:"RALPHBOT_GITHUB_LIMIT_FACTOR" default:"1" help:"How many times github.com's secondary rate limits your GitHub allows, at least 0.1."`
}

// minLimitFactor is the lowest factor at which the limits still allow a write of each priority.
const minLimitFactor = 0.1

const defaultPollEvery = 15 * time.Second

func (c *serveCommand) catchUpEvery() time.Duration {
	if c.Poll {
		return cmp.Or(c.CatchUpEvery, defaultPollEvery)
	}
	return cmp.Or(c.CatchUpEvery, time.Minute)
}

// gcPercent keeps the peak down. The heap is small, and nearly all of it is agents' output on its way through.
const gcPercent = 50

func (c *serveCommand) Run(ctx context.Context) error {
	if err := cmp.Or(c.checkServing(), c.check()); err != nil {
		return err
	}
	key, err := c.findApp()
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	log := c.logger()
	c.announce = func(text string) { fmt.Printf("\n%s\n\n", text) }
	return c.serve(ctx, key, log, func(address string) {
		log.Info("listening", "address", address, "role", c.Role)
	})
}

// checkServing also tidies the addresses.
func (c *serveCommand) checkServing() (err error) {
	c.PublicURL, err = setup.CleanPublicURL(c.PublicURL)
	if err != nil {
		return usageError("--public-url: " + err.Error())
	}
	c.NotifyURL = strings.TrimSpace(c.NotifyURL)
	notify, err := url.Parse(c.NotifyURL)
	switch {
	case c.NotifyURL != "" && (err != nil || notify.Host == "" || notify.Scheme != "https" && notify.Scheme != "http"):
		return usageError("--notify-url must be a whole URL, beginning with https:// or http://") // it may be a secret, so it is not repeated
	case c.CatchUpEvery != 0 && c.CatchUpEvery < time.Second:
		return usageError("--catch-up-every must be at least 1s")
	case !(c.GithubLimitFactor >= minLimitFactor):
		return usageError("--github-limit-factor must be at least 0.1")
	case c.Concurrency < 1:
		return usageError("--concurrency must be at least 1")
	}
	return nil
}
