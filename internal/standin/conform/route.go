package conform

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"
)

// template is a path such as /repos/{owner}/{repo}. General routers will not do, because some of
// GitHub's parameters span segments.
type template struct {
	path     string
	segments []string
	literals int
}

var spansSegments = []string{"{path}", "{ref}", "{branch}", "{basehead}"}

func newTemplate(path string) template {
	segments := strings.Split(path, "/")
	return template{path, segments, len(segments) - strings.Count(path, "{")}
}

// match fills params if the escaped segments of a path fit the pattern.
func match(pattern, path []string, params map[string]string) bool {
	if len(pattern) == 0 || len(path) < len(pattern) {
		return len(pattern) == 0 && len(path) == 0
	}
	if !strings.HasPrefix(pattern[0], "{") {
		return pattern[0] == path[0] && match(pattern[1:], path[1:], params)
	}
	taken := 1
	if slices.Contains(spansSegments, pattern[0]) {
		taken += len(path) - len(pattern)
	}
	if !match(pattern[1:], path[taken:], params) {
		return false
	}
	value, err := url.PathUnescape(strings.Join(path[:taken], "/"))
	if pattern[0] == "{path}" && value == "" {
		value = "/" // the top folder
	}
	params[strings.Trim(pattern[0], "{}")] = value
	return err == nil
}

// repositoryByID is GitHub's undescribed alias of /repos/{owner}/{repo}.
var repositoryByID = regexp.MustCompile(`^/repositories/\d+`)

// route finds the operation whose template fits with the most literal segments.
func (d *description) route(method, escapedPath string) (*routers.Route, map[string]string, error) {
	path := strings.Split(repositoryByID.ReplaceAllString(escapedPath, "/repos/owner/name"), "/")
	var best template
	params := map[string]string{}
	for _, t := range d.templates {
		if t.literals > best.literals && match(t.segments, path, params) {
			best = t
		}
	}
	operation, err := d.operation(best.path, method)
	if err != nil {
		return nil, nil, err
	}
	clear(params)
	match(best.segments, path, params)
	route := &routers.Route{Spec: &openapi3.T{OpenAPI: d.version}, Path: best.path, PathItem: &openapi3.PathItem{}, Method: method, Operation: operation}
	return route, params, nil
}
