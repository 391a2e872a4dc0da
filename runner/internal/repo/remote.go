package repo

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ralphbot/ralphbot/internal/origin"
)

// ErrNoBranch means that the remote has no such branch.
var ErrNoBranch = errors.New("no such branch")

// Refusal is a push that the remote turned down, so trying again will not help.
type Refusal struct {
	// Moved means that the branch was not where it was expected.
	Moved bool
	// Workflow means that GitHub takes the push for a change to a workflow, which the App may not make.
	Workflow bool
	Output   string
}

func (r *Refusal) Error() string { return "the push was refused: " + r.Output }

// temporaryRefusal matches what GitHub says when it refuses a push for a fault of its own. A retry may succeed.
var temporaryRefusal = regexp.MustCompile(`Unable to determine if workflow can be created or updated|Internal Server Error|fatal error in commit_refs`)

// A setting is one of git's.
type setting struct{ key, value string }

// credentials keeps the token out of arguments, URLs and files. The variables also reach the gits that git starts.
func credentials(remote origin.Remote, settings ...setting) []string {
	if remote.Token != "" {
		settings = append(settings, setting{"http." + remote.URL + ".extraHeader", "Authorization: " + remote.Authorization()})
	}
	env := []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return env
}

var fetchArguments = []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc"}

// A Remote moves commits between the mirror and another repository.
type Remote struct {
	mirror *Mirror
	access origin.Remote
}

// At returns the way to a repository. Its token expires, so it should not be kept.
func (m *Mirror) At(access origin.Remote) Remote { return Remote{m, access} }

// Fetch brings a branch of the mirror's Origin, or a commit by its full ref or id, into
// the mirror and returns the commit. Its blobs come when they are needed.
func (r Remote) Fetch(ctx context.Context, ref string) (string, error) {
	if r.access.Shallow {
		return r.FetchWhole(ctx, ref)
	}
	return r.fetch(ctx, partialRemote(r.access), ref, "--filter=blob:none", "--", promisor)
}

// FetchWhole is Fetch with all blobs, and works for other repositories too.
func (r Remote) FetchWhole(ctx context.Context, ref string) (string, error) {
	return r.fetch(ctx, credentials(r.access), ref, "--", r.access.URL)
}

func (r Remote) fetch(ctx context.Context, env []string, ref string, from ...string) (string, error) {
	// Each fetch has a ref of its own, so that loops can fetch at once and a crash leaves no lock in the way.
	local := "refs/fetching/" + rand.Text()
	err := r.mirror.run(ctx, call{env: env, args: slices.Concat(fetchArguments, []string{"--update-shallow"}, from, []string{ref + ":" + local})})
	if err != nil {
		if strings.Contains(err.Error(), "couldn't find remote ref") {
			return "", fmt.Errorf("fetching %s: %w", ref, ErrNoBranch)
		}
		return "", fmt.Errorf("fetching %s: %w", ref, err)
	}
	commit, err := r.mirror.resolve(ctx, local)
	if err != nil {
		return "", err
	}
	// The next fetch starts from what is kept here. Losing a race for it costs only bandwidth.
	kept := "refs/kept/" + base64.RawURLEncoding.EncodeToString([]byte(ref))
	updates := fmt.Sprintf("update %s %s\ndelete %s\n", kept, commit.id, local)
	err = r.mirror.run(ctx, call{args: []string{"update-ref", "--stdin"}, stdin: strings.NewReader(updates)})
	if err != nil {
		_, err = r.mirror.git(ctx, "update-ref", "-d", local)
	}
	return commit.id, err
}

// Push moves a branch from expected ("" if it must not exist) to commit. If it
// is there already, that is success. A *Refusal is the remote's decision.
func (r Remote) Push(ctx context.Context, branch, expected, commit string) error {
	ref := "refs/heads/" + branch
	err := r.push(ctx, "--force-with-lease="+ref+":"+expected, ref, commit, expected == "")
	refusal, refused := errors.AsType[*Refusal](err)
	if err == nil || refused && refusal.Moved {
		return err
	}
	// The remote's answer may have been lost, or someone may have pushed between git's look at
	// the branch and its update. Servers word these differently, so look at the branch again.
	tips, lookErr := r.RemoteTips(ctx, ref)
	switch tip := tips[ref]; {
	case lookErr != nil:
		return err
	case tip == commit:
		return nil
	case tip != expected && refused:
		refusal.Moved = true
	}
	return err
}

// RemoteTips returns the commits that refs of the remote point at. A ref that does not exist has no entry.
func (r Remote) RemoteTips(ctx context.Context, refs ...string) (map[string]string, error) {
	out, err := r.mirror.output(ctx, call{env: credentials(r.access), args: append([]string{"ls-remote", "--", r.access.URL}, refs...)})
	if err != nil {
		return nil, err
	}
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		// Git also lists the refs that only end in one of the names.
		if id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t"); slices.Contains(refs, ref) {
			tips[ref] = id
		}
	}
	return tips, nil
}

// SetRef points a ref that is ralphbot's alone at a commit, or with "" deletes it.
func (r Remote) SetRef(ctx context.Context, ref, commit string) error {
	return r.push(ctx, "--force", ref, commit, commit != "")
}

// push asks first which commits the remote has, if the ref is new. Once the base has moved on, git would send the whole history otherwise.
func (r Remote) push(ctx context.Context, force, ref, commit string, isNew bool) error {
	out, err := r.mirror.output(ctx, call{env: partialRemote(r.access), settings: []string{"-c", fmt.Sprint("push.negotiate=", isNew)}, args: []string{
		"push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no",
		force, "--", r.access.URL, commit + ":" + ref,
	}})
	var failure *gitError
	if !errors.As(err, &failure) {
		return err
	}
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) != 3 || fields[0] != "!" || !strings.Contains(fields[2], "rejected]") {
			continue
		}
		said := remoteMessages(failure.stderr) + fields[2]
		if temporaryRefusal.MatchString(said) {
			return fmt.Errorf("pushing %s: %s", ref, said)
		}
		return &Refusal{Moved: strings.Contains(fields[2], "stale info"), Workflow: strings.Contains(said, "to create or update workflow"), Output: said}
	}
	return fmt.Errorf("pushing %s: %w", ref, err)
}

// remoteMessages keeps what the remote said, which names the rule behind a refusal.
func remoteMessages(stderr string) string {
	var words strings.Builder
	for line := range strings.Lines(stderr) {
		if said, ok := strings.CutPrefix(line, "remote:"); ok && strings.TrimSpace(said) != "" {
			words.WriteString(strings.TrimSpace(said) + "\n")
		}
	}
	return words.String()
}
