// Package origin holds the values that pass between a runner and the place its
// loop comes from: a repository on GitHub, or a checkout on this machine.
// Neither side imports the other.
package origin

import (
	"context"
	"encoding/base64"
	"errors"
	"time"

	"github.com/ralphbot/ralphbot/internal/config"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/ciaccess"
)

// Remote says how git can reach the repository. Its token expires, so it should not be kept.
type Remote struct {
	URL string
	// Token is a fresh credential for this repository alone, or empty.
	Token string
	// LargeFiles is where a repository on this machine keeps the objects of Git LFS.
	LargeFiles string
	// Shallow means that the repository has only the latest part of its history.
	Shallow bool
}

// Authorization returns the value of the HTTP header that carries the token.
func (r Remote) Authorization() string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+r.Token))
}

// A Submodule is another repository that a commit includes.
type Submodule struct {
	// Path is from the root of the loop's repository.
	Path string
	// URL is as .gitmodules has it, but that a relative one has been resolved if it can be.
	URL string
}

// ErrOutOfReach means that a submodule is not at a place that ralphbot fetches from.
var ErrOutOfReach = errors.New("ralphbot does not fetch from there")

// Start is what a loop begins from.
type Start struct {
	// Base is the branch to build on, and Branch the one to push to.
	Base, Branch string
	// BaseRef is where to fetch the base from, if that is not the remote's
	// branch Base. Nothing is ever pushed to it.
	BaseRef string
	// Empty allows Base to be missing, as it is in a repository with no commit.
	Empty bool
	// Config holds the config files that exist. Later ones override earlier ones.
	Config []config.Source
	// MayPushWorkflows means that GitHub would take a change to a workflow.
	MayPushWorkflows bool
	// Exposure is set if a service that is configured outside the repository runs on its commits.
	Exposure *ciaccess.Exposure
	// Remarks are the maintainers' comments on the issue from before it was labelled.
	Remarks []loop.Guidance
	Related loop.Related
	// Images are the issue's, by file name.
	Images map[string][]byte
	// Request is set when the request is kept in files, and not in the loop's issue.
	Request *Request
}

// Request is a project's task file and its companions.
type Request struct {
	loop.Revised
	// Instructions are the project's own, for agents.
	Instructions string
	// Notes are files for .agent/, by their names there.
	Notes map[string][]byte
}

// A Mistake is an error in the request's files. Retrying does not help until someone edits them.
type Mistake struct{ Err error }

func (m Mistake) Error() string { return m.Err.Error() }

// Author is the name and address on the loop's commits.
type Author struct {
	Name, Email string
}

// Commit describes a commit that has been pushed to Ref on the remote.
type Commit struct {
	Ref, Tree, Message string
	Parents            []string
}

// Signer makes a signed commit with the same tree, parents and message, and moves Ref to it.
type Signer func(context.Context, Commit) error

// Postponed is the error of a request that was not made, to keep within a rate limit.
type Postponed interface {
	error
	PostponedUntil() time.Time
}
