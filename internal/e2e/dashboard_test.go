package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ralphbot/ralphbot/internal/clitest"
)

const fencedQuestion = "```sql\nSELECT id\n    FROM users\n1. not an option\n```\nnpm or Yarn for **this** query?\n1. npm. it is there already.\n2. Yarn"

// showingAgent fails a check, asks, edits a protected file, and then has to be allowed that.
const showingAgent = `build() {
	if ! prompted "it is there already"; then
		[ "$RALPH_ATTEMPT" != 1 ] || { botch; return; }
		claim "DECIDE:$(cat question.md)"
		return
	fi
	sed -i 's/^limit = 1$/limit = 2/' rules.ini
	mv -f question.md '新 question.md' 2>/dev/null || true
	[ -e TASK-1.txt ] && grep -q finished TASK-1.txt || { echo finished >TASK-1.txt; pause; }
	finish
}`

func TestTheDashboardShowsTheWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	p := w.projectFrom(t, seed{agent: showingAgent, files: map[string]string{
		configPath:    "review: false\npush: approve\nprotected: [rules.ini]\nchecks:\n  - {name: 单元测试, command: sh check.sh}\n",
		"check.sh":    `printf '10%%\r100%%\r'` + "\n" + checkScript,
		"rules.ini":   "[rules]\nlimit = 1\nname = " + markup + "\n",
		"question.md": fencedQuestion,
	}})
	s := w.serve()
	b := newBrowser(t)
	b.signIn(s, "/overview")
	b.sees("h2", "Nothing to add up yet")
	b.read("window.neverReloaded = true")
	i := p.start("## Tasks\n\n- [ ] Raise the limit\n\n  ```ini\n  [rules]\n      limit = 2\n  ```\n")
	i.question(1, "DECIDE: npm or Yarn", "> ```\n> SELECT id\n>     FROM users\n> 1. not an option", "1. **npm**. it is there already.\n2. **Yarn**.\n")
	b.read(`document.dispatchEvent(new Event("visibilitychange"))`) // so as not to wait for the next look
	b.sees("#overview", "1 loop so far")
	equal(t, "the overview was never reloaded", b.read("window.neverReloaded"), "true")

	loop := s.url + "/loops/" + i.loop().ID
	b.open(loop)
	b.sees("#question h2", "npm or Yarn for this query?")
	b.sees("#question pre", "SELECT id\n    FROM users\n1. not an option")
	equal(t, "the options", b.read(`[...question.querySelectorAll("li")].map(e => e.innerText).join("|")`), "npm. it is there already.|Yarn")
	b.click("#plan summary", "Raise the limit")
	b.sees("#plan pre", "[rules]\n    limit = 2")
	b.look("loop-question")
	b.open(b.read(`document.querySelector("a[href*='/logs/0001-']").href`))
	b.sees("h1", "单元测试 failed in iteration 1")
	b.sees("pre", "10%\n100%\n")
	b.look("log")
	b.open(loop + "/diffs/0001.diff")
	b.sees(".added", "+broken in attempt 1")

	i.reply("1")
	agent := p.paused()
	await(t, "the running attempt's diff", func() bool {
		return b.read(`(await (await fetch("`+loop+`")).text()).includes("diffs/0003.diff")`) == "true"
	})
	b.open(loop + "/diffs/0003.diff")
	b.sees(".heading", "The agent is still at work")
	b.sees(".diff summary", "新 question.md renamed from question.md")
	b.sees(".removed", "-limit = 1")
	b.sees(".diff code", markup)
	b.wantInert("the diff")
	b.look("diff")
	close(agent.resume)

	i.question(2, "needs your permission", "> ```diff\n", "> -limit = 1\n> +limit = 2\n")
	b.open(loop)
	b.sees("#question .added", "+limit = 2")
	b.look("loop-allow")
	i.reply("3")
	i.question(3, "APPROVE")
	b.click("#question a", "Changes of TASK-1")
	b.sees(".added", "+finished")
	i.reply("1")
	i.reply("/ralph remember Queries go through `db.Query`.")
	i.status("Ready for review")

	b.click("nav a", "Repositories")
	b.sees("#rows", "1 loop")
	b.look("repositories")
	b.click("a", p.FullName)
	b.sees("#recipe pre", "command: sh check.sh")
	b.sees("#unchecked", "knows of no testing")
	b.sees("#memory code", "db.Query")
	b.look("repository")

	b.open(loop)
	b.expectRefusal("")
	b.read("scrollTo(0, document.body.scrollHeight)")
	s.kill()
	b.sees("#offline:not([hidden])", "does not answer")
	equal(t, "the notice is in view", b.read("scrollY > 0 && offline.getBoundingClientRect().top > 0 && offline.getBoundingClientRect().bottom < innerHeight"), "true")
}

var demoLink = regexp.MustCompile(`Open (http://\S+)`)

func TestAVisitorAnswersTheDemosQuestionOnItsPages(t *testing.T) {
	t.Parallel()
	const agent = `case $RALPH_ROLE in
	build) grep -o Petrel >>NAMES && echo "<promise>TASK-1:DONE</promise>" || echo "<promise>DECIDE:Which name?</promise>";;
	review) echo "<promise>COMPLETE</promise>";;
	esac`
	cmd := clitest.Command(t, "demo", "--web", "--repo", "repo", "--issue", "issue.md", "--agent-command", agent)
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "issue.md"), []byte("# Christen it\n\n"+oneTask), 0o600))
	initRepository(t, cmd.Dir)
	input, err := cmd.StdinPipe()
	must(t, err)
	defer input.Close()
	demo := start(t, cmd)
	await(t, "the link", func() bool { return demoLink.MatchString(demo.output()) })
	b := newBrowser(t)
	b.open(demoLink.FindStringSubmatch(demo.output())[1])
	b.sees("#question", "Which name?")
	loop := b.read("location.href")
	await(t, "the question's comment", func() bool { return strings.Contains(demo.output(), "Waiting for a reply") })
	b.click("a", "Answer on GitHub")
	b.sees("article", "DECIDE: Which name?")
	b.look("demo-issue")
	b.fill("#reply", "Petrel")
	b.click("button", "Comment")
	b.sees("article", "Petrel")
	await(t, "the story's end", func() bool { return strings.Contains(demo.output(), "The dashboard stays up") })
	b.open(loop)
	b.click("#pull-link", "Pull request")
	b.sees("p", "Pull request, open")
	b.look("demo-pull")
	b.open(loop)
	b.click("#timeline .facts a", "Commit")
	b.sees("ins", "+Petrel")
	b.look("demo-commit")
}
