package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ralphbot/ralphbot/queue"
)

// operatorFlags are serve's, and bound what loops may take. The pointers are
// the limits that all processes share: one that is nil leaves the stored limit as it is.
type operatorFlags struct {
	MaxPerRepo         *int          `env:"RALPHBOT_MAX_PER_REPO" placeholder:"N" help:"The most tasks that run at once in one repository. Stored for all processes; 0 lifts it."`
	MaxPerInstallation *int          `env:"RALPHBOT_MAX_PER_INSTALLATION" placeholder:"N" help:"The same for one installation."`
	MonthlyBudgetUSD   *float64      `name:"monthly-budget-usd" env:"RALPHBOT_MONTHLY_BUDGET_USD" placeholder:"DOLLARS" help:"Hold an installation's loops once it has spent this much in a calendar month. Stored for all processes; 0 lifts it."`
	MaxCostUSD         *float64      `name:"max-cost-usd" env:"RALPHBOT_MAX_COST_USD" placeholder:"DOLLARS" help:"The most that one loop may spend, whatever its config or maintainers say. Stored for all processes; 0 lifts it."`
	MaxIterations      *int          `env:"RALPHBOT_MAX_ITERATIONS" placeholder:"N" help:"The same for its iterations."`
	TimeSlice          time.Duration `env:"RALPHBOT_TIME_SLICE" default:"10m" help:"After this long, a loop gives up its slot between tasks if another repository waits."`
	AllowAccount       []string      `env:"RALPHBOT_ALLOW_ACCOUNT" placeholder:"NAME" help:"The only organisations and users whose repositories are served."`
	KeepFiles          *keepTime     `env:"RALPHBOT_KEEP_FILES" placeholder:"DURATION" help:"How long transcripts, logs, diffs and screenshots are kept: 30d at first. Stored for all processes; 0 keeps them for ever."`
}

var accountName = regexp.MustCompile(`^[\w-]+$`)

// check also tidies the accounts' names.
func (f *operatorFlags) check() error {
	negative := func(n *int) bool { return n != nil && *n < 0 }
	if negative(f.MaxPerRepo) || negative(f.MaxPerInstallation) || negative(f.MaxIterations) || f.TimeSlice < 0 {
		return usageError("--max-per-repo, --max-per-installation, --max-iterations and --time-slice cannot be negative")
	}
	notDollars := func(n *float64) bool { return n != nil && (*n < 0 || math.IsNaN(*n) || math.IsInf(*n, 0)) }
	if notDollars(f.MonthlyBudgetUSD) {
		return usageError("--monthly-budget-usd must be a number of dollars, or 0 for no budget")
	}
	if notDollars(f.MaxCostUSD) {
		return usageError("--max-cost-usd must be a number of dollars, or 0 for no limit")
	}
	for i, name := range f.AllowAccount {
		f.AllowAccount[i] = strings.TrimPrefix(strings.TrimSpace(name), "@")
		if !accountName.MatchString(f.AllowAccount[i]) {
			return usageError(fmt.Sprintf("--allow-account takes the logins of organisations and users, and %q is none", name))
		}
	}
	return nil
}

// storeLimits makes the limits that were given those of every process, and logs all that then hold.
func (f *operatorFlags) storeLimits(ctx context.Context, q *queue.Queue, log *slog.Logger) error {
	err := q.Limits.Set(ctx, queue.LimitChanges{
		PerRepo: f.MaxPerRepo, PerInstallation: f.MaxPerInstallation, MonthlyBudgetUSD: f.MonthlyBudgetUSD,
		MaxCostUSD: f.MaxCostUSD, MaxIterations: f.MaxIterations, KeepFiles: (*time.Duration)(f.KeepFiles),
	})
	if err != nil {
		return err
	}
	now, err := q.Limits.Get(ctx)
	if err != nil {
		return err
	}
	log.Info("limits in force; 0 is none", "max_per_repo", now.PerRepo, "max_per_installation", now.PerInstallation,
		"monthly_budget_usd", now.MonthlyBudgetUSD, "max_cost_usd", now.Ceilings.CostUSD, "max_iterations", now.Ceilings.Iterations,
		"keep_files", keepTime(now.KeepFiles).String())
	if now.Paused {
		log.Warn("all loops are paused, until `ralphbot loops unpause`")
	}
	return nil
}

// keepTime is a duration that may also be written in days.
type keepTime time.Duration

func (k *keepTime) UnmarshalText(text []byte) error {
	length, err := time.ParseDuration(string(text))
	if number, inDays := strings.CutSuffix(string(text), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		length = time.Duration(days) * 24 * time.Hour //nolint:gosec // 16 bits of days fit
	}
	if err != nil || length < 0 {
		return fmt.Errorf("%q is not a length of time: write it like 30d or 12h", text)
	}
	*k = keepTime(length)
	return nil
}

func (k keepTime) String() string {
	const day = 24 * time.Hour
	switch length := time.Duration(k); {
	case length == 0:
		return "for ever"
	case length%day == 0:
		return fmt.Sprintf("%dd", length/day)
	default:
		return length.String()
	}
}

const tokenFile = "api-token"

// apiToken returns the given token, or else the data folder's, which it makes if there is none.
func apiToken(given, dir string) (string, error) {
	given = strings.TrimSpace(given)
	if given != "" {
		return given, nil
	}
	path := filepath.Join(dir, tokenFile)
	if err := createToken(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("writing the API token: %w", err)
	}
	token, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the API token: %w", err)
	}
	if strings.TrimSpace(string(token)) == "" {
		return "", fmt.Errorf("%s is empty: delete it to get a new token", path)
	}
	return strings.TrimSpace(string(token)), nil
}

// createToken links a finished file into place, so processes that start together agree on one token.
func createToken(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	draft, err := os.CreateTemp(filepath.Dir(path), tokenFile+".*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, rand.Text())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}
