package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/app/internal/signin"
	"github.com/ralphbot/ralphbot/internal/api"
	"github.com/ralphbot/ralphbot/internal/logs"
)

func (a *App) routeAPI(r chi.Router) {
	r.Use(page.Secure, a.requireViewer)
	r.Get("/loops", endpoint(a, a.listLoops))
	r.Get("/loops/{id}", endpoint(a, a.showLoop))
	r.Get("/loops/{id}/events", endpoint(a, a.listEvents))
	r.Get("/loops/{id}/transcript", endpoint(a, a.showTranscript))
	r.Get("/overview", endpoint(a, a.showOverview))
	operator := r.With(a.requireToken)
	operator.Post("/loops/{id}/stop", endpoint(a, a.steering(stop)))
	operator.Post("/loops/{id}/retry", endpoint(a, a.steering(retry)))
	operator.Get("/admission", endpoint(a, a.showAdmission))
	operator.Post("/pause", endpoint(a, a.pausing(true)))
	operator.Post("/unpause", endpoint(a, a.pausing(false)))
	r.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		respondJSON(w, http.StatusNotFound, api.Failure{Error: "the API has no such path"})
	})
	r.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		respondJSON(w, http.StatusMethodNotAllowed, api.Failure{Error: "this path does not take " + r.Method})
	})
}

// requireViewer admits the operator's token, and a browser that is signed in.
func (a *App) requireViewer(next http.Handler) http.Handler {
	gate := a.gate()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		viewer, err := gate.Identify(r)
		switch {
		case errors.Is(err, signin.ErrNobody):
			w.Header().Set("WWW-Authenticate", "Bearer")
			respondJSON(w, http.StatusUnauthorized, api.Failure{Error: "the API token is missing or wrong: use the server's --api-token, or the api-token file in its data folder"})
		case errors.Is(err, signin.ErrGuessing):
			w.Header().Set("Retry-After", fmt.Sprint(signin.GuessEvery.Seconds()))
			respondJSON(w, http.StatusTooManyRequests, api.Failure{Error: err.Error()})
		case err != nil:
			gate.LogUnavailable(r, err)
			respondJSON(w, http.StatusServiceUnavailable, api.Failure{Error: "your access could not be checked; see the server's log"})
		default:
			next.ServeHTTP(w, r.WithContext(page.WithViewer(r.Context(), viewer)))
		}
	})
}

// requireToken admits only the operator's token. It accepts no cookie, so no other site can make a browser steer a
// loop.
func (a *App) requireToken(next http.Handler) http.Handler {
	gate := a.gate()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if has, _ := gate.HasToken(r); !has { // requireViewer has turned away whoever must wait
			respondJSON(w, http.StatusForbidden, api.Failure{Error: "this needs the operator's API token: a browser that is signed in may only read loops"})
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refusal is an error that the caller caused, with the HTTP status to answer.
type refusal struct {
	status int
	error
}

func refuse(status int, message string) error { return refusal{status, errors.New(message)} }

// endpoint makes a handler that serves as JSON what answer returns.
func endpoint[T api.Answer](a *App, answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, err := answer(r); err != nil {
			a.respondError(w, r, err)
		} else {
			respondJSON(w, http.StatusOK, body)
		}
	}
}

// respondError shows a refusal to the caller. Any other error is only logged, since it may tell too much.
func (a *App) respondError(w http.ResponseWriter, r *http.Request, err error) {
	if refused, ok := errors.AsType[refusal](err); ok {
		respondJSON(w, refused.status, api.Failure{Error: refused.Error()})
		return
	}
	if r.Context().Err() == nil { // a caller who hangs up is no fault
		a.log.ErrorContext(logs.WithLoop(r.Context(), chi.URLParam(r, "id")), "answering the API", "path", r.URL.Path, "error", err)
	}
	respondJSON(w, http.StatusServiceUnavailable, api.Failure{Error: "the database could not be used; see the server's log"})
}

func numberParam(r *http.Request, name string, fallback, most int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 || n > most {
		return 0, refuse(http.StatusBadRequest, fmt.Sprintf("%s must be a number from 1 to %d", name, most))
	}
	return n, nil
}

func respondJSON[T api.Answer | api.Failure](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
