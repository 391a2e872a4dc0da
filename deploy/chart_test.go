//go:build engines

package deploy_test

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/kubetest"
)

const (
	chart    = "helm/ralphbot"
	required = "image=localhost/absent:1,sandbox.image=localhost/absent:2,existingSecret=ralphbot,runner.existingSecret=model,github.appId=12345678"
	optional = "ingress.enabled=true,ingress.host=ralph.example.com,ingress.className=edge,ingress.tlsSecret=tls,imagePullSecret=pull," +
		"sandbox.runtimeClass=gvisor,sandbox.nodeSelector.pool=ci,sandbox.nodeSelector.zone=a,sandbox.deadline=2h,sandbox.memory=1GiB,sandbox.disk=2GiB," +
		"env.RALPHBOT_ALLOW_ACCOUNT=acme,app.env.RALPHBOT_POLL=true,runner.env.RALPHBOT_MONTHLY_BUDGET_USD=2000000,runner.nodeSelector.pool=ci"
)

// run runs a command line whose words hold no spaces.
func run(t *testing.T, input, line string) string {
	t.Helper()
	words := strings.Fields(line)
	return kubetest.Run(t, input, words[0], words[1:]...)
}

func refused(t *testing.T, line, why string) {
	t.Helper()
	words := strings.Fields(line)
	if out, err := kubetest.Command(t, "", words[0], words[1:]...).CombinedOutput(); err == nil || !strings.Contains(string(out), why) {
		t.Errorf("%s: want a refusal with %q, got %v\n%s", line, why, err, out)
	}
}

// install puts the chart into a new namespace that enforces "restricted", and returns its name.
func install(t *testing.T) string {
	t.Helper()
	ns := "chart-" + strings.ToLower(rand.Text()[:8])
	run(t, "", "kubectl create namespace "+ns)
	t.Cleanup(func() { run(t, "", "kubectl delete namespace --wait=false --ignore-not-found "+ns+" "+ns+"-sandboxes") })
	run(t, "", "kubectl label namespace "+ns+" pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted")
	// No node fits, so the pods are admitted and never started.
	run(t, "", "helm install ralphbot "+chart+" -n "+ns+" --set "+required+",app.nodeSelector.pool=none,runner.nodeSelector.pool=none")
	return ns
}

// rights lists what a service account may do in a namespace, beyond what every account may.
func rights(t *testing.T, account, ns string) []string {
	t.Helper()
	list := func(account string) []string {
		out := run(t, "", "kubectl auth can-i --list --no-headers -n "+ns+" --as system:serviceaccount:"+account)
		return strings.Split(regexp.MustCompile(` +`).ReplaceAllString(out, " "), "\n")
	}
	common := list(ns + ":stranger")
	return slices.Sorted(slices.Values(slices.DeleteFunc(list(account), func(rule string) bool { return slices.Contains(common, rule) })))
}

func TestChartOnAnAPIServer(t *testing.T) {
	ns := install(t)
	sandboxes := ns + "-sandboxes"
	runner := ns + ":ralphbot-runner"
	app := ns + ":ralphbot-app"

	t.Run("its pods are admitted, and only a runner has a token", func(t *testing.T) {
		for role, token := range map[string]bool{"app": false, "runner": true} {
			pods := " pods -n " + ns + " -l app.kubernetes.io/component=" + role
			run(t, "", "kubectl wait --for=create --timeout=5m"+pods)
			if got := strings.Contains(run(t, "", "kubectl get -o yaml"+pods), "serviceAccountToken:"); got != token {
				t.Errorf("%s has a token: %v", role, got)
			}
		}
	})

	t.Run("every option passes without a warning", func(t *testing.T) {
		run(t, "", "helm lint --strict "+chart+" --set "+required+","+optional)
		for _, values := range []string{required, required + "," + optional, required + ",sandbox.namespace=" + ns} {
			manifest := run(t, "", "helm template other "+chart+" -n "+ns+" --set "+values)
			run(t, manifest, "kubectl apply --server-side --force-conflicts --dry-run=server --warnings-as-errors -f -")
		}
	})

	t.Run("both namespaces refuse an unrestricted pod", func(t *testing.T) {
		for _, in := range []string{ns, sandboxes} {
			run(t, "", "kubectl wait --for=create --timeout=5m serviceaccount/default -n "+in)
			refused(t, "kubectl run plain --image=localhost/absent:1 --dry-run=server -n "+in, `violates PodSecurity "restricted`)
		}
	})

	t.Run("a runner has its rights and no others", func(t *testing.T) {
		want := []string{"networkpolicies.networking.k8s.io [] [] [list]", "pods [] [] [create list watch delete]", "pods/exec [] [] [create get]"}
		if got := rights(t, runner, sandboxes); !slices.Equal(got, want) {
			t.Errorf("the runner may %q, want %q", got, want)
		}
		if got := slices.Concat(rights(t, runner, ns), rights(t, app, ns), rights(t, app, sandboxes)); len(got) > 0 {
			t.Errorf("further rights: %q", got)
		}
		canI := "kubectl auth can-i --as system:serviceaccount:" + runner
		run(t, "", canI+" create pods --subresource=exec -n "+sandboxes)
		refused(t, canI+" create pods --subresource=exec -n "+ns, "no")
		refused(t, canI+" get secrets -n "+sandboxes, "no")
	})

	t.Run("the policy denies everything", func(t *testing.T) {
		want := `{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"ralphbot-sandbox"}},"policyTypes":["Ingress","Egress"]}`
		if got := run(t, "", "kubectl get networkpolicy ralphbot-sandbox -o jsonpath={.spec} -n "+sandboxes); got != want {
			t.Errorf("got %s", got)
		}
	})
}

func TestChartRefusesBadValues(t *testing.T) {
	for value, why := range map[string]string{
		"image=":                            "set image",
		"sandbox.image=":                    "set sandbox.image",
		"existingSecret=":                   "set existingSecret",
		"runner.existingSecret=":            "set runner.existingSecret",
		"github.appId=0":                    "set github.appId",
		"github.appId=Iv1.abc":              "appId",
		"ingress.enabled=true":              "set ingress.host",
		"runner.concurency=2":               "concurency",
		"sandbox.memory=lots":               "memory",
		"env.RALPHBOT_WEBHOOK_SECRET=x":     "is a secret",
		"runner.env.ANTHROPIC_API_KEY=x":    "is a secret",
		"runner.env.RALPHBOT_MODEL_TOKEN=x": "is a secret",
		"runner.env.RALPHBOT_SANDBOX=other": "the chart sets",
	} {
		refused(t, "helm template ralphbot "+chart+" --set "+required+" --set "+value, why)
	}
}

func TestChartGivesOnlyTheRunnerACloudIdentity(t *testing.T) {
	const identity = "runner.existingSecret=,runner.env.RALPHBOT_MODEL_PROVIDER=azure,runner.serviceAccountAnnotations.client=the-id,runner.podLabels.use=the-label"
	rendered := run(t, "", "helm template ralphbot "+chart+" --set "+required+" --set "+identity)
	if strings.Count(rendered, "the-id") != 1 || strings.Count(rendered, "the-label") != 1 || strings.Contains(rendered, "envFrom") {
		t.Errorf("got:\n%s", rendered)
	}
}
