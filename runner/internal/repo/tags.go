package repo

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// FetchTags returns the remote's tags that lie in a commit's history, as ids by ref, and makes sure
// that the mirror holds them. The mirror keeps no ref for them, so one that is deleted is gone at once.
func (r Remote) FetchTags(ctx context.Context, commit string) (map[string]string, error) {
	listing, err := r.mirror.output(ctx, call{env: credentials(r.access), args: []string{"ls-remote", "--tags", "--", r.access.URL}})
	if err != nil || listing == "" {
		return nil, err
	}
	tags := map[string]string{}
	targets := map[string]string{}
	for line := range strings.Lines(listing) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		name, peeled := strings.CutSuffix(ref, "^{}")
		targets[name] = id
		if !peeled {
			tags[name] = id
		}
	}
	commits, err := r.mirror.git(ctx, "rev-list", commit)
	if err != nil {
		return nil, err
	}
	history := strings.Fields(commits)
	slices.Sort(history)
	var annotated []string
	for ref, id := range tags {
		if _, reached := slices.BinarySearch(history, targets[ref]); !reached {
			delete(tags, ref)
		} else if found, _ := r.mirror.lookUp(ctx, id); found.id == "" {
			annotated = append(annotated, id)
		}
	}
	return tags, r.fetchObjects(ctx, annotated)
}

// Names are what a clone has beside its commits.
type Names struct {
	// Base is the branch that it was cloned at, and URL where from. Either may be empty.
	Base, URL string
	// Tags holds ids by ref.
	Tags map[string]string
}

func (n Names) packedRefs() string {
	var refs strings.Builder
	for _, ref := range slices.Sorted(maps.Keys(n.Tags)) {
		refs.WriteString(n.Tags[ref] + " " + ref + "\n")
	}
	return refs.String()
}
