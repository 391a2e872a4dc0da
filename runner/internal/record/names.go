package record

import "regexp"

// The names of a loop's stored files are part of its stored format.
const (
	// Instructions holds the project's own instructions for agents.
	Instructions = "INSTRUCTIONS.md"
	// Memory holds the facts that the loop was given.
	Memory = "MEMORY.md"
	// Recipe holds a repaired recipe as a config file.
	Recipe = "ralph.yml"
	// Draft holds the final message of a planner that has built its only task, until that is judged.
	Draft = "unfinished/draft.md"
	// Logs begins the names of the checks' output.
	Logs = "logs/"
)

// PackName is the file that holds a verified commit's objects.
func PackName(commit string) string { return "packs/" + commit }

// UnfinishedName is the file that holds the work on a task so far: a commit's id, a newline and its pack.
func UnfinishedName(task string) string { return "unfinished/" + task }

var unsafeInName = regexp.MustCompile(`[^\pL\pM\pN_.-]+`)

// SafeName makes text from a repository or an agent fit to be one part of a file's name.
func SafeName(text string) string { return unsafeInName.ReplaceAllString(text, "-") }
