package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ralphbot/ralphbot/app/internal/page"
)

var (
	textPage = parse[textView]("text.html")
	// rasters are the image types that are served. SVG is left out, since it can hold script.
	rasters = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	// logOccasion matches the part of a log's name that comes before the name of its check.
	logOccasion = regexp.MustCompile(`^(base|final-\d+|\d+)-\d+-`)

	errNotKept = refusal{http.StatusNotFound, "This file is not kept", "Old transcripts, logs, diffs and screenshots are deleted, and a transcript is stored only when its agent ends."}
)

// files are a loop's transcripts, logs, diffs and screenshots that are still kept, sorted by name.
type files struct {
	loopPath string
	names    []string
}

// url is empty for a file that is not kept.
func (f files) url(name string) string {
	if _, kept := slices.BinarySearch(f.names, name); !kept {
		return ""
	}
	return f.loopPath + "/" + path.Dir(name) + "/" + url.PathEscape(path.Base(name))
}

// links leads to the files whose names have the prefix.
func (f files) links(prefix string) []link {
	var links []link
	for i, _ := slices.BinarySearch(f.names, prefix); i < len(f.names) && strings.HasPrefix(f.names[i], prefix); i++ {
		links = append(links, link{Text: caption(f.names[i]), URL: f.url(f.names[i])})
	}
	return links
}

func caption(name string) string {
	if log, ok := strings.CutPrefix(name, "logs/"); ok {
		return logOccasion.ReplaceAllString(strings.TrimSuffix(log, ".log"), "")
	}
	return path.Base(name)
}

// file returns the loop that the request names, and its file of that name in the folder.
func (d dashboard) file(r *http.Request, folder string) (summary, []byte, error) {
	s, err := d.named(r)
	if err != nil {
		return s, nil, err
	}
	name := r.PathValue("name")
	if !utf8.ValidString(name) || strings.ContainsRune(name, 0) { // Postgres would refuse to look
		return s, nil, errNotKept
	}
	content, found, err := d.reports.File(r.Context(), page.ScopeOf(r), s.Loop.ID, folder+name)
	if err == nil && !found {
		err = errNotKept
	}
	return s, content, err
}

func (d dashboard) screenshot(w http.ResponseWriter, r *http.Request) error {
	_, content, err := d.file(r, "screenshots/")
	if err != nil {
		return err
	}
	contentType := http.DetectContentType(content)
	if !slices.Contains(rasters, contentType) {
		return refusal{http.StatusUnsupportedMediaType, "This is not an image", "Whatever its name says, the file is no PNG, JPEG, GIF or WebP, so it is not shown."}
	}
	page.Inert(w, contentType)
	_, _ = w.Write(content)
	return nil
}

type textView struct {
	summary
	Title string
	// Prompt and Passages are a transcript's, and Output is a log's.
	Prompt   string
	Passages []passage
	Output   string
}

// passage is some lines of a transcript. Kind is a class of the stylesheet.
type passage struct{ Kind, Text string }

// serveRaw answers with a file as it is, if the address asks for that.
func serveRaw(w http.ResponseWriter, r *http.Request, content []byte) bool {
	raw := r.URL.Query().Has("raw")
	if raw {
		page.Inert(w, "text/plain; charset=utf-8")
		_, _ = w.Write(content)
	}
	return raw
}

func (d dashboard) transcript(w http.ResponseWriter, r *http.Request) error {
	s, content, err := d.file(r, "transcripts/")
	if err != nil || serveRaw(w, r, content) {
		return err
	}
	number, _, _ := strings.Cut(r.PathValue("name"), "-")
	v := textView{summary: s, Title: "Transcript of iteration " + strings.TrimLeft(number, "0")}
	v.Prompt, v.Passages = readTranscript(strings.ToValidUTF8(string(content), "\uFFFD"))
	textPage.Render(w, r, http.StatusOK, page.Frame{Title: v.Title, Section: page.Loops}, v)
	return nil
}

func (d dashboard) checkLog(w http.ResponseWriter, r *http.Request) error {
	s, content, err := d.file(r, "logs/")
	if err != nil || serveRaw(w, r, content) {
		return err
	}
	name := "logs/" + r.PathValue("name")
	entries, err := d.timeline(r.Context(), s, files{s.Path(), []string{name}})
	if err != nil {
		return err
	}
	v := textView{summary: s, Title: logTitle(entries, name), Output: strings.TrimRight(strings.ToValidUTF8(string(content), "\uFFFD"), "\n")}
	textPage.Render(w, r, http.StatusOK, page.Frame{Title: v.Title, Section: page.Loops}, v)
	return nil
}

// logTitle looks for the one check that has a link. A log from an attempt that was cut short has no verdict.
func logTitle(entries []*entry, name string) string {
	for _, e := range entries {
		if i := slices.IndexFunc(e.Checks, func(c check) bool { return c.Log != "" }); i >= 0 {
			return fmt.Sprintf("%s %s %s", e.Checks[i].Name, e.Checks[i].Result, e.occasion)
		}
		if e.Iteration > 0 && strings.HasPrefix(name, fmt.Sprintf("logs/%04d-", e.Iteration)) {
			return fmt.Sprintf("Log of %s %s", caption(name), e.occasion)
		}
	}
	return "Log of " + caption(name)
}

// lineKinds gives a transcript's line its style by the prefix that the runner wrote. live.js has the same table.
var lineKinds = []struct{ prefix, kind string }{{"→ ", "call"}, {"← ", "result"}, {"(thinking) ", "thought"}, {"! ", "alert"}}

func readTranscript(text string) (prompt string, passages []passage) {
	prompt, events, found := strings.Cut(text, "\n=== agent\n")
	if !found {
		prompt = ""
		events = text
	}
	// Nothing marks where an event of several lines ends, so only its first line has a kind.
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			passages = append(passages, passage{Text: plain.String()})
			plain.Reset()
		}
	}
	for line := range strings.Lines(events) {
		i := slices.IndexFunc(lineKinds, func(k struct{ prefix, kind string }) bool { return strings.HasPrefix(line, k.prefix) })
		if i < 0 {
			plain.WriteString(line)
			continue
		}
		flush()
		passages = append(passages, passage{lineKinds[i].kind, line})
	}
	flush()
	return strings.TrimPrefix(prompt, "=== prompt\n"), passages
}
