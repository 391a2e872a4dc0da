package branch

import (
	"context"
	"fmt"
	"slices"

	"github.com/ralphbot/ralphbot/internal/loop/questions"
	"github.com/ralphbot/ralphbot/internal/origin"
	"github.com/ralphbot/ralphbot/runner/internal/record"
)

// signed returns the commit itself, or where rules want signatures, the origin's
// signed commit of the same tree and parents.
func (b *Branch) signed(ctx context.Context, step *record.Step, id string, c origin.Commit) (string, error) {
	sign, err := b.origin.Signer(ctx, step.Loop.Base, step.Loop.Branch)
	if err != nil || sign == nil {
		return id, err
	}
	remote, err := b.remote(ctx)
	if err != nil {
		return "", err
	}
	c.Ref, err = b.recordSigningRef(ctx, step, remote, id)
	if err != nil {
		return "", err
	}
	defer func() {
		ctx, done := record.WithGrace(ctx)
		defer done()
		if b.Mirror.At(remote).SetRef(ctx, c.Ref, "") == nil {
			step.Delete(signingFile)
		}
	}()
	if err := b.Mirror.At(remote).SetRef(ctx, c.Ref, id); err != nil {
		return "", b.refused(ctx, step, err)
	}
	if err := sign(ctx, c); err != nil {
		return "", fmt.Errorf("having the commit signed: %w", err)
	}
	id, err = b.Mirror.At(remote).Fetch(ctx, c.Ref)
	if err != nil {
		return "", err
	}
	tree, parents, err := b.Mirror.Shape(ctx, id)
	if err == nil && (tree != c.Tree || !slices.Equal(parents, c.Parents)) {
		err = record.Obstacle{
			Cause: questions.ByPush, Title: "GitHub signed a commit that is not the one that was checked.",
			Detail: fmt.Sprintf("%.7s has the tree %.7s, and the checked tree is %.7s. Nothing was pushed to the branch.", id, tree, c.Tree),
		}
	}
	return id, err
}
