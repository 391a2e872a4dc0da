package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ralphbot/ralphbot/internal/clitest"
	"github.com/ralphbot/ralphbot/internal/standin/cloud"
	"github.com/ralphbot/ralphbot/internal/standin/hub"
	"github.com/ralphbot/ralphbot/internal/standin/model"
)

// noMetadata keeps every cloud's SDK from looking for a metadata service. Google's does not look once it has a file.
var noMetadata = []string{"AWS_EC2_METADATA_DISABLED=true", "AZURE_TOKEN_CREDENTIALS=EnvironmentCredential"}

// A route starts a service's stand-in, and returns the flags and variables with which an operator would use it.
type route func(t *testing.T, c *cloud.Cloud) (flags, env []string)

func serveCloud(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func writeTemp(t *testing.T, data []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(name, data, 0o600))
	return name
}

func byGateway(t *testing.T, c *cloud.Cloud) (flags, env []string) {
	url := serveCloud(t, c.Gateway())
	return []string{"--model-url=" + url, "--model-key-command=curl -fsS " + url + "/key"},
		[]string{"RALPHBOT_MODEL_HEADER=X-Title=ralphbot, for acme\n" + cloud.TeamHeader + "=" + cloud.ClientSecret}
}

func byBedrock(t *testing.T, c *cloud.Cloud) (flags, env []string) {
	url := serveCloud(t, c.Bedrock("eu-west-1"))
	return []string{"--model-provider=bedrock", "--model-url=" + url}, []string{
		"AWS_REGION=eu-west-1", "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/ralphbot",
		"AWS_WEB_IDENTITY_TOKEN_FILE=" + writeTemp(t, []byte(cloud.ClientSecret)), "AWS_ENDPOINT_URL_STS=" + url,
	}
}

var googleKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func byVertex(t *testing.T, c *cloud.Cloud) (flags, env []string) {
	key, err := googleKey()
	must(t, err)
	url := serveCloud(t, c.Vertex("acme-models", "global", &key.PublicKey))
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "project_id": "acme-models", "client_email": "ralphbot@acme-models.iam.gserviceaccount.com", "token_uri": url + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	must(t, err)
	return []string{"--model-provider=vertex", "--model-url=" + url}, []string{"GOOGLE_APPLICATION_CREDENTIALS=" + writeTemp(t, account)}
}

func byAzure(t *testing.T, c *cloud.Cloud) (flags, env []string) {
	server := httptest.NewTLSServer(c.Azure(map[string]string{"claude-haiku-4-5": "claude-haiku-4-5", "team-gpt": "gpt-5.4"}))
	t.Cleanup(server.Close)
	return []string{"--model-provider=azure", "--model-url=" + server.URL + "/openai/v1/", "--model-name=gpt-5.4=team-gpt"}, []string{
		"AZURE_TENANT_ID=acme", "AZURE_CLIENT_ID=ralphbot", "AZURE_CLIENT_SECRET=" + cloud.ClientSecret, "AZURE_AUTHORITY_HOST=" + server.URL,
		"SSL_CERT_FILE=" + writeTemp(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}
}

// routedWorld has no model of its own. Its script does the one task, and calls midway between its two requests.
func routedWorld(t *testing.T, c *cloud.Cloud, midway func()) *world {
	c.Models = model.New(func(r model.Request) model.Turn {
		turn := model.Turn{Text: "<promise>TASK-1:DONE</promise>", InputTokens: 10_000, OutputTokens: 1000}
		if r.Step == 0 {
			midway()
			turn.Text = ""
			turn.Shell = "echo finished >step.txt; " + searchSandbox
		}
		return turn
	})
	w := newWorld(t, setup{model: http.NotFoundHandler()})
	w.flags = slices.DeleteFunc(w.flags, func(flag string) bool { return strings.HasPrefix(flag, "--model-url=") })
	return w
}

// searchSandbox writes down all that an agent can read of its surroundings, but for the CLIs' own large files.
const searchSandbox = `{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find "$HOME" /tmp -type f -size -64k -print0 | xargs -0 grep -haE 'token-|secret-|ghs_'; } 2>&1 | tr '\0' '\n' >sandbox.dump`

func (w *world) startWithModel(t *testing.T, name string) *issue {
	return w.projectFrom(t, seed{files: map[string]string{configPath: usualConfig + "review: false\nmodel: " + name + "\n"}}).start(oneTask)
}

// finishedSafely checks a loop of routedWorld, whose two requests cost that much.
func (i *issue) finishedSafely(serve *server, usd float64, secrets ...string) {
	i.t.Helper()
	dump := i.git("show", i.ready("TASK-1").Head+":sandbox.dump")
	contains(i.t, "the dump", dump, "RALPH_TASK_ID=TASK-1")
	secrets = slices.Concat(secrets, i.world.secrets(), []string{cloud.ClientSecret})
	lacks(i.t, "the sandbox", dump, secrets...)
	lacks(i.t, "the log", serve.output(), secrets...)
	for name, comment := range i.said() {
		lacks(i.t, name, comment, secrets...)
	}
	if l := i.loop(); math.Abs(l.CostUSD-usd) > usd/100 || l.EstimatedUSD != 0 {
		i.t.Errorf("the loop cost $%v, of which $%v is estimated; want $%v", l.CostUSD, l.EstimatedUSD, usd)
	}
}

func TestEachRouteOutlivesItsCredential(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		route        route
		agent, model string
		usd          float64
	}{
		"gateway":         {byGateway, "claude", "claude-haiku-4-5", 0.03},
		"bedrock claude":  {byBedrock, "claude", "claude-haiku-4-5", 0.033},
		"bedrock codex":   {byBedrock, "codex", "gpt-5.4", 0.088},
		"vertex claude":   {byVertex, "claude", "claude-opus-5-6", 0.12},
		"vertex with acp": {byVertex, "acp", "gemini-3.8-flash", 0.045},
		"azure claude":    {byAzure, "claude", "claude-haiku-4-5-20251001", 0.03},
		"azure codex":     {byAzure, "codex", "gpt-5.4", 0.08},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			account := &cloud.Cloud{}
			w := routedWorld(t, account, account.Expire)
			flags, env := c.route(t, account)
			w.env = slices.Concat(noMetadata, env)
			serve := w.serve(append(flags, "--agent="+c.agent, "--acp-command="+geminiInACP)...)
			i := w.startWithModel(t, c.model)
			i.finishedSafely(serve, c.usd, account.Secrets()...)
			equal(t, "iterations", i.loop().Iterations, 1)
		})
	}
}

const geminiInACP = `mkdir -p ~/.gemini && echo '{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}' >~/.gemini/settings.json && ` +
	`GEMINI_CLI_NO_RELAUNCH=true gemini --acp --skip-trust --model "$RALPH_MODEL"`

func TestLoopsGoOnOnceAnIdentityIsMended(t *testing.T) {
	t.Parallel()
	account := &cloud.Cloud{}
	var revoke sync.Once
	w := routedWorld(t, account, func() { revoke.Do(func() { account.Disable(true); account.Expire() }) })
	flags, env := byBedrock(t, account)
	w.env = slices.Concat(noMetadata, env)
	serve := w.serve(flags...)
	i := w.projectFrom(t, seed{files: map[string]string{configPath: usualConfig + "review: false\nmodel: haiku\nlimits: {attempts_per_task: 1}\n"}}).start(oneTask)
	i.question(1, "BLOCKED", "could not get the AWS credentials", "goes on by itself")
	contains(t, "the log", serve.output(), "Not authorized to perform sts:AssumeRoleWithWebIdentity")
	account.Disable(false)
	i.goesOn()
}

func TestALoopGoesOnOnceItsMissingKeyIsSet(t *testing.T) {
	t.Parallel()
	w := routedWorld(t, &cloud.Cloud{}, nil)
	w.env = []string{"ANTHROPIC_API_KEY="}
	serve := w.serve()
	i := w.startWithModel(t, "haiku")
	i.question(1, "BLOCKED", "claude has no API key")
	serve.terminate()
	account := &cloud.Cloud{}
	account.Models = model.New(func(r model.Request) model.Turn {
		return []model.Turn{{Shell: "echo finished >step.txt"}, {Text: "<promise>TASK-1:DONE</promise>"}}[r.Step]
	})
	flags, env := byGateway(t, account)
	w.env = env
	serve.flags = append(serve.flags, flags...)
	serve.restart()
	i.goesOn()
}

// goesOn waits for a loop that has a question open to finish with no reply.
func (i *issue) goesOn() {
	i.t.Helper()
	await(i.t, "the loop to finish", func() bool { return strings.HasPrefix(i.said()["status"], "**Ready") })
	equal(i.t, "a second question", i.said()["question-2"], "")
}

func TestCopilotIsBilledToTheInstallation(t *testing.T) {
	t.Parallel()
	account := &cloud.Cloud{}
	var w *world
	w = routedWorld(t, account, func() { w.hub.ExpireTokens() })
	url := serveCloud(t, account.Copilot(func(token string) bool {
		return slices.ContainsFunc(w.hub.Tokens(), func(t hub.Token) bool {
			onlyCopilot := t.Permissions["copilot_requests"] == "write" && t.Permissions["contents"] == ""
			return t.Value == token && onlyCopilot && len(t.RepositoryIDs) == 1 && time.Until(t.ExpiresAt) > time.Minute
		})
	}))
	serve := w.serve("--model-provider=copilot", "--model-url="+url, "--agent=")
	w.hub.Grant(w.hub.Install("acme"), "copilot_requests")
	i := w.startWithModel(t, "claude-sonnet-5-5")
	i.finishedSafely(serve, 0.06)

	// Another organisation has not accepted the permission, and the first one's token does not pay for it.
	other := w.projectFrom(t, seed{owner: "globex"}).start(oneTask)
	other.question(1, "BLOCKED", "Copilot Requests")
}

func TestDoctorTriesTheRoute(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		route    route
		args     []string
		closed   string
		disabled bool
		status   int
		want     string
	}{
		"bedrock":                    {route: byBedrock, want: "ok   model +`claude-opus-5-6` answers for claude, from Amazon Bedrock with the AWS credentials"},
		"bedrock with no access":     {route: byBedrock, closed: "claude-opus-5-6", want: "is not to be had from Amazon Bedrock.*You don't have access to the model"},
		"bedrock throttles":          {route: byBedrock, status: 429, want: "is limiting requests.*HTTP 429: Too many tokens"},
		"bedrock in another region":  {route: inRegion("us-east-1"), want: "refuses the AWS credentials.*signature we calculated.*x-amz-security-token:\\[redacted\\]"},
		"bedrock with no region":     {route: inRegion(""), want: "set AWS_REGION"},
		"bedrock for gemini":         {route: byBedrock, args: []string{"--agent=gemini"}, want: "which --model-provider bedrock does not have"},
		"vertex with gemini":         {route: byVertex, args: []string{"--agent=gemini"}, want: "ok   model +`gemini-3.1-pro-preview` answers"},
		"vertex with no access":      {route: byVertex, closed: "claude-opus-5-6", want: "is not to be had from Vertex AI.*your project does not have access"},
		"vertex with a revoked key":  {route: byVertex, disabled: true, want: "could not get the Google Cloud credentials.*Invalid JWT Signature"},
		"azure with no deployment":   {route: byAzure, want: "--model-name claude-opus-5-6=NAME.*deployment for this resource does not exist"},
		"azure with a wrong secret":  {route: byAzure, disabled: true, want: "could not get the Azure credentials.*AADSTS7000215"},
		"a gateway that is down":     {route: byGateway, status: 500, want: "did not answer.*HTTP 500"},
		"a gateway that forbids":     {route: byGateway, status: 403, want: "refuses the key from `--model-key-command`.*HTTP 403"},
		"a command that has no key":  {route: byGateway, disabled: true, want: "must print the key and nothing else"},
		"a command that fails":       {route: byGateway, args: []string{"--model-key-command=echo log in first >&2; exit 3"}, want: "exit status 3.*log in first"},
		"a gateway that repeats all": {route: byGateway, args: []string{"--model-key-command=echo not-the-key"}, want: "received \\[redacted\\] for \\[redacted\\]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var answered atomic.Int64
			models := model.New(nil)
			account := &cloud.Cloud{Closed: c.closed, Models: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if c.status != 0 {
					http.Error(w, "no", c.status)
					return
				}
				answered.Add(1)
				models.ServeHTTP(w, r)
			})}
			account.Disable(c.disabled)
			flags, env := c.route(t, account)
			cmd := clitest.Command(t, slices.Concat([]string{"doctor", "--agent=claude"}, flags, c.args)...)
			cmd.Env = slices.Concat(cmd.Env, noMetadata, env)
			doctor := start(t, cmd)
			status := doctor.wait()
			matches(t, "the output", doctor.output(), "(?s)"+c.want)
			lacks(t, "the output", doctor.output(), append(account.Secrets(), cloud.ClientSecret)...)
			works := strings.HasPrefix(c.want, "ok")
			equal(t, "the exit status and the requests", fmt.Sprint(status, answered.Load()), map[bool]string{true: "0 1", false: "1 0"}[works])
		})
	}
}

func inRegion(region string) route {
	return func(t *testing.T, c *cloud.Cloud) (flags, env []string) {
		flags, env = byBedrock(t, c)
		return flags, append(env, "AWS_REGION="+region)
	}
}

func TestAStrongerModelTakesOverWhenAFailureRepeats(t *testing.T) {
	t.Parallel()
	w := servedWorld(t)
	p := w.projectFrom(t, seed{
		agent: `build() { echo "$RALPH_MODEL" >>"models-$RALPH_TASK_ID"; case $RALPH_TASK_ID/$RALPH_ATTEMPT in
			TASK-1/[12]) echo broken >step.txt ;; TASK-1/3) echo broken in another way >step.txt ;; *) rm -f step.txt ;; esac; claim "$RALPH_TASK_ID:DONE"; }`,
		files: map[string]string{configPath: usualConfig + "model: {build: small, escalate: large}\n"},
	})
	head := p.start(twoTasks).ready("TASK-1", "TASK-2").Head
	equal(t, "the first task's models", strings.Fields(p.git("show", head+":models-TASK-1")), []string{"small", "small", "large", "large"})
	equal(t, "the second task's", p.git("show", head+":models-TASK-2"), "small")
}
