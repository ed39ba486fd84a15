// Reprisevet finds code in a Reprise job that a replay could not repeat.
//
// Run it through go vet, which remembers the packages that have not changed:
//
//	go vet -vettool="$(which reprisevet)" ./...
//
// It also runs by itself, as reprisevet ./...; docs/guide/testing.md lists its rules.
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism"
)

func main() { singlechecker.Main(determinism.Analyzer) }
