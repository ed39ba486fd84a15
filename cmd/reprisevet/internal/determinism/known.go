package determinism

import (
	"go/types"
	"path"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// names lists functions by package, as patterns of path.Match such as "Dial*" or "Client.Do".
type names map[string][]string

func (n names) has(object types.Object) bool {
	if object == nil || object.Pkg() == nil {
		return false
	}
	return slices.ContainsFunc(n[object.Pkg().Path()], func(pattern string) bool {
		name := localName(object)
		matches, _ := path.Match(pattern, name) // the patterns are constants
		return matches && strings.Contains(pattern, ".") == strings.Contains(name, ".")
	})
}

var globalRandom = []string{"N", "Int*", "Uint*", "Float*", "Norm*", "Exp*", "Perm", "Shuffle", "Read"}

var knownHazards = []struct {
	kind  kind
	verb  string
	names names
}{
	{clock, "reads the clock with", names{"time": {"Now", "Since", "Until"}}},
	{sleep, "waits for the clock with", names{"time": {"Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}}},
	{random, "draws random numbers with", names{
		"math/rand":    globalRandom,
		"math/rand/v2": globalRandom,
		"crypto/rand":  {"Read", "Reader", "Text"},
		"hash/maphash": {"MakeSeed"},
	}},
	{goroutine, "starts a goroutine with", names{
		"sync":                       {"WaitGroup.Go"},
		"golang.org/x/sync/errgroup": {"Group.Go", "Group.TryGo"},
	}},
	{outside, "uses the network with", names{
		"net":        {"Dial*", "Listen*", "Lookup*", "Dialer.Dial*", "Resolver.*", "*Conn.Read*", "*Conn.Write*", "conn.Read", "conn.Write"},
		"net/http":   {"Get", "Head", "Post*", "Client.Do", "Client.Get", "Client.Head", "Client.Post*", "*.RoundTrip"},
		"net/rpc":    {"Dial*", "Client.*"},
		"net/smtp":   {"Dial", "SendMail", "Client.*"},
		"crypto/tls": {"Dial*", "Dialer.*", "Conn.Read", "Conn.Write"},
	}},
	{outside, "asks a database with", names{"database/sql": {"*.Query*", "*.Exec*", "*.Ping*", "*.Begin*", "*.Prepare*", "Tx.Commit"}}},
	{outside, "uses a file with", names{"os": {"Open", "OpenFile", "Create*", "ReadFile", "WriteFile", "ReadDir", "Stat", "Remove*", "Rename", "Mkdir*"}}},
	{outside, "runs a program with", names{"os/exec": {"Cmd.Run", "Cmd.Start", "Cmd.*Output"}}},
}

// knownWrites says which operand a function writes through. A receiver is operand 0.
// Locks and pools are left out: using one changes no result.
var knownWrites = []struct {
	operand int
	names   names
}{
	{0, names{
		"bytes":          {"Buffer.Write*", "Buffer.Read*", "Buffer.Reset", "Buffer.Truncate", "Buffer.Next"},
		"strings":        {"Builder.Write*", "Builder.Reset"},
		"container/heap": {"Init", "Push", "Pop", "Remove", "Fix"},
		"container/list": {"List.Push*", "List.Insert*", "List.Move*", "List.Remove", "List.Init"},
		"hash":           {"Hash.Reset"},
		"maps":           {"Copy", "Insert", "DeleteFunc"},
		"math/rand":      {"Rand.*"},
		"math/rand/v2":   {"Rand.*"},
		"slices":         {"Sort", "SortFunc", "SortStableFunc", "Reverse"},
		"sort":           {"Sort", "Stable", "Slice", "SliceStable", "Strings", "Ints", "Float64s"},
		"sync":           {"Map.*Store", "Map.*Swap", "Map.*Delete", "Map.Clear"},
		"sync/atomic":    {"Add*", "Store*", "*Swap*", "*.Add", "*.Store", "*.*Swap"},
	}},
	{1, names{"encoding/json": {"Unmarshal", "Decoder.Decode"}}},
}

var (
	counting = names{"sync/atomic": {"Add*", "*.Add"}}
	storing  = names{
		"container/list": {"List.Push*", "List.Insert*"},
		"sync":           {"Map.*Store", "Map.*Swap"},
		"sync/atomic":    {"Value.Store", "Value.*Swap"},
	}
	runningOnce = names{"sync": {"Once.Do", "OnceFunc", "OnceValue*"}}
	printing    = names{"fmt": {"Print*"}}
	writingText = names{"fmt": {"Fprint*"}, "io": {"WriteString"}}
	sorting     = names{"slices": {"Sort*"}, "sort": {"Sort", "Stable", "Slice", "SliceStable", "Strings", "Ints", "Float64s"}}
	collecting  = names{"slices": {"Collect", "AppendSeq"}}
	mapIterator = names{"maps": {"All", "Keys", "Values"}}
	orderBlind  = names{"slices": {"Contains", "ContainsFunc", "Min", "Max"}}
	// slicing functions can return a part of their first argument, without a copy.
	slicing = names{
		"strings": {"Cut*", "Fields*", "Split*", "Trim*", "ToLower", "ToUpper", "Replace*", "Lines"},
		"slices":  {"Clone"},
		"maps":    {"Clone"},
	}
	// emitting methods give a different outcome if they are called in a different order.
	emitting = names{module + "/stream": {"*.Emit", "ListState.Append", "LoggedCall.Do", "Context.Rand"}}
)

// trusted packages log, count and trace. A replay repeats that, which changes no result.
var trusted = []string{
	"log",
	"expvar",
	"github.com/go-logr",
	"github.com/prometheus",
	"github.com/rs/zerolog",
	"github.com/sirupsen/logrus",
	"go.opentelemetry.io",
	"go.uber.org/zap",
	"k8s.io/klog",
}

func isTrusted(pkg string) bool { return within(pkg, trusted...) }

const module = "github.com/reprise-stream/reprise"

// isAPI reports a package whose function arguments are operator code.
func isAPI(pkg *types.Package) bool {
	return pkg != nil && within(pkg.Path(), module+"/stream", module+"/table", module+"/connector/host")
}

// isEngine reports Reprise's own packages, but for the programs that are built on it.
func isEngine(pkg string) bool {
	return within(pkg, module) && !within(pkg, module+"/cmd", module+"/examples", module+"/perf")
}

func isStandard(pass *analysis.Pass) bool {
	if pass.Module != nil && pass.Module.Path != "" {
		return pass.Module.Path == "std"
	}
	first, _, _ := strings.Cut(pass.Pkg.Path(), "/")
	return !strings.Contains(first, ".") && first != "command-line-arguments"
}

// isLibrary reports a package of a dependency, which the user cannot annotate.
func isLibrary(pass *analysis.Pass) bool { return pass.Module != nil && pass.Module.Version != "" }

func within(pkg string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") })
}
