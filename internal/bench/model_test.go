//go:build bench && linux

package bench

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/ralphbot/ralphbot/internal/standin/model"
)

// traffic adds up what a CLI sends, and how much of it Anthropic's cache would hold. That keeps a request's
// blocks up to each one that is marked, and serves the longest such start that a later request shares.
type traffic struct {
	mu            sync.Mutex
	conversations int
	bytes, cached int
	starts        map[[sha256.Size]byte]bool
}

func (c *traffic) add(body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes += len(body)
	var start []byte
	var marked [][sha256.Size]byte
	held := 0
	for _, path := range []string{"tools", "system", "messages.#.content|@flatten"} {
		for _, block := range gjson.GetBytes(body, path).Array() {
			if strings.HasPrefix(block.Get("text").Str, "x-anthropic-billing-header") {
				continue // it is no part of the prompt
			}
			plain, _ := sjson.Delete(block.Raw, "cache_control")
			if block.Get("type").Str == "text" {
				plain = block.Get("text").Raw // a message of one block may come as a string
			} else if !block.IsObject() {
				plain = block.Raw
			}
			start = append(start, plain...)
			if c.starts[sha256.Sum256(start)] {
				held = len(start)
			}
			if block.Get("cache_control").Exists() {
				marked = append(marked, sha256.Sum256(start))
			}
		}
	}
	c.cached += held
	for _, sum := range marked {
		c.starts[sum] = true
	}
}

func (c *traffic) String() string {
	return fmt.Sprintf("%d KB, of which %d KB are not cached", c.bytes/1000, (c.bytes-c.cached)/1000)
}

var ownTask = regexp.MustCompile(`Your task: (TASK-\d+)`)

// scriptFor has the model read, edit and check for each task, whoever asks it.
func scriptFor(tasks int) func(prompt string) (commands []string, final string) {
	work := func(task string) []string {
		return []string{"cat work.txt", "echo " + task + " >>work.txt", "grep TASK work.txt"}
	}
	var plan, all []string
	for n := range tasks {
		plan = append(plan, fmt.Sprintf(`{"title": "Take step %d"}`, n+1))
		all = append(all, work(fmt.Sprint("TASK-", n+1))...)
	}
	writePlan := "echo '[" + strings.Join(plan, ",") + "]' >.agent/tasks.json"
	const first = "<promise>TASK-1:DONE</promise>"
	return func(prompt string) ([]string, string) {
		switch task := ownTask.FindStringSubmatch(prompt); {
		case task != nil:
			return work(task[1]), "<promise>" + task[1] + ":DONE</promise>"
		case strings.Contains(prompt, "You are the reviewer"):
			return []string{"git log -p -5"}, "<promise>COMPLETE</promise>"
		case !strings.Contains(prompt, "You are the planner"):
			return all, first
		case tasks == 1 && strings.Contains(prompt, "make that change now"):
			return append(all, writePlan), first
		}
		return []string{"cat work.txt", writePlan}, "Planned."
	}
}

// benchModel runs Claude Code on a scripted model. The bare CLI gets the issue as its whole prompt, in the same sandbox.
func benchModel(t *testing.T) {
	const request = "Correct the word in work.txt."
	measure := func(tasks int, bare bool) *traffic {
		seen := &traffic{starts: map[[sha256.Size]byte]bool{}}
		scripted := model.New(func(r model.Request) model.Turn {
			commands, final := scriptFor(tasks)(r.Prompt)
			if r.Step == 0 {
				seen.mu.Lock()
				seen.conversations++
				seen.mu.Unlock()
			}
			if r.Step < len(commands) {
				return model.Turn{Shell: commands[r.Step]}
			}
			return model.Turn{Text: final}
		})
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // a request that is cut short fails the loop
			seen.add(body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			scripted.ServeHTTP(w, r)
		}))
		t.Cleanup(provider.Close)
		files := sources(10, 1)
		command := ""
		issue := request
		if bare {
			command = "claude -p --dangerously-skip-permissions --disallowedTools=WebSearch '" + request + "' </dev/null"
			issue = checklist(1)
		} else {
			files[configPath] = strings.Replace(checked, "review: false", "agent: claude", 1)
		}
		s := newServer(t, command, noRateLimits, "--model-url="+provider.URL)
		repo := s.addRepo(files)
		number, _ := s.label(repo, issue)
		s.awaitReady(repo, number)
		return seen
	}
	fix := measure(1, false)
	report(row{what: "conversations for a one-word fix", ours: fmt.Sprint(fix.conversations), beside: "the bare CLI: 1", target: "2 at most", holds: fix.conversations <= 2})
	report(row{what: "sent to the model for that fix", ours: fix.String(), beside: "the bare CLI: " + measure(1, true).String()})
	report(row{what: "sent to the model for an issue of 5 tasks", ours: measure(5, false).String(), beside: "the bare CLI: " + measure(5, true).String()})
}
