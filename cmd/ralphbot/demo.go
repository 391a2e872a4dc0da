package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/ralphbot/ralphbot/internal/demo"
	"github.com/ralphbot/ralphbot/internal/rmtree"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
	"github.com/ralphbot/ralphbot/internal/text"
	"github.com/ralphbot/ralphbot/runner"
)

// maxIssue is GitHub's limit on an issue's body.
const maxIssue = 64 << 10

type demoCommand struct {
	Repo   string            `type:"existingdir" placeholder:"DIR" help:"Work on a copy of this git repository instead of the sample project."`
	Story  storyCommand      `cmd:"" default:"withargs" help:"Take one issue to its pull request (the default)."`
	Github demoGitHubCommand `cmd:"" help:"Serve only the stand-in GitHub, to try 'ralphbot serve' by hand."`
}

type storyCommand struct {
	Issue string `type:"existingfile" placeholder:"FILE" help:"The issue to label. Its first line is the title."`
	Out   string `type:"path" placeholder:"DIR" help:"Leave a clone on the pull request's branch here."`
	Web   bool   `help:"Watch it on the dashboard, which stays up until Ctrl-C."`
	agentFlags
}

func (c *storyCommand) Run(ctx context.Context, parent *demoCommand) error {
	story, err := c.story(parent.Repo)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "ralphbot-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = rmtree.Remove(dir) }()
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	loopRunner, err := runner.New(ctx, c.runnerOptions(dir, log))
	if err != nil {
		return err
	}
	if err := loopRunner.CheckAgent(); err != nil {
		return err
	}
	gh, err := demo.StartGitHub(hub.Options{Dir: filepath.Join(dir, "github")}, parent.Repo)
	if err != nil {
		return err
	}
	defer gh.Close()

	serve := serveCommand{
		Role: "all", Listen: "127.0.0.1:0", Concurrency: 1, dataFlag: dataFlag{dir}, agentFlags: c.agentFlags,
		appFlags: appFlags{GithubURL: gh.URL, AppID: gh.AppID, WebhookSecret: gh.WebhookSecret},
		progress: func(line string) { fmt.Fprintln(os.Stderr, line) },
	}
	web := newWebDemo()
	serve.APIToken = web.token
	serving, stop := context.WithCancel(ctx)
	defer stop()
	played := make(chan error, 1)
	err = serve.serve(serving, gh.PrivateKeyPEM, log, func(address string) {
		gh.SetWebhookURL("http://" + address + "/webhook")
		go func() {
			defer stop()
			if c.Web {
				web.play(serving, gh, story, address)
				played <- nil
			} else {
				played <- gh.Play(serving, story)
			}
		}()
	})
	if err != nil {
		return err
	}
	err = <-played
	if unanswered := new(demo.Unanswered); errors.As(err, &unanswered) {
		return exitStatus{cmp.Or(map[string]int{"BLOCKED": exitBlocked, "LIMIT": exitLimit}[unanswered.Kind], exitDecide), err}
	}
	return err
}

// story builds the demo from the flags, and prints which parts of it are scripted. It chooses the
// scripted agent if the flags name neither an agent nor an issue.
func (c *storyCommand) story(repo string) (demo.Story, error) {
	story := demo.Story{Answers: os.Stdin, Out: os.Stdout, CloneTo: c.Out}
	if entries, _ := os.ReadDir(c.Out); len(entries) > 0 {
		return story, usageError("--out " + c.Out + " is not empty")
	}
	if c.Issue != "" {
		request, err := text.ReadFile(c.Issue, maxIssue)
		if err != nil {
			return story, err
		}
		story.Title, story.Body = text.SplitTitle(request)
		if story.Title == "" {
			return story, usageError("--issue " + c.Issue + " is empty")
		}
	} else if repo != "" {
		return story, usageError("--repo needs --issue FILE, which says what to do in that repository")
	}
	fmt.Println("GitHub is a stand-in on this machine; nothing is sent to the real one.")
	if c.Agent == "" && c.AgentCommand == "" && c.Issue == "" {
		c.AgentCommand = demo.Agent
		story.Answers = strings.NewReader("1")
		if c.Web {
			c.AgentCommand = demo.SlowAgent()
		}
		fmt.Println("The agent and the maintainer are scripted. Postgres, git, the sandbox and the\nchecks are real.")
	} else {
		fmt.Println("You are the maintainer: type a line to answer a question.")
	}
	return story, nil
}

type demoGitHubCommand struct {
	Listen     string `default:"127.0.0.1:0" help:"The address to serve on."`
	WebhookURL string `default:"http://127.0.0.1:8080/webhook" help:"Where to send webhooks."`
	EnvFile    string `type:"path" placeholder:"FILE" help:"Write the settings for serve, curl and git here, instead of printing them."`
	NoApp      bool   `help:"Start with no App, for serve's set-up to create one."`
}

func (c *demoGitHubCommand) Run(ctx context.Context, parent *demoCommand) error {
	dir, err := os.MkdirTemp("", "ralphbot-github-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	gh, err := demo.StartGitHub(hub.Options{Dir: filepath.Join(dir, "repos"), Listen: c.Listen, WebhookURL: c.WebhookURL}, parent.Repo)
	if err != nil {
		return err
	}
	defer gh.Close()
	keyFile := filepath.Join(dir, "app.pem")
	if err := os.WriteFile(keyFile, gh.PrivateKeyPEM, 0o600); err != nil {
		return err
	}
	env := gh.AppEnv(keyFile) + gh.Env()
	if c.NoApp {
		gh.RemoveApp()
		env = gh.Env()
	}
	if c.EnvFile == "" {
		fmt.Print(env)
	} else if err := renameio.WriteFile(c.EnvFile, []byte(env), 0o600); err != nil {
		return fmt.Errorf("writing --env-file: %w", err)
	}
	fmt.Fprintf(os.Stderr, "A stand-in GitHub serves demo/project at %s and sends webhooks to %s.\nIt forgets everything when you press Ctrl-C.\n", gh.URL, c.WebhookURL)
	<-ctx.Done()
	return nil
}
