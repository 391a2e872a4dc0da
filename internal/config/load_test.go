package config

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const everyKey = `# A title.
agent: claude
model: {plan: opus, build: sonnet}
image: node:22
env: {NODE_ENV: test, Port: 8080, VERSION: 1.10}
setup: [npm ci]
services:
  - {name: redis, command: redis-server, ready: redis-cli ping}
checks:
  - {name: lint, command: npm run lint, error_pattern: '(\d+) error', warning_pattern: '(\d+) warning'}
  - {name: coverage, command: npm run coverage, value_pattern: '([\d.]+)%', threshold: 80, required: false}
  - {name: e2e, command: npm run e2e, dir: web, paths: [web/**], when: final, timeout: 20m}
protected: [scripts/check.sh]
approve_plan: true
review: false
parallel: 2
limits: {iterations: 50, attempts_per_task: 3, iteration_timeout: 1h30m, cost_usd: 7.5, iterations_per_hour: 10}
network: {allow: [example.com]}
`

func load(files ...string) (Config, error) {
	var sources []Source
	for i, file := range files {
		sources = append(sources, Source{Name: string(rune('a'+i)) + ".yml", Data: []byte(file)})
	}
	return Load(sources...)
}

func expect(t *testing.T, want Config, files ...string) {
	t.Helper()
	got, err := load(files...)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	expectRoundTrip(t, got)
}

func expectRoundTrip(t *testing.T, config Config) {
	t.Helper()
	data, err := json.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	var back Config
	if err := json.Unmarshal(data, &back); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(config, back); diff != "" {
		t.Errorf("JSON changed it (-before +after):\n%s", diff)
	}
}

func TestEveryKeyHoweverSaved(t *testing.T) {
	want := Config{
		Agent: PerRole{"claude", "claude", "claude"}, Model: Models{Plan: "opus", Build: "sonnet"}, Image: "node:22",
		Env:      map[string]string{"NODE_ENV": "test", "Port": "8080", "VERSION": "1.10"},
		Setup:    []string{"npm ci"},
		Services: []Service{{Name: "redis", Command: "redis-server", Ready: "redis-cli ping"}},
		Checks: []Check{
			{Name: "lint", Command: "npm run lint", Required: true, ErrorPattern: `(\d+) error`, WarningPattern: `(\d+) warning`},
			{Name: "coverage", Command: "npm run coverage", ValuePattern: `([\d.]+)%`, Threshold: new(80.0)},
			{Name: "e2e", Command: "npm run e2e", Required: true, Dir: "web", Paths: []string{"web/**"}, When: "final", Timeout: Duration(20 * time.Minute)},
		},
		Protected: []string{"scripts/check.sh"}, ApprovePlan: true, Parallel: 2,
		Limits:  Limits{Iterations: 50, AttemptsPerTask: 3, IterationTimeout: Duration(90 * time.Minute), Time: Duration(12 * time.Hour), CostUSD: 7.5, IterationsPerHour: 10},
		Network: Network{Allow: []string{"example.com"}},
	}
	crlf := strings.ReplaceAll(everyKey, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, file := range map[string]string{
		"clean": everyKey, "CRLF": crlf, "BOM": "\uFEFF" + everyKey, "UTF-16LE": little, "UTF-16BE": big,
		"markers":    "---\n" + everyKey + "---\n",
		"upper case": regexp.MustCompile(`\b[a-z_]+:\s`).ReplaceAllStringFunc(everyKey, strings.ToUpper),
	} {
		t.Run(name, func(t *testing.T) { expect(t, want, file) })
	}
	if m := want.Model; m.For("plan") != "opus" || m.For("build") != "sonnet" || m.For("review") != "" {
		t.Errorf("For mixes up the roles of %+v", m)
	}
}

func TestShortForms(t *testing.T) {
	check := func(name, command string) Check { return Check{Name: name, Command: command, Required: true} }
	for file, change := range map[string]func(*Config){
		"":                   func(*Config) {},
		"# nothing yet\n\n":  func(*Config) {},
		"checks:\nlimits:\n": func(*Config) {},
		"checks: []\nsetup: []": func(c *Config) {
			c.Checks = []Check{}
			c.Setup = []string{}
		},
		"setup: npm ci":     func(c *Config) { c.Setup = []string{"npm ci"} },
		"review: No":        func(c *Config) { c.Review = false },
		"checks: make test": func(c *Config) { c.Checks = []Check{check("make test", "make test")} },
		"checks: [make, true, {name: make, command: x}]": func(c *Config) {
			c.Checks = []Check{check("make (2)", "make"), check("true", "true"), check("make", "x")}
		},
		"checks: [&a {name: a, command: x}, {name: b, <<: *a}]": func(c *Config) { c.Checks = []Check{check("a", "x"), check("b", "x")} },
		"protected: [./a, /b, c/]":                              func(c *Config) { c.Protected = []string{"a", "b", "c/**"} },
	} {
		t.Run(file, func(t *testing.T) {
			want := Default()
			change(&want)
			expect(t, want, file)
		})
	}
}

func TestLaterSourcesOverride(t *testing.T) {
	want := Default()
	want.Env = map[string]string{"A": "1", "B": "3"}
	want.Limits.CostUSD = 5
	want.Limits.Iterations = 9
	want.Model = Models{Plan: "opus", Build: "sonnet", Review: "sonnet"}
	want.Setup = []string{"make"}
	want.Checks = []Check{{Name: "new", Command: "new", Required: true}}
	expect(t, want,
		"env: {A: 1, B: 2}\nlimits: {cost_usd: 5, iterations: 3}\nmodel: sonnet\nsetup: make\nchecks: [{command: old, dir: web}, older]",
		"env: {B: 3}\nlimits: {iterations: 9}\nmodel: {plan: opus}\nchecks: [new]")
}

func TestProblems(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{"\nchekcs: []", `:2: unknown key "chekcs" in the file; did you mean "checks"?`},
		{"approvePlan: true", `did you mean "approve_plan"?`},
		{"cost_usd: 3", "it belongs under limits"},
		{"limits:\n  parallel: 3", `:2: unknown key "parallel" in limits; it belongs at the top level`},
		{"network: {zebra: 1}", "the keys are allow"},
		{"review: true\nReview: false", `:2: "Review" is already set on line 1`},
		{"just words", ":1: the file must be a map"},
		{"review: maybe", `review must be true or false, not "maybe"`},
		{"parallel: 1.5", "must be a whole number"},
		{"parallel: [1]", "not a list"},
		{"parallel: 99999999999", "up to 2147483647"},
		{"limits: {iterations: 0}", "more than zero"},
		{"limits: {cost_usd: -1}", "more than zero"},
		{"limits: {cost_usd: NaN}", "must be a number"},
		{"limits: {iteration_timeout: 30}", "a duration such as"},
		{"limits: {iteration_timeout: -5m}", "more than zero"},
		{"checks: [{command: x, error_pattern: '('}]", "missing closing )"},
		{"checks: [{command: x, threshold: 0}]", "threshold needs a value_pattern"},
		{"checks: [{command: x, dir: a/../..}]", "inside the repository"},
		{"checks: [{command: x, dir: /etc}]", "inside the repository"},
		{"checks: [{command: x, when: never}]", `must be "final"`},
		{"checks: [{name: x}]", "has no command"},
		{"checks:\n  test: make", "must be a list, not a map"},
		{"checks:\n- make\n-\n", ":3: checks has an empty entry"},
		{"checks:\n- {name: a, command: x}\n- {name: A, command: y}", `:3: checks: the name "A" is already used on line 2`},
		{"services: [{name: a, command: x}, {name: a, command: y}]", "already used"},
		{"checks:\n- ! grep TODO x", ":2: checks starts with !"},
		{"setup:\n- echo a: b", ":2: setup must be text (put it in quotes), not a map"},
		{`setup: "a\0"`, "NUL"},
		{"protected: ['[a']", "not a valid glob"},
		{"protected: ['!a']", "negated"},
		{"env: {A=B: c}", "not a variable name"},
		{"network: {allow: https://example.com}", "one host name"},
		{"limits:\n\titerations: 3", ":2: this line is indented with a tab"},
		{"limits:\n  cost_usd: 1\n\titerations: 3", ":3: this line is indented with a tab"},
		{"review: true\nimage: a: b", ":2: not valid YAML"},
		{"image: 'a\n\nreview: true\n", "starts on line 1"},
		{"review: true\n\nimage: caf\xe9 x", ":3: the text is not UTF-8"},
		{"review: true\n---\nparallel: 2", ":2: a second YAML document"},
		{strings.Repeat("#", MaxSize+1), "a.yml: the file is larger than the limit of 64 KiB"},
		{"setup: [&a " + strings.Repeat("x", 30000) + strings.Repeat(", *a", 5000) + "]", "aliases expand"},
		{"limits: &a {<<: *a}", "aliases expand"},
	} {
		if _, err := load(c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want %q", c.file, err, c.want)
		}
	}
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	_, err := load("reviw: true\nchecks:\n- name: a\n  timeout: soon", "\nparallel: 0")
	want := `a.yml:1: unknown key "reviw" in the file; did you mean "review"?
a.yml:3: checks: this entry has no command
a.yml:4: checks.timeout must be a duration such as 90s, 20m or 1h30m, not "soon"
b.yml:2: parallel: "0" must be more than zero; leave the key out for the default`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

// A new field with a type or rule that the decoder lacks fails here.
func TestSchemaIsDecodable(t *testing.T) {
	var walk func(reflect.Type, string)
	walk = func(typ reflect.Type, rule string) {
		switch typ.Kind() {
		case reflect.Struct:
			for field := range typ.Fields() {
				if !regexp.MustCompile(`^[a-z_]+(,omit(empty|zero))?$`).MatchString(field.Tag.Get("json")) {
					t.Errorf("%s.%s needs a plain snake_case json tag", typ, field.Name)
				}
				walk(field.Type, field.Tag.Get("rule"))
			}
		case reflect.Slice, reflect.Map, reflect.Pointer:
			walk(typ.Elem(), rule)
		case reflect.String:
			if textRules[rule] == nil {
				t.Errorf("there is no rule %q for text", rule)
			}
		default:
			setScalar(reflect.New(typ).Elem(), "1")
			if rule != "" && rule != "positive" && rule != "port" {
				t.Errorf("there is no rule %q for %s", rule, typ)
			}
		}
	}
	walk(reflect.TypeFor[Config](), "")
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{everyKey, "checks: [&a {command: x}, {<<: [*a]}, y]", "\xff\xfea\x00", "a:\n\tb", "env: {? [a]: b}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		config, err := load(file)
		if err != nil {
			if problems, ok := errors.AsType[*Error](err); !ok || len(problems.Problems) == 0 {
				t.Fatalf("the error lists no problems: %v", err)
			}
			return
		}
		expectRoundTrip(t, config)
		names := map[string]bool{"": true}
		for _, check := range config.Checks {
			if names[check.Name] || check.Command == "" || strings.HasPrefix(check.Dir, "../") {
				t.Fatalf("accepted the check %+v", check)
			}
			names[check.Name] = true
		}
	})
}
