package hub

import (
	"net/http"

	"github.com/go-chi/chi/v5"
)

const (
	statusOK      = http.StatusOK
	statusCreated = http.StatusCreated
)

// pageRoutes are those of GitHub's web site, which its OpenAPI description does not cover.
func pageRoutes(s *Server) chi.Router {
	r := chi.NewRouter()
	r.Get("/favicon.ico", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	oauthPageRoutes(s, r)
	manifestFlow{s}.pageRoutes(r)
	site{s}.pageRoutes(r)
	return r
}

func apiRoutes(s *Server) http.Handler {
	r := chi.NewRouter()
	r.Use(manifestFlow{s}.registered)
	notFound := func(w http.ResponseWriter, _ *http.Request) { writeError(w, errNotFound) }
	r.NotFound(notFound)
	r.MethodNotAllowed(notFound)

	r.Post("/app-manifests/{code}/conversions", manifestFlow{s}.convertManifest)
	r.Get("/app", reply(s, appOnly, statusOK, getApp))
	r.Get("/app/installations", reply(s, appOnly, statusOK, listInstallations))
	r.Post("/app/installations/{id}/access_tokens", reply(s, appOnly, statusCreated, withBody(createToken)))
	r.Get("/app/installation-requests", reply(s, appOnly, statusOK, listInstallationRequests))
	r.Patch("/app/hook/config", reply(s, appOnly, statusOK, withBody(updateHook)))
	r.Get("/app/hook/deliveries", reply(s, appOnly, statusOK, listDeliveries))
	r.Get("/app/hook/deliveries/{id}", reply(s, appOnly, statusOK, getDelivery))
	r.Post("/app/hook/deliveries/{id}/attempts", reply(s, appOnly, http.StatusAccepted, redeliver))
	r.Get("/installation/repositories", reply(s, anyToken, statusOK, listRepositories))
	r.Get("/users/{login}", reply(s, anyToken, statusOK, getUser))
	signedInRoutes(s, r)
	r.Post("/graphql", reply(s, anyToken, statusOK, withBody(graphQL)))
	for _, prefix := range []string{"/repos/{owner}/{repo}", "/repositories/{repoID}"} {
		r.Route(prefix, func(r chi.Router) {
			codeRoutes(s, r)
			issueRoutes(s, r)
			pullRoutes(s, r)
			gitDataRoutes(s, r)
			ciRoutes(s, r)
		})
	}
	return r
}

func codeRoutes(s *Server, r chi.Router) {
	metadata := needs("metadata")
	contents := needs("contents")
	checks := needs("checks")
	r.Get("/", reply(s, metadata, statusOK, getRepo))
	r.Get("/installation", reply(s, appOnly, statusOK, getRepoInstallation))
	r.Get("/collaborators/{login}/permission", reply(s, metadata, statusOK, getPermission))
	r.Get("/contents/*", reply(s, contents, statusOK, getContents))
	r.Get("/branches/*", reply(s, contents, statusOK, getBranch))
	r.Get("/git/ref/*", reply(s, contents, statusOK, getRef))
	r.Get("/commits", reply(s, contents, statusOK, listCommits))
	r.Get("/compare/*", reply(s, contents, statusOK, compare))
	r.Get("/commits/*", reply(s, checks, statusOK, listCheckRuns))
	r.Post("/check-runs", reply(s, checks, statusCreated, withBody(createCheckRun)))
	r.Get("/check-runs/{id}", reply(s, checks, statusOK, getCheckRun))
	r.Patch("/check-runs/{id}", reply(s, checks, statusOK, withBody(updateCheckRun)))
}

func issueRoutes(s *Server, r chi.Router) {
	issues := needs("issues")
	either := needs("issues", "pull_requests")
	r.Get("/issues", reply(s, issues, statusOK, listIssues))
	r.Post("/issues", reply(s, issues, statusCreated, withBody(createIssue)))
	r.Get("/issues/{id}", reply(s, either, statusOK, readIssue))
	r.Patch("/issues/{id}", reply(s, either, statusOK, withBody(updateIssue)))
	r.Get("/issues/{id}/sub_issues", reply(s, issues, statusOK, listSubIssues))
	r.Get("/issues/{id}/events", reply(s, either, statusOK, listEvents))
	r.Get("/issues/{id}/comments", reply(s, either, statusOK, readComments))
	r.Post("/issues/{id}/comments", reply(s, either, statusCreated, withBody(createComment)))
	r.Get("/issues/comments", reply(s, either, statusOK, listRepoComments))
	r.Get("/issues/comments/{id}", reply(s, either, statusOK, getComment))
	r.Patch("/issues/comments/{id}", reply(s, either, statusOK, withBody(updateComment)))
	r.Delete("/issues/comments/{id}", reply(s, either, http.StatusNoContent, deleteComment))
	r.Get("/issues/comments/{id}/reactions", reply(s, either, statusOK, listReactions))
	r.Post("/issues/comments/{id}/reactions", reply(s, either, statusCreated, withBody(createReaction)))
	r.Get("/labels", reply(s, either, statusOK, listLabels))
	r.Post("/labels", reply(s, either, statusCreated, withBody(createLabel)))
	r.Get("/labels/{name}", reply(s, either, statusOK, getLabel))
	r.Get("/issues/{id}/labels", reply(s, either, statusOK, listIssueLabels))
	r.Post("/issues/{id}/labels", reply(s, either, statusOK, withBody(addLabels)))
	r.Delete("/issues/{id}/labels/{name}", reply(s, either, statusOK, removeLabel))
}

func pullRoutes(s *Server, r chi.Router) {
	pulls := needs("pull_requests")
	r.Get("/pulls", reply(s, pulls, statusOK, listPulls))
	r.Post("/pulls", reply(s, pulls, statusCreated, withBody(createPull)))
	r.Get("/pulls/{id}", reply(s, pulls, statusOK, readPull))
	r.Post("/pulls/comments/{id}/reactions", reply(s, pulls, statusCreated, withBody(reactToReviewComment)))
	r.Get("/pulls/comments/{id}", reply(s, pulls, statusOK, getReviewComment))
	r.Patch("/pulls/comments/{id}", reply(s, pulls, statusOK, withBody(updateReviewComment)))
	r.Delete("/pulls/comments/{id}", reply(s, pulls, http.StatusNoContent, deleteReviewComment))
	r.Put("/pulls/{id}/reviews/{review}", reply(s, pulls, statusOK, withBody(updateReview)))
	r.Patch("/pulls/{id}", reply(s, pulls, statusOK, withBody(updatePull)))
	r.Get("/pulls/{id}/commits", reply(s, pulls, statusOK, listPullCommits))
	r.Get("/pulls/{id}/files", reply(s, pulls, statusOK, listPullFiles))
	r.Put("/pulls/{id}/merge", reply(s, needs("contents"), statusOK, withBody(mergePull)))
	r.Get("/pulls/{id}/requested_reviewers", reply(s, pulls, statusOK, listReviewers))
	r.Post("/pulls/{id}/requested_reviewers", reply(s, pulls, statusCreated, withBody(requestReviewers)))
	r.Get("/pulls/{id}/reviews", reply(s, pulls, statusOK, listReviews))
	r.Post("/pulls/{id}/reviews", reply(s, pulls, statusOK, withBody(createReview)))
	r.Get("/pulls/{id}/reviews/{review}", reply(s, pulls, statusOK, getReview))
	r.Get("/pulls/{id}/reviews/{review}/comments", reply(s, pulls, statusOK, listCommentsOfReview))
	r.Get("/pulls/{id}/comments", reply(s, pulls, statusOK, listReviewComments))
	r.Post("/pulls/{id}/comments", reply(s, pulls, statusCreated, withBody(createReviewComment)))
	r.Post("/pulls/{id}/comments/{comment}/replies", reply(s, pulls, statusCreated, withBody(replyToReviewComment)))
}
