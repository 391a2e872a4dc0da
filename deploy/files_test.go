package deploy_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/clitest"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// find returns the first group of every match, of which there must be one.
func find(t *testing.T, path, pattern string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, path), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s", path, pattern)
	}
	return found
}

func TestEverySettingIsOneThatServeHas(t *testing.T) {
	help, err := clitest.Command(t, "serve", "--help").Output()
	if err != nil {
		t.Fatal(err)
	}
	variable := regexp.MustCompile(`RALPHBOT_[A-Z_]*[A-Z]\b`) // not a mere prefix
	// In the docs, a flag that stands alone in code is ralphbot's.
	flag := regexp.MustCompile("`(--[a-z-]+)[` ]")
	known := slices.Concat(variable.FindAllString(string(help), -1), regexp.MustCompile(`--[a-z-]+`).FindAllString(string(help), -1))
	templates, _ := filepath.Glob("helm/ralphbot/templates/*")
	if len(templates) == 0 {
		t.Fatal("the chart has no templates")
	}
	for _, path := range append(templates, "helm/ralphbot/values.yaml", "compose/compose.yaml", "systemd/ralphbot.service", "../Dockerfile", "../docs/deploy.md", "../docs/sandbox.md") {
		text := read(t, path)
		names := variable.FindAllString(text, -1)
		for _, match := range flag.FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
		for _, name := range names {
			if !slices.Contains(known, name) {
				t.Errorf("%s names %s, which `ralphbot serve` does not have", path, name)
			}
		}
	}
}

func TestTheImageIsBuiltWithTheModulesGo(t *testing.T) {
	image := find(t, "../Dockerfile", `golang:(\d+\.\d+)`)
	module := find(t, "../go.mod", `(?m)^go (\d+\.\d+)`)
	if !slices.Equal(image, module) {
		t.Errorf("the Dockerfile has Go %s, and go.mod %s", image, module)
	}
}

func TestTheChartRunsAsTheImagesUser(t *testing.T) {
	user := find(t, "../Dockerfile", `(?m)^USER ([1-9]\d*):`)[0]
	for _, id := range find(t, "helm/ralphbot/templates/deployments.yaml", `(?:runAsUser|runAsGroup|fsGroup): (\d+)`) {
		if id != user {
			t.Errorf("the chart has the id %s, and the image %s", id, user)
		}
	}
}

func TestTheBuildContextLeavesOutWhatGitDoes(t *testing.T) {
	const rule = `(?m)^([^#\n].*)$`
	docker := find(t, "../.dockerignore", rule)
	git := find(t, "../.gitignore", rule)
	if !slices.Equal(docker, git) {
		t.Errorf(".dockerignore has %q, and .gitignore %q", docker, git)
	}
}

func TestComposeHasNoDefaultForASecret(t *testing.T) {
	for _, value := range find(t, "compose/compose.yaml", `(?m)^ *[A-Z_]*(?:SECRET|PASSWORD|TOKEN|KEY): (.*)`) {
		if value != "*password" && !regexp.MustCompile(`^(&\w+ )?\$\{\w+:\?.+\}$`).MatchString(value) {
			t.Errorf("%s is not a required variable", value)
		}
	}
}

func TestTheUnitSetsNothingThatStopsASandbox(t *testing.T) {
	harmful := strings.Fields("DynamicUser MemoryDenyWriteExecute ProcSubset ProtectHostname ProtectKernelLogs ProtectKernelTunables RestrictNamespaces RestrictSUIDSGID")
	for _, name := range find(t, "systemd/ralphbot.service", `(?m)^(\w+)=`) {
		if slices.Contains(harmful, name) {
			t.Errorf("the unit sets %s", name)
		}
	}
}
