package gateway

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox/bubblewrap"
)

const registryToken = "registry-token-4711"

// startSandbox starts a real sandbox behind a session, and returns a way to run scripts in it.
func startSandbox(t *testing.T, s *Session) func(script string) (string, int) {
	backend, err := bubblewrap.Open(t.Context(), bubblewrap.Options{Dir: t.TempDir(), Tools: []string{"go", "node", "npm", "curl"}})
	must(t, err)
	box, err := backend.Start(t.Context(), sandbox.Spec{Gateway: s})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	env, files := s.gateway.Surroundings()
	must(t, box.WriteFiles(t.Context(), files...))
	return func(script string) (string, int) {
		var out strings.Builder
		status, err := box.Run(t.Context(), sandbox.Command{Args: []string{"bash", "-ec", script}, Env: append(env, Env()...), Stdout: &out, Stderr: &out})
		must(t, err)
		return out.String(), status
	}
}

// registry serves one npm package and one Go module, below /npm and /go.
func registry(t *testing.T, token string) http.Handler {
	var tarball, module bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	manifest := `{"name":"greet","version":"1.0.0"}`
	must(t, archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))}))
	fmt.Fprint(archive, manifest)
	must(t, archive.Close())
	must(t, zipped.Close())
	const goMod = "module example.test/greet\n"
	source := zip.NewWriter(&module)
	file, err := source.Create("example.test/greet@v1.0.0/go.mod")
	must(t, err)
	fmt.Fprint(file, goMod)
	must(t, source.Close())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := map[bool]string{true: "http://", false: "https://"}[r.TLS == nil] + r.Host
		body, found := map[string]string{
			"/npm/greet": `{"name":"greet","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"greet","version":"1.0.0",` +
				`"dist":{"tarball":"` + origin + `/npm/greet/-/greet-1.0.0.tgz"}}}}`,
			"/npm/greet/-/greet-1.0.0.tgz":          tarball.String(),
			"/go/example.test/greet/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
			"/go/example.test/greet/@v/v1.0.0.mod":  goMod,
			"/go/example.test/greet/@v/v1.0.0.zip":  module.String(),
		}[r.URL.Path]
		switch {
		case r.Method != http.MethodGet:
			t.Errorf("the registry got %s %s", r.Method, r.URL)
		case token != "" && r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case !found:
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprint(w, body)
		}
	})
}

const install = `
export npm_config_audit=false npm_config_update_notifier=false npm_config_fetch_retries=0 GOFLAGS=-modcacherw
echo '{"name":"app","version":"1.0.0","dependencies":{"greet":"1.0.0"}}' >package.json
npm install --package-lock-only --cache /tmp/first
npm ci
test -f node_modules/greet/package.json
printf 'module app\nrequire example.test/greet v1.0.0\n' >go.mod
go mod download
test -f "$(go env GOMODCACHE)/example.test/greet@v1.0.0/go.mod"
cat package-lock.json; env; find ~ -type f -not -path '*/telemetry/*' -exec cat {} +
`

func TestRealToolsInstallThroughTheGateway(t *testing.T) {
	// httptest's certificate is for example.com. No packet leaves: every dial is routed.
	for name, c := range map[string]struct{ origin, token string }{
		"plain":                  {"http://example.com:8080", ""},
		"TLS, the operator's CA": {"https://example.com", ""},
		"TLS with a token":       {"https://example.com", registryToken},
		"loopback with a token":  {"", registryToken},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plain := serve(t, registry(t, c.token))
			secure := own(t, httptest.NewTLSServer(registry(t, c.token)))
			origin := c.origin
			bundle := filepath.Join(t.TempDir(), "ca.pem")
			if origin == "" {
				origin = plain.URL
			}
			must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
			env := map[string]string{"SSL_CERT_FILE": bundle, "GOSUMDB": "off", "GOPROXY": origin + "/go", "NPM_CONFIG_REGISTRY": origin + "/npm/", "TOKEN": c.token}
			o := Options{Getenv: func(name string) string { return env[name] }}
			if c.token != "" {
				o.Registries = []string{"go=" + origin + "/go,TOKEN", "npm=" + origin + "/npm/,TOKEN"}
			}
			s := build(t, map[string]*httptest.Server{"example.com:8080": plain, "example.com:443": secure}, o).Session(Policy{})
			run := startSandbox(t, s)
			out, status := run(install)
			if status != 0 || strings.Contains(out, registryToken) || !strings.Contains(out, `"resolved": "`+c.origin) {
				t.Fatalf("status %d:\n%.3000s", status, out)
			}
			if report := s.Take(); len(report.Hosts) != 1 || report.Refused != nil {
				t.Errorf("got %+v", report)
			}
			if c.token == "" {
				return
			}
			if out, status := run(`echo "${NPM_CONFIG_REGISTRY#*:}:_authToken=mine" >~/.npmrc; npm publish --no-update-notifier`); status == 0 || !strings.Contains(out, "E403") {
				t.Errorf("publishing: status %d:\n%s", status, out)
			}
		})
	}
}

func TestNothingToStealAndNoWayOut(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", testKey)
	hostFile := filepath.Join(t.TempDir(), "notes")
	must(t, os.WriteFile(hostFile, nil, 0o644))
	outside := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("reached the server outside") }))
	hello := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello, with the key: ", r.Header.Get("X-Api-Key") == testKey)
	}))
	g := build(t, map[string]*httptest.Server{"203.0.113.7:80": hello}, Options{Models: upstream.Options{URLs: []string{hello.URL}}, Getenv: func(name string) string {
		return map[string]string{"ANTHROPIC_API_KEY": testKey}[name]
	}})
	s := g.Session(Policy{Model: true, Hosts: []string{"docs.test", "127.0.0.1", outside.Listener.Addr().String()}})
	run := startSandbox(t, s)
	for script, want := range map[string]string{
		`curl -s -d {} $ANTHROPIC_BASE_URL/v1/messages`: "with the key: true",
		`curl -s http://docs.test/`:                     "with the key: false",
		`curl -s http://other.test/`:                    "other.test is not an allowed host",
		`cat ` + hostFile:                               "No such file",
		`curl -s ` + outside.URL + ` || echo status $?`: "status 7",
		`curl -sS --noproxy '' ` + outside.URL:          "only ports 80 and 443",
		`curl -sS --noproxy '' -p ` + outside.URL:       "403",
		`env; cat /proc/[0-9]*/{environ,cmdline} || true; find ~ /etc/{passwd,hosts} -type f -exec cat {} +`: dummyKey,
	} {
		if out, _ := run(script); !strings.Contains(out, want) || strings.Contains(out, testKey) {
			t.Errorf("%s: got\n%s", script, out)
		}
	}
	if report := s.Take(); !slices.Equal(report.Hosts, []string{"docs.test"}) || !slices.Equal(report.Refused, []string{"other.test"}) {
		t.Errorf("got %+v", report)
	}
}

func TestRefusedHostsAreBounded(t *testing.T) {
	s := open(t, "", "").Session(Policy{})
	for i := range 3 * maxListedHosts {
		post(s, fmt.Sprintf("http://host-%d.test/", i/2))
	}
	if refused := s.Take().Refused; len(slices.Compact(refused)) != maxListedHosts {
		t.Errorf("got %v", refused)
	}
}
