package e2e

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/internal/standin/hub"
)

// step plays one line of a script.
func (s *scene) step(words []string) {
	if !s.expect(words[0], words[1:]) {
		s.hold()
		s.act(words)
		s.rest()
	}
}

func (s *scene) act(words []string) {
	verb := words[0]
	args := words[1:]
	switch verb {
	case "as":
		s.actor = s.As(args[0])
		s.act(args[1:])
	case "repeat":
		for range s.integer(args[0]) {
			s.act(args[1:])
		}
	case "release":
		close(s.agents.paused().resume)
	case "age":
		s.age(args[0])
	case "forget":
		_, err := s.db.Exec(s.t.Context(), `UPDATE loops SET view = NULL WHERE repo_id = $1`, s.ID)
		must(s.t, err)
	default:
		if !s.onThread(verb, args) && !s.onRepository(verb, args) {
			s.t.Fatalf("there is no step %s", verb)
		}
	}
}

// onThread plays what a person does on the issue or the pull request.
func (s *scene) onThread(verb string, args []string) bool {
	var err error
	switch a := s.actor; verb {
	case "open":
		s.number, err = a.OpenIssue("Move ahead", args[0], args[1:]...)
	case "other-issue":
		_, err = a.OpenIssue(args[0], args[1])
	case "sub-issue":
		a.AddSubIssue(s.number, s.integer(args[0]))
	case "open-pull":
		var number int
		number, err = a.OpenPull(args[0], args[1], args[2])
		s.number = cmp.Or(s.number, number)
	case "from-fork":
		a.PretendFork(s.latestPull().Number)
	case "form":
		s.number = a.OpenIssueByForm("Move ahead", args[0], "ralph")
	case "label":
		err = a.Label(s.number, "ralph")
	case "unlabel":
		err = a.Unlabel(s.number, "ralph")
	case "comment":
		_, err = a.Comment(s.numberOf(args[0]), args[1])
	case "edit-comment":
		err = a.EditComment(s.commentWith(args[0]), args[1])
	case "delete-comment":
		err = a.DeleteComment(s.commentWith(args[0]))
	case "edit":
		err = a.EditIssue(s.numberOf(args[0]), args[1], args[2])
	case "prepend":
		err = a.EditIssue(s.numberOf(args[0]), args[1], args[2]+s.Issue(s.numberOf(args[0])).Body)
	case "close":
		err = a.Close(s.numberOf(args[0]))
	case "reopen":
		err = a.Reopen(s.numberOf(args[0]))
	case "reply":
		pull := s.latestPull().Number
		_, err = a.ReplyInThread(pull, s.ReviewComments(pull)[0].ID, args[0])
	case "merge":
		err = a.Merge(s.latestPull().Number)
	case "review":
		_, err = a.Review(s.latestPull().Number, args[0], args[1], s.inline(args[2:])...)
	default:
		return false
	}
	must(s.t, err)
	return true
}

// onRepository plays what happens to the repository and its installation.
func (s *scene) onRepository(verb string, args []string) bool {
	var err error
	switch verb {
	case "role":
		s.SetRole(args[0], map[string]hub.Role{"read": hub.RoleRead, "triage": hub.RoleTriage, "write": hub.RoleWrite}[args[1]])
	case "push":
		_, err = s.actor.Push(args[0], args[1], map[string]string{args[2]: args[3]})
	case "clone":
		sh(s.t, s.t.TempDir(), `git clone -q "$1" .; git config user.name "$2"; git config user.email "$2@example.com"; branch=$3; `+args[0],
			s.CloneURL(s.actor.Token), s.actor.Login, s.stored().Branch)
	case "apply-patch":
		comments := s.Comments(s.number)
		posted := comments[slices.IndexFunc(comments, func(c hub.Comment) bool { return strings.Contains(c.Body, "```diff") })]
		patch := strings.Split(posted.Body, "```")[1]
		sh(s.t, s.t.TempDir(), `git clone -q -b "$2" "$1" .; printf %s "$3" | git apply`, s.CloneURL(s.actor.Token), s.stored().Branch, strings.TrimPrefix(patch, "diff\n"))
	case "ci":
		err = s.FinishWorkflow(s.latestPull().HeadSHA, hub.Job{Name: args[0], Conclusion: args[1], Log: args[2]})
	case "rename-branch":
		err = s.RenameBranch(args[0], args[1])
	case "rename":
		s.Rename(args[0])
	case "transfer":
		s.Transfer(s.world.hub.Install(args[0]))
	case "archive":
		s.Archive()
	case "install":
		s.world.hub.AnnounceInstallation(s.Installation())
	case "grant-workflows":
		s.world.hub.Grant(s.Installation(), "workflows")
	case "suspend":
		s.world.hub.Suspend(s.Installation())
	case "unsuspend":
		s.world.hub.Unsuspend(s.Installation())
	case "uninstall":
		s.world.hub.Uninstall(s.Installation())
	case "attach":
		s.attached = "![image](" + s.world.hub.Attach([]byte(args[0])) + ")"
	case "require-signatures":
		err = s.RequireSignatures(args...)
	case "time-out-push":
		err = s.TimeOutNextPush()
	case "check-by":
		err = s.FinishCheck(args[0], s.Head(s.DefaultBranch), hub.Job{Name: "build", Conclusion: "success"})
	case "reject-pushes":
		s.RejectPushes(args[0])
	default:
		return false
	}
	must(s.t, err)
	return true
}

// expect checks what the golden thread cannot show. It reports whether the verb was one of its own.
func (s *scene) expect(verb string, args []string) bool {
	switch verb {
	case "status":
		contains(s.t, "the status", s.normalised(s.statusComment()), args...)
	case "shows":
		contains(s.t, "the thread", s.thread(), args...)
	case "hides":
		lacks(s.t, "the thread", s.thread(), args...)
	case "await":
		await(s.t, "the thread to show "+args[0], func() bool { return strings.Contains(s.thread(), args[0]) })
		s.rest()
	case "ran":
		s.agents.ran(strings.Join(args, " "))
	case "told":
		contains(s.t, "the prompt", s.agents.prompt(args[0]), args[1:]...)
	case "never-told":
		equal(s.t, "an agent has run", len(s.agents.reports("start")) > 0, true)
		for _, r := range s.agents.reports("start") {
			lacks(s.t, "the prompt of "+r.String(), string(r.Prompt), args...)
		}
	case "killed":
		agent := s.agents.paused()
		await(s.t, "the agent to be ended", agent.isGone)
		s.rest()
	case "state":
		equal(s.t, "the loop's state", s.loopStatus(), args[0])
	case "labels":
		equal(s.t, "the repository's labels", s.Labels(), args)
	case "git":
		command := strings.Fields(strings.ReplaceAll(args[0], "$branch", s.stored().Branch))
		equal(s.t, "git "+args[0], s.normalised(s.git(command...)), args[1])
	default:
		return false
	}
	return true
}

func (s *scene) loopStatus() (status string) {
	const latest = `SELECT coalesce((SELECT status FROM loops WHERE repo_id = $1 ORDER BY seq DESC LIMIT 1), 'none')`
	must(s.t, s.db.QueryRow(s.t.Context(), latest, s.ID).Scan(&status))
	return status
}

func (s *scene) integer(text string) int {
	n, err := strconv.Atoi(text)
	must(s.t, err)
	return n
}

func (s *scene) numberOf(thread string) int {
	if thread == "pull" {
		return s.latestPull().Number
	}
	equal(s.t, "the thread's name", thread, "issue")
	return s.number
}

// commentWith returns the id of the first comment on the issue that has the text.
func (s *scene) commentWith(text string) int64 {
	comments := s.Comments(s.number)
	i := slices.IndexFunc(comments, func(c hub.Comment) bool { return strings.Contains(c.Body, text) })
	equal(s.t, "a comment has "+text, i >= 0, true)
	return comments[i].ID
}

// inline reads pairs of PATH:LINE and text. PATH:1-30 is a comment on each of those lines.
func (s *scene) inline(args []string) (comments []hub.InlineComment) {
	for pair := range slices.Chunk(args, 2) {
		path, lines, _ := strings.Cut(pair[0], ":")
		ends := strings.Split(lines, "-")
		for line := s.integer(ends[0]); line <= s.integer(ends[len(ends)-1]); line++ {
			comments = append(comments, hub.InlineComment{Path: path, Line: line, Body: pair[1]})
		}
	}
	return comments
}

// age makes the stored loop and its questions older, as if time had passed.
func (s *scene) age(by string) {
	passed, err := time.ParseDuration(by)
	must(s.t, err)
	l := s.stored()
	for n, q := range l.Questions {
		l.Questions[n].AskedAt = q.AskedAt.Add(-passed)
	}
	l.UpdatedAt = l.UpdatedAt.Add(-passed)
	state, err := json.Marshal(l)
	must(s.t, err)
	_, err = s.db.Exec(s.t.Context(), `UPDATE loops SET state = $2, look_at = look_at - $3::interval WHERE id = $1`, l.ID, string(state), passed)
	must(s.t, err)
}
