package dashboard

import (
	"net/http"
	"slices"

	"github.com/ralphbot/ralphbot/app/internal/page"
	"github.com/ralphbot/ralphbot/internal/loop"
	"github.com/ralphbot/ralphbot/internal/loop/unchecked"
	"github.com/ralphbot/ralphbot/internal/memory"
	"github.com/ralphbot/ralphbot/internal/recipe"
	"github.com/ralphbot/ralphbot/queue"
)

var (
	repositoriesPage = parse[[]repositoryRow]("repositories.html")
	repositoryPage   = parse[repositoryView]("repository.html")
)

type repositoryRow struct {
	Name          string
	Loops, Asking int
}

func (d dashboard) repositories(w http.ResponseWriter, r *http.Request) error {
	counts, err := d.reports.CountStages(r.Context(), page.ScopeOf(r))
	if err != nil {
		return err
	}
	var rows []repositoryRow
	for _, c := range counts {
		if len(rows) == 0 || rows[len(rows)-1].Name != c.Repo {
			rows = append(rows, repositoryRow{Name: c.Repo})
		}
		rows[len(rows)-1].Loops += c.Loops
		if c.Stage == queue.StageAsking {
			rows[len(rows)-1].Asking = c.Loops
		}
	}
	repositoriesPage.Render(w, r, http.StatusOK, page.Frame{Title: "Repositories", Section: page.Repositories, Live: true}, rows)
	return nil
}

type repositoryView struct {
	Name, LoopsURL string
	// Latest is the newest loop that has read the config. The recipe is the one that it uses.
	Latest     *summary
	Recipe     string
	NotChecked []unchecked.Item
	Facts      []memory.Fact
}

// searchedForRecipe is how many of a repository's newest loops are looked at for one that has a recipe.
const searchedForRecipe = 25

func (d dashboard) repository(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("owner") + "/" + r.PathValue("name")
	if !queue.IsRepoName(name) {
		return errNotFound
	}
	entries, err := d.reports.List(r.Context(), queue.Filter{Scope: page.ScopeOf(r), Repo: name}, searchedForRecipe)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return errNotFound
	}
	issue := entries[0].Loop.Issue
	v := repositoryView{Name: issue.Repo, LoopsURL: listURL(issue.Repo, "", 0)}
	v.Facts, err = d.memory.List(r.Context(), issue.RepoID)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(entries, func(e queue.Entry) bool { return e.Loop.Config != nil }); i >= 0 {
		v.Latest = new(summarise(entries[i]))
		v.Recipe = string(recipe.YAML(v.Latest.Loop.Config.Recipe(), nil))
		v.NotChecked = loop.NotChecked(v.Latest.Loop)
	}
	repositoryPage.Render(w, r, http.StatusOK, page.Frame{Title: v.Name, Section: page.Repositories, Live: true}, v)
	return nil
}
