package mutation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise/internal/testutil/cli"
)

// Command is "perf sabotage".
var Command = cli.Command{Name: "sabotage", Summary: "put bugs into the engine, and see that the checks catch each", Run: tryBugs}

func tryBugs(ctx context.Context, args []string) (err error) {
	flags := cli.NewFlags("sabotage")
	only := flags.String("only", "", "try only the bugs whose names contain `TEXT`")
	seeds := flags.Int("seeds", 1000, "give the simulator `N` seeds to find each")
	if err := cli.Parse(flags, args); err != nil {
		return err
	}
	bugs := slices.DeleteFunc(Bugs(), func(bug Bug) bool { return !strings.Contains(bug.Name, *only) })
	if len(bugs) == 0 {
		return cli.Usagef("--only: no bug's name contains %q", *only)
	}
	dir, err := os.MkdirTemp("", "reprise-sabotage-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	program, err := buildWithBugs(ctx, dir)
	if err != nil {
		return err
	}
	missed := 0
	for _, bug := range bugs {
		found, err := tryBug(ctx, program, bug, *seeds)
		if err != nil {
			return fmt.Errorf("bug %q: %w", bug.Name, err)
		}
		if found == "" {
			missed++
			found = "NOT CAUGHT"
		}
		fmt.Printf("%s\n    %.160s\n", bug.Name, found)
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d bugs were not caught", missed, len(bugs))
	}
	fmt.Printf("all %d bugs were caught\n", len(bugs))
	return nil
}

// buildWithBugs builds the checks with every bug behind its switch.
func buildWithBugs(ctx context.Context, dir string) (program string, err error) {
	listed, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/reprise-stream/reprise").Output()
	if err != nil {
		return "", fmt.Errorf("sabotage needs go, and must run within Reprise's source: %w", err)
	}
	module, program := strings.TrimSpace(string(listed)), filepath.Join(dir, "checks")
	overlay, err := Overlay(Bugs(), module, dir)
	if err != nil {
		return "", err
	}
	compiler := exec.CommandContext(ctx, "go", "build", "-tags", "invariants", "-overlay", overlay, "-o", program, "./test/mutation/checks")
	compiler.Dir = module
	if output, err := compiler.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the bugs do not compile: %w\n%s", err, output)
	}
	return program, nil
}

// violation finds what the simulator or the chaos test says is wrong.
var violation = regexp.MustCompile(`seed (\d+): .*|the output is wrong: .*|a recovery was not local: .*|the job did not .*`)

// tryBug returns the violation that a check reports with a bug, if any.
func tryBug(ctx context.Context, program string, bug Bug, seeds int) (found string, err error) {
	run := func(bug string, args []string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Env = append(os.Environ(), Switch+"="+bug)
		return cmd.CombinedOutput()
	}
	check := bug.Command
	if check == nil {
		check = []string{"sim", "--seeds", strconv.Itoa(seeds)}
	}
	output, err := run(bug.Name, check)
	if err == nil {
		return "", nil
	}
	match := violation.FindStringSubmatch(string(output))
	if match == nil {
		return "", fmt.Errorf("the check ended without a result: %w\n%s", err, output)
	}
	if seed := match[1]; seed != "" {
		check = []string{"sim", "--seeds", "1", "--first-seed", seed}
	}
	if output, err := run("", check); err != nil {
		return "", fmt.Errorf("the check fails without the bug too: %w\n%s", err, output)
	}
	return match[0], nil
}
