package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	clicontext "github.com/docker/cli/cli/context"
	endpoints "github.com/docker/cli/cli/context/docker"
	contexts "github.com/docker/cli/cli/context/store"
	"github.com/moby/moby/client"
)

// answerTimeout allows for an engine that a first request wakes up.
const answerTimeout = 20 * time.Second

// engine is a Docker or Podman that has answered.
type engine struct {
	api       *client.Client
	arch      string // as GOARCH spells it
	configDir string // the docker command's, with its logins
}

// usualSockets are those of Docker Engine, rootless Docker, Docker Desktop, Colima, OrbStack, Rancher Desktop and Podman.
func usualSockets(getenv func(string) string) []string {
	sockets := []string{"/var/run/docker.sock"}
	for _, s := range []struct{ under, path string }{
		{"XDG_RUNTIME_DIR", "docker.sock"},
		{"HOME", ".docker/run/docker.sock"},
		{"HOME", ".docker/desktop/docker.sock"},
		{"HOME", ".colima/default/docker.sock"},
		{"HOME", ".config/colima/default/docker.sock"},
		{"HOME", ".orbstack/run/docker.sock"},
		{"HOME", ".rd/docker.sock"},
		{"XDG_RUNTIME_DIR", "podman/podman.sock"},
		{"TMPDIR", "podman/podman-machine-default-api.sock"},
	} {
		// In a folder that all may write to, the socket could be anyone's.
		if info, err := os.Stat(getenv(s.under)); err == nil && info.Mode()&0o002 == 0 {
			sockets = append(sockets, filepath.Join(getenv(s.under), s.path))
		}
	}
	return append(sockets, "/run/podman/podman.sock")
}

// findEngine takes the engine that the user chose, and no other. Without a choice it takes the first socket that answers.
func findEngine(ctx context.Context, getenv func(string) string, sockets []string) (engine, error) {
	configDir := getenv("DOCKER_CONFIG")
	if home := getenv("HOME"); configDir == "" && home != "" {
		configDir = filepath.Join(home, ".docker")
	}
	chosen, source, err := chosenEndpoint(getenv, configDir)
	if err != nil {
		return engine{}, fmt.Errorf("reading %s: %w", source, err)
	}
	if chosen.Host != "" {
		return greet(ctx, chosen, chosen.Host+" ("+source+")", configDir)
	}
	var first error
	for _, socket := range sockets {
		if _, err := os.Stat(socket); err != nil {
			continue
		}
		e, err := greet(ctx, endpointAt("unix://"+socket), socket, configDir)
		if err == nil {
			return e, nil
		}
		first = cmp.Or(first, err)
	}
	return engine{}, cmp.Or(first, errors.New("no Docker or Podman socket was found: install one of them and start it, or set DOCKER_HOST"))
}

func endpointAt(host string) endpoints.Endpoint {
	return endpoints.Endpoint{EndpointMeta: endpoints.EndpointMeta{Host: host}}
}

// chosenEndpoint follows the docker command: DOCKER_HOST, then DOCKER_CONTEXT, then `docker context use`.
func chosenEndpoint(getenv func(string) string, configDir string) (e endpoints.Endpoint, source string, err error) {
	if host := getenv("DOCKER_HOST"); host != "" {
		e = endpointAt(host)
		certs := getenv("DOCKER_CERT_PATH")
		verify := getenv("DOCKER_TLS_VERIFY") != ""
		if certs != "" || verify {
			certs = cmp.Or(certs, configDir)
			e.SkipTLSVerify = !verify
			e.TLSData, err = clicontext.TLSDataFromFiles(filepath.Join(certs, "ca.pem"), filepath.Join(certs, "cert.pem"), filepath.Join(certs, "key.pem"))
			if err != nil {
				return e, "the certificates for DOCKER_HOST (DOCKER_CERT_PATH)", err
			}
		}
		return e, "DOCKER_HOST", nil
	}
	name := getenv("DOCKER_CONTEXT")
	if name == "" && configDir != "" {
		file, err := config.Load(configDir)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return e, "Docker's settings", err
		}
		name = file.CurrentContext
	}
	if name == "" || name == "default" {
		return e, "", nil
	}
	source = fmt.Sprintf("the docker context %q", name)
	all := contexts.New(filepath.Join(configDir, "contexts"), contexts.NewConfig(nil,
		contexts.EndpointTypeGetter(endpoints.DockerEndpoint, func() any { return &endpoints.EndpointMeta{} })))
	metadata, err := all.GetMetadata(name)
	if err == nil {
		e.EndpointMeta, err = endpoints.EndpointFromContext(metadata)
	}
	if err == nil {
		e, err = endpoints.WithTLSData(all, name, e.EndpointMeta)
	}
	return e, source, err
}

func greet(ctx context.Context, at endpoints.Endpoint, where, configDir string) (engine, error) {
	options, err := at.ClientOpts()
	var api *client.Client
	if err == nil {
		api, err = client.New(append(options, client.WithHTTPRequestHook(keepOwners))...)
	}
	if err != nil {
		return engine{}, fmt.Errorf("%s is no address of an engine: %w", where, err)
	}
	brief, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	version, err := api.ServerVersion(brief, client.ServerVersionOptions{})
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = explainSilence(err, where)
	case version.Os != "linux":
		err = fmt.Errorf("the engine at %s runs %s containers: switch it to Linux containers", where, version.Os)
	default:
		return engine{api: api, arch: version.Arch, configDir: configDir}, nil
	}
	return engine{}, errors.Join(err, api.Close())
}

func explainSilence(err error, where string) error {
	switch {
	case strings.Contains(err.Error(), "permission denied"): // the client keeps only the text of the cause
		return fmt.Errorf("this user may not use the engine at %s: join the group that owns the socket and log in again, or use a rootless engine", where)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the engine at %s gave no answer in %s: restart it", where, answerTimeout)
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("no engine answers at %s: start Docker or Podman, or set DOCKER_HOST", where)
	default:
		return fmt.Errorf("asking the engine at %s for its version: %w", where, err)
	}
}

// keepOwners makes an archive's files keep their owners. That is Docker's default and not Podman's,
// and the client has no way to say "false".
func keepOwners(r *http.Request) error {
	if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/archive") {
		r.URL.RawQuery += "&copyUIDGID=false"
	}
	return nil
}
