package main

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"text/template"

	"github.com/ralphbot/ralphbot/app/setup"
)

type credentialsCommand struct {
	Format      string `arg:"" optional:"" enum:"compose,compose-app,helm,helm-values,env,key" default:"compose" help:"compose is Compose's .env and compose-app its app.env; helm is the chart's Secret and helm-values its values; env is serve's variables, and key the private key."`
	DatabaseURL string `env:"RALPHBOT_DATABASE_URL" placeholder:"URL" help:"The Postgres to put in Helm's Secret."`
	dataFlag
}

//go:embed credentials.tmpl
var credentialFormats string

func (c *credentialsCommand) Run() error {
	dir, err := c.path()
	if err != nil {
		return err
	}
	stored, err := setup.Load(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("set-up has stored no App in %s: run `ralphbot serve` and open its link, or pass its --data-dir", dir)
	case err != nil:
		return err
	case c.Format == "helm" && c.DatabaseURL == "":
		return usageError("the chart's Secret also holds the address of your Postgres: pass --database-url")
	}
	app := appFlags{Poll: stored.Polling}
	app.adopt(stored)
	stored.PublicURL = app.PublicURL
	formats, err := template.New("").Funcs(template.FuncMap{"env": envValue, "yaml": yamlValue, "random": rand.Text}).Parse(credentialFormats)
	if err != nil {
		return err
	}
	var out strings.Builder
	err = formats.ExecuteTemplate(&out, c.Format, struct {
		setup.Credentials
		DatabaseURL string
		// AnySecret is never empty: Compose and the chart want one even for an App that polls.
		AnySecret string
		Poll      bool
	}{stored, c.DatabaseURL, cmp.Or(stored.WebhookSecret, rand.Text()), app.Poll})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(os.Stdout, strings.TrimSpace(out.String()))
	return err
}

// envValue quotes a value in single quotes, the only way that Compose, systemd and a shell all read
// alike.
func envValue(value string) (string, error) {
	if strings.ContainsAny(value, `'\`) {
		return "", errors.New("a value with a quote or a backslash cannot go into an env file")
	}
	return "'" + value + "'", nil
}

func yamlValue(value string) (string, error) {
	quoted, err := json.Marshal(value)
	return string(quoted), err
}
