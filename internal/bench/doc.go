// Package bench has only the benchmark behind `make bench`, under the build tag "bench".
//
// It runs the built binary, on the default sandbox, with agents that are a line
// of shell, or a real CLI on a scripted model. Each figure is taken beside its baseline in the same run, and a
// table of all figures is printed at the end. A missed target
// is a line of that table, not a failure: the run fails only if it could not
// measure. Start reading at bench_test.go.
package bench
