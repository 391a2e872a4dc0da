package page

import (
	"context"
	"net/http"

	"github.com/ralphbot/ralphbot/queue"
)

// Viewer is who is signed in. The zero value is nobody, and sees nothing.
type Viewer struct {
	Name  string
	Scope queue.RepoScope
}

// IsOperator reports whether the viewer has shown the API token.
func (v Viewer) IsOperator() bool { return v.Scope.All }

type viewerKey struct{}

// WithViewer returns a context whose requests are made by v.
func WithViewer(ctx context.Context, v Viewer) context.Context {
	return context.WithValue(ctx, viewerKey{}, v)
}

// ViewerOf returns the viewer that WithViewer set, or nobody.
func ViewerOf(ctx context.Context) Viewer {
	v, _ := ctx.Value(viewerKey{}).(Viewer)
	return v
}

// ScopeOf is what the request may read: nothing, unless it has a viewer.
func ScopeOf(r *http.Request) queue.RepoScope { return ViewerOf(r.Context()).Scope }
