//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// oldTest takes five seconds, and tells a server each time that it runs.
const oldTest = `const { execSync } = require("node:child_process");
require("node:test")("what was there before", () => { execSync("curl -fsS --noproxy '' %s && sleep 5"); });
`

// testingAgent takes five seconds, and adds a module with its test.
const testingAgent = `sleep 5
echo 'module.exports = true' >"$RALPH_TASK_ID.js"
echo "require('node:test')('$RALPH_TASK_ID', () => { require('node:assert').ok(require('../$RALPH_TASK_ID.js')); });" >"test/$RALPH_TASK_ID.test.js"
` + claim

func benchSuite(t *testing.T) {
	const tasks = 5
	var runs atomic.Int32
	counter := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs.Add(1) }))
	t.Cleanup(counter.Close)
	files := map[string]string{
		configPath:         "checks: [{name: test, command: npm test}]\nreview: false\n",
		"package.json":     `{"scripts": {"test": "node --test"}}`,
		"test/old.test.js": fmt.Sprintf(oldTest, counter.URL),
	}
	s := newServer(t, testingAgent, noRateLimits, "--allow-host="+strings.TrimPrefix(counter.URL, "http://"))
	repo := s.addRepo(files)
	took := time.Since(s.finish(repo, tasks))
	whole := runs.Load()
	if body := repo.Pulls()[0].Body; !strings.Contains(body, "TASK-5.test.js") || !strings.Contains(body, "fail") {
		t.Fatalf("the pull request shows no proof:\n%s", body)
	}
	report(row{what: "runs of the whole suite, for 5 tasks that each add a test", ours: fmt.Sprint(whole), beside: "the base and the tasks: 6", target: "6 at most", holds: whole <= tasks+1})

	bare := shell(t, newCheckout(t, files), `npm test; for n in $(seq "$2"); do RALPH_TASK_ID=TASK-$n sh -c "$1"; npm test; done`, testingAgent, fmt.Sprint(tasks))
	began := time.Now()
	output(t, bare)
	compare("label to ready, for those tasks with an agent of 5 s and a suite of 5 s", took, "the agents and 6 runs", time.Since(began), 1.1)
}
