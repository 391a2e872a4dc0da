package testselect

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// byPath keeps a name that begins with a dash from being read as a flag.
func byPath(_ fs.FS, files []string) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = "./" + file
	}
	return paths
}

var (
	goTest = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Example)\w*)\(`)
	// goSuite matches tests that a function in another file may run.
	goSuite = regexp.MustCompile(`(?m)^func \(.*\) Test|\bDescribe\(`)
)

// goArguments names the files' packages and, unless a file's tests have no names of their own, the tests.
func goArguments(dir fs.FS, files []string) []string {
	var packages, tests []string
	named := true
	for _, file := range files {
		packages = append(packages, "./"+path.Dir(file))
		source, _ := fs.ReadFile(dir, file) // one that cannot be read names no test
		found := goTest.FindAllSubmatch(source, -1)
		named = named && len(found) > 0 && !goSuite.Match(source)
		for _, match := range found {
			tests = append(tests, string(match[1]))
		}
	}
	packages = slices.Compact(slices.Sorted(slices.Values(packages)))
	if !named {
		return packages
	}
	return append(packages, "-run=^("+strings.Join(tests, "|")+")$")
}

// cargoArguments can select only the files directly in a folder named tests.
func cargoArguments(_ fs.FS, files []string) []string {
	var arguments []string
	for _, file := range files {
		if path.Base(path.Dir(file)) != "tests" {
			return nil
		}
		arguments = append(arguments, "--test="+stem(file))
	}
	return arguments
}

func mavenArguments(_ fs.FS, files []string) []string {
	classes := make([]string, len(files))
	for i, file := range files {
		classes[i] = stem(file)
	}
	return []string{"-Dtest=" + strings.Join(classes, ","), "-Dsurefire.failIfNoSpecifiedTests=false"}
}

func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }
