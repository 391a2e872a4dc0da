package setup

import (
	"embed"
	"html/template"

	"github.com/ralphbot/ralphbot/app/internal/page"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed static
	static embed.FS

	formPage     = page.Must[form](templates, template.FuncMap{"sentence": page.Sentence}, "templates/parts.html", "templates/form.html")
	handOverPage = page.Must[handOver](templates, nil, "templates/parts.html", "templates/handover.html")
)
