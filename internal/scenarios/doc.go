// Package scenarios has only tests. They run scripted agents against the real
// binary, sandbox and judge, on small real projects.
//
// A case is one txtar file in testdata/KIND/. Its header is YAML (see script and
// run), and its files override those of a project in testdata/projects/:
//
//	repo/…       the repository's base commit
//	tasks.json   the plan, kept outside the repository
//	request.md   if present, prose for the planner, in place of that
//	tools.sh     shell functions for the agents, after testdata/tools.sh
//	build.sh     the agent in that role; likewise setup.sh, plan.sh and review.sh
//	prepare.sh   changes the repository after its base commit, as by adding a tag
//	claude       if present, a stand-in for that CLI, in place of those
//	accept.sh    the acceptance test, which no agent sees
//
// The harness does not rely on ralphbot's own verdict. Whenever ralphbot says
// complete, the harness runs accept.sh on the branch. That must pass, except in
// known-miss/, where it must fail.
//
// The cases in downloads/ install tools and packages from the internet. They
// run in place of the others with the flag -downloads.
//
// The word HANG stands for a command that does not end. The harness can wait
// for it before it sends a signal, and makes sure that none outlives a run.
package scenarios
