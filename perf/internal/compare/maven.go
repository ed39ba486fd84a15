package compare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

// A Module is a built Maven module of perf/peers.
type Module struct{ classpath string }

// Build compiles a module of perf/peers, unless it is newer than all sources there.
// Maven fetches what the module depends on.
func (env *Env) Build(ctx context.Context, module string) (Module, error) {
	peers, err := findPeers()
	if err != nil {
		return Module{}, err
	}
	target := filepath.Join(peers, module, "target")
	listing := filepath.Join(target, "classpath")
	built, err := os.Stat(listing)
	if err != nil || changedSince(built.ModTime(), peers) {
		env.Logf("building perf/peers/%s with Maven", module)
		_ = os.Remove(listing) // Maven does not touch a listing that stays the same.
		maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--projects", module, "--also-make", "process-classes")
		maven.Dir = peers
		if output, err := maven.CombinedOutput(); err != nil {
			return Module{}, fmt.Errorf("building perf/peers/%s, which needs Maven and a JDK of version 17 or later: %w\n%s", module, err, output)
		}
	}
	dependencies, err := os.ReadFile(listing)
	if err != nil {
		return Module{}, err
	}
	return Module{filepath.Join(target, "classes") + string(os.PathListSeparator) + strings.TrimSpace(string(dependencies))}, nil
}

// Java returns the command that runs a class of the module, with options for the JVM.
func (m Module) Java(options []string, class string, args ...string) child.Command {
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" { // Maven goes by this too.
		java = filepath.Join(home, "bin", "java")
	}
	// The JVM's own warnings would otherwise go to standard output, among the answers.
	quiet := []string{"-Xlog:disable", "-Xlog:all=warning:stderr", "-XX:+DisplayVMOutputToStderr", "-cp", m.classpath}
	return child.Program(java, slices.Concat(quiet, options, []string{class}, args)...)
}

func findPeers() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		peers := filepath.Join(dir, "perf", "peers")
		if _, err := os.Stat(filepath.Join(peers, "pom.xml")); err == nil {
			return peers, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("the peers are built from perf/peers, so run this inside a clone of the repository")
		}
		dir = filepath.Dir(dir)
	}
}

// changedSince reports whether any source in a folder is newer, or cannot be read.
func changedSince(built time.Time, dir string) bool {
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "target" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil && info.ModTime().After(built) {
			return errors.New("changed")
		}
		return err
	}) != nil
}
