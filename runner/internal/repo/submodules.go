package repo

import (
	"context"
	"io"
	"strings"
)

// A Submodule is an entry of .gitmodules.
type Submodule struct{ Name, URL string }

// IsSubmodule reports whether an entry names a commit of another repository.
func (e Entry) IsSubmodule() bool { return e.Mode == modeSubmodule }

// IsFile reports whether an entry is a regular file.
func (e Entry) IsFile() bool { return e.Mode == modeFile || e.Mode == modeExecutable }

// Submodules returns what a commit's .gitmodules says, by path. One that git cannot read says nothing.
func (m *Mirror) Submodules(ctx context.Context, commit string) (map[string]Submodule, error) {
	out, err := m.output(ctx, call{args: []string{"config", "--no-includes", "-z", "--blob", commit + ":.gitmodules", "--get-regexp", `^submodule\..*\.(path|url)$`}})
	if err != nil && !Refused(err) {
		return nil, err
	}
	values := map[string]string{}
	for _, record := range splitRecords(out) {
		key, value, _ := strings.Cut(record, "\n")
		values[strings.TrimPrefix(key, "submodule.")] = value
	}
	byPath := map[string]Submodule{}
	for key, value := range values {
		if name, isPath := strings.CutSuffix(key, ".path"); isPath {
			byPath[value] = Submodule{Name: name, URL: values[name+".url"]}
		}
	}
	return byPath, nil
}

// PlaceSubmodule checks a commit out at a path of the workspace, as the submodule of the repository in the folder parent.
// Without a commit, it leaves the folder empty.
func (c Checkout) PlaceSubmodule(ctx context.Context, parent, path string, s Submodule, commit string) error {
	if commit == "" {
		return c.script(ctx, nil, nil, "empty_submodule", path)
	}
	history := func(w io.Writer) error { return c.Mirror.writePack(ctx, w, []string{commit}) }
	return c.withPack(ctx, history, "submodule", c.shallow(), commit, parent, path, s.Name)
}
