package runner

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/agent"
	"github.com/ralphbot/ralphbot/runner/internal/attempt"
	"github.com/ralphbot/ralphbot/runner/internal/clip"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

// Finding is one thing that the preflight looked at.
type Finding struct {
	Name string
	// Detail says what was found. If there is a Problem, that says how to fix it.
	Detail  string
	Problem error
}

// Preflight checks git, the sandbox, and the agents of those names ("" is the
// default one) with their keys. It spends nothing. The Runner is nil unless all is well.
func Preflight(ctx context.Context, o Options, agents ...string) (*Runner, []Finding) {
	r, err := configured(o)
	if err != nil {
		return nil, []Finding{{Name: "flags", Problem: err}}
	}
	chosen, err := r.openSandboxes(ctx)
	findings := []Finding{checkGit(ctx), {Name: "sandbox", Detail: chosen, Problem: err}, r.checkTools()}
	seen := map[string]bool{}
	for _, name := range agents {
		a, err := r.agents.Pick(name, "")
		if !seen[a.Name] {
			findings = append(findings, r.checkAgent(ctx, a, err)...)
		}
		seen[a.Name] = true
	}
	for _, f := range findings {
		if f.Problem != nil {
			return nil, findings
		}
	}
	return r, findings
}

// checkTools says whether sandboxes can install toolchains. Loops run without that, so it is never a Problem.
func (r *Runner) checkTools() Finding {
	if r.agents.InImages {
		return Finding{Name: "tools", Detail: "from conda-forge, by the micromamba of the sandbox's image"}
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return Finding{Name: "tools", Detail: "only this machine's. For the versions that repositories ask for, install micromamba on PATH:\n" +
			"https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"}
	}
	return Finding{Name: "tools", Detail: "from conda-forge, by micromamba"}
}

// oldestGit is the first that merges without a working tree.
const oldestGit = 38

func checkGit(ctx context.Context) Finding {
	install := "install it with `sudo apt-get install git`, or your system's package manager"
	if runtime.GOOS == "darwin" {
		install = "install it with `xcode-select --install`"
	}
	out, err := exec.CommandContext(ctx, "git", "version").Output()
	if err != nil {
		return Finding{Name: "git", Problem: errors.New("git is not installed: " + install)}
	}
	f := Finding{Name: "git", Detail: strings.TrimPrefix(strings.TrimSpace(string(out)), "git version ")}
	var major, minor int
	_, _ = fmt.Sscanf(f.Detail, "%d.%d", &major, &minor)
	if major < 2 || (major == 2 && minor < oldestGit) {
		f.Problem = fmt.Errorf("git %s is older than 2.%d: https://git-scm.com/downloads has a newer one for each system", f.Detail, oldestGit)
	}
	return f
}

func (r *Runner) checkAgent(ctx context.Context, a agent.Agent, picking error) []Finding {
	switch {
	case a.Name == "":
		return []Finding{{Name: "agent", Problem: picking}}
	case a.Program == "":
		return []Finding{{Name: "agent", Detail: "your command: " + clip.Line(a.Command, 50), Problem: picking}}
	}
	cli := Finding{Name: "agent", Detail: a.Name, Problem: r.agents.CheckInstalled(a)}
	if r.agents.InImages {
		cli.Detail += ", from the sandbox's image"
	} else if cli.Problem == nil && r.host != nil {
		var version string
		version, cli.Problem = r.agentVersion(ctx, a)
		cli.Detail += " " + version
	}
	if err := r.agents.CheckKey(a); err != nil {
		return []Finding{cli, {Name: "model", Problem: err}}
	}
	return []Finding{cli}
}

// agentVersion shows that the CLI starts in a sandbox, which sees little of the host.
func (r *Runner) agentVersion(ctx context.Context, a agent.Agent) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	box, err := r.host.Backend.Start(ctx, sandbox.Spec{})
	if err != nil {
		return "", err
	}
	defer box.Close()
	output, starts, err := attempt.AskVersion(ctx, box, a)
	if err != nil || !starts {
		return "", errors.Join(err, fmt.Errorf("%s does not start in the sandbox (%s): install it again with `%s`", a.Name, clip.Line(output, 300), a.Install))
	}
	return clip.Line(output, 40), nil
}
