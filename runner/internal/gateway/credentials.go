package gateway

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ralphbot/ralphbot/runner/internal/gateway/upstream"
)

// While a loop waits for a credential, that is tried after these pauses. A refused request is free, and an answered one is not.
const (
	firstRecheck    = 2 * time.Second
	longestRecheck  = time.Minute
	recheckWhenGood = 15 * time.Minute
)

// credentialName is what a loop stores to say which credential was refused. It is the variable of a key, or else
// API/REPOSITORY/MODEL, since a cloud grants access for each model and Copilot for each installation.
func credentialName(s *upstream.Service, p Probe) string {
	if s.KeyName != "" {
		return s.KeyName
	}
	var repository int64
	if s.PerRepository {
		repository = p.Repository.ID
	}
	return fmt.Sprintf("%s/%d/%.*s", p.API, repository, maxModelName, p.Model)
}

// refusals holds what this process knows of the credentials that were refused, here or for a loop that waits.
type refusals struct {
	mu     sync.Mutex
	byName map[string]*refusal
}

type refusal struct {
	// probe is a request that tries the credential.
	probe Probe
	// recovery is a new random text whenever the credential works after a probe has failed, or for the first time.
	recovery string
	failing  bool
	worked   time.Time
	// The next probe is sent at due, unless one is under way.
	due     time.Time
	pause   time.Duration
	probing bool
}

// maxRefusals bounds the map, since an agent chooses the names of the models.
const maxRefusals = 1000

// refused notes the request that was refused, as the one to try the credential with.
func (rs *refusals) refused(name string, kind FailureKind, p Probe) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if kind == Other { // the request itself may be at fault, and no probe would show that
		p.Model = ""
		rs.entry(name, p)
		return
	}
	r := rs.entry(name, p)
	r.probe = p
	if !r.probing {
		r.pause = firstRecheck
		r.due = time.Now().Add(r.pause)
	}
}

// entry needs rs.mu to be held.
func (rs *refusals) entry(name string, p Probe) *refusal {
	if rs.byName[name] == nil {
		if len(rs.byName) >= maxRefusals {
			clear(rs.byName) // those that a loop waits for come back at once
		}
		rs.byName[name] = &refusal{probe: p, failing: true, pause: firstRecheck}
	}
	return rs.byName[name]
}

func (rs *refusals) answered(name, model string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byName[name]
	if r == nil {
		return
	}
	// Another model's answers say nothing of a quota for this one.
	if r.failing && (r.probe.Model == model || r.probe.Model == "") {
		r.recovery = rand.Text()[:8]
		r.failing = false
	}
	r.worked = time.Now()
}

// KeyState returns a fingerprint of the credential of that name, and when it last worked in this process since it was refused.
//
// A loop tries each fingerprint once. That of a key changes with the key. That of any credential changes when it starts to work
// after its probe has failed, so one that passes its probe and fails an agent cannot make a loop spin. It is empty while there is nothing to try.
func (g *Gateway) KeyState(name string) (fingerprint string, lastWorked time.Time) {
	g.refusals.mu.Lock()
	defer g.refusals.mu.Unlock()
	p, known := g.probeFor(name)
	if !known { // the operator has chosen another route since, which is worth a try
		return hash("route " + string(g.routes.Provider)), time.Time{}
	}
	r := g.refusals.entry(name, p)
	switch service := g.routes.Service(p.API); {
	case service.KeyName != "":
		return g.keyFingerprint(service.KeyName) + r.recovery, r.worked
	case service.PerRepository && r.probe.Repository.CopilotToken == nil: // only the loop itself can get a token to try
		return g.started, time.Time{}
	case r.failing:
		return "", time.Time{}
	}
	return r.recovery, r.worked
}

// Recheck tries a credential that a loop waits for, if that is due. It returns at once, and KeyState shows the result.
func (g *Gateway) Recheck(ctx context.Context, name string) {
	g.refusals.mu.Lock()
	defer g.refusals.mu.Unlock()
	p, known := g.probeFor(name)
	if !known {
		return
	}
	r := g.refusals.entry(name, p)
	if r.probing || time.Now().Before(r.due) || r.probe.Model == "" {
		return
	}
	r.probing = true
	probe := r.probe
	go func() {
		failure := g.Try(ctx, probe)
		g.refusals.mu.Lock()
		defer g.refusals.mu.Unlock()
		r.probing = false
		if failure == nil {
			r.pause = min(8*r.pause, recheckWhenGood)
		} else {
			r.pause = min(2*r.pause, longestRecheck)
			r.failing = r.failing || failure.KeyName != ""
		}
		r.due = time.Now().Add(r.pause)
	}()
}

// probeModels are cheap, and are tried with a key whose refused request this process has not seen.
var probeModels = map[string]string{upstream.Anthropic: "claude-haiku-4-5", upstream.OpenAI: "gpt-5.4-nano", upstream.Gemini: "gemini-3.8-flash"}

// probeFor reads a credential's name. It reports whether the present routes have such a credential.
func (g *Gateway) probeFor(name string) (Probe, bool) {
	var p Probe
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 {
		p.API = parts[0]
		p.Repository.ID, _ = strconv.ParseInt(parts[1], 10, 64) // a name that is not credentialName's fails the comparison below
		p.Model = parts[2]
	}
	for api, model := range probeModels {
		if name == upstream.KeyName(api) {
			p = Probe{API: api, Model: model}
		}
	}
	service := g.routes.Service(p.API)
	return p, service != nil && credentialName(service, p) == name
}

// keyFingerprint shows whether a key or its workspace has changed. It is empty if the key is not set.
func (g *Gateway) keyFingerprint(keyName string) string {
	key := g.variable(keyName)
	if key == "" {
		return ""
	}
	if workspace := g.variable(WorkspaceName); workspace != "" && keyName == upstream.KeyName(upstream.Anthropic) {
		key += "\x00" + workspace
	}
	return hash(key)
}

func hash(text string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte("ralphbot key\x00"+text)))
}
