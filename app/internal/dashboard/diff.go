package dashboard

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/ralphbot/ralphbot/app/internal/page"
)

var diffPage = parse[diffView]("diff.html")

type diffView struct {
	summary
	Title string
	// Attempt is nil if the timeline has no such iteration.
	Attempt        *entry
	Files          []*diffFile
	Added, Removed int
}

// diffFile is one file of a diff. Change is empty for one that was only edited.
type diffFile struct {
	Path, Change   string
	Added, Removed int
	Lines          []diffLine
	// old and new are the numbers of the next lines.
	old, new int
	inHunks  bool
}

// diffLine has no number on a side that lacks it. Kind is a class of the stylesheet.
type diffLine struct {
	Kind, Text string
	Old, New   int
}

func diffName(iteration int) string { return fmt.Sprintf("diffs/%04d.diff", iteration) }

func (d dashboard) diff(w http.ResponseWriter, r *http.Request) error {
	s, content, err := d.file(r, "diffs/")
	if err != nil || serveRaw(w, r, content) {
		return err
	}
	entries, err := d.timeline(r.Context(), s, files{loopPath: s.Path()})
	if err != nil {
		return err
	}
	v := diffView{summary: s, Title: "Changes", Files: readDiff(string(content))}
	for _, e := range entries {
		if diffName(e.Iteration) == "diffs/"+r.PathValue("name") {
			v.Attempt = e
			v.Title = fmt.Sprint("Changes of iteration ", e.Iteration)
		}
	}
	for _, f := range v.Files {
		v.Added += f.Added
		v.Removed += f.Removed
	}
	diffPage.Render(w, r, http.StatusOK, page.Frame{Title: v.Title, Section: page.Loops, Live: true}, v)
	return nil
}

// readDiff reads what git prints. The runner may have cut any file short, which libraries for patches refuse.
func readDiff(patch string) []*diffFile {
	var files []*diffFile
	for line := range strings.Lines(patch) {
		line = strings.TrimSuffix(line, "\n")
		if names, starts := strings.CutPrefix(line, "diff --git "); starts {
			// The two names are the same, unless a later line says that the file was renamed.
			files = append(files, &diffFile{Path: strings.TrimPrefix(unquote(strings.TrimSpace(names[len(names)/2:])), "b/")})
		} else if len(files) > 0 {
			files[len(files)-1].add(line)
		}
	}
	return files
}

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && strings.HasPrefix(name, `"`) {
		return plain
	}
	return name
}

func (f *diffFile) add(line string) {
	switch {
	case strings.HasPrefix(line, `\ `):
		f.Lines = append(f.Lines, diffLine{Kind: "remark", Text: line[2:]})
	case strings.HasPrefix(line, "@@ "):
		f.inHunks = true
		before, after, _ := strings.Cut(line, " +")
		_, _ = fmt.Sscanf(before, "@@ -%d", &f.old) // without a number, the count goes on
		_, _ = fmt.Sscanf(after, "%d", &f.new)
		f.Lines = append(f.Lines, diffLine{Kind: "remark", Text: line})
	case !f.inHunks:
		f.addHeader(line)
	case strings.HasPrefix(line, "+"):
		f.Lines = append(f.Lines, diffLine{Kind: "added", Text: line, New: f.new})
		f.new++
		f.Added++
	case strings.HasPrefix(line, "-"):
		f.Lines = append(f.Lines, diffLine{Kind: "removed", Text: line, Old: f.old})
		f.old++
		f.Removed++
	default:
		f.Lines = append(f.Lines, diffLine{Text: line, Old: f.old, New: f.new})
		f.old++
		f.new++
	}
}

func (f *diffFile) addHeader(line string) {
	switch word, rest, _ := strings.Cut(line, " "); {
	case word == "new" && strings.HasPrefix(rest, "mode "):
		f.Change = "now has the " + rest
	case word == "new", word == "deleted":
		f.Change = word
	case word == "rename" && strings.HasPrefix(rest, "from "):
		f.Change = "renamed from " + unquote(strings.TrimPrefix(rest, "from "))
	case word == "rename":
		f.Path = unquote(strings.TrimPrefix(rest, "to "))
	case word == "Binary":
		f.Lines = append(f.Lines, diffLine{Kind: "remark", Text: "The file is binary, or too large to compare."})
	}
}
