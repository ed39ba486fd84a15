package main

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

	"github.com/reprise-stream/reprise/test/mutation"
)

func breakOnPurpose(ctx context.Context, args []string) (err error) {
	flags := newFlags("sabotage")
	only := flags.String("only", "", "try only the bugs whose names contain `TEXT`")
	seeds := flags.Int("seeds", 1000, "give the simulator `N` seeds to find each")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	bugs := slices.DeleteFunc(mutation.Bugs(), func(bug mutation.Bug) bool { return !strings.Contains(bug.Name, *only) })
	if len(bugs) == 0 {
		return usagef("--only: no bug's name contains %q", *only)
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
		verdict, err := tryBug(ctx, program, bug, *seeds)
		if err != nil {
			return fmt.Errorf("bug %q: %w", bug.Name, err)
		}
		if verdict == "" {
			missed++
			verdict = "NOT CAUGHT"
		}
		fmt.Printf("%s\n    %.160s\n", bug.Name, verdict)
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d bugs were not caught", missed, len(bugs))
	}
	fmt.Printf("all %d bugs were caught\n", len(bugs))
	return nil
}

// buildWithBugs builds this program with every bug behind its switch.
func buildWithBugs(ctx context.Context, dir string) (program string, err error) {
	listed, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/reprise-stream/reprise").Output()
	if err != nil {
		return "", fmt.Errorf("sabotage needs go, and must run within Reprise's source: %w", err)
	}
	module, program := strings.TrimSpace(string(listed)), filepath.Join(dir, "perf")
	overlay, err := mutation.Overlay(mutation.Bugs(), module, dir)
	if err != nil {
		return "", err
	}
	compiler := exec.CommandContext(ctx, "go", "build", "-tags", "invariants", "-overlay", overlay, "-o", program, "./perf")
	compiler.Dir = module
	if output, err := compiler.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the bugs do not compile: %w\n%s", err, output)
	}
	return program, nil
}

// complaint finds what the simulator or the chaos test says is wrong.
var complaint = regexp.MustCompile(`seed (\d+): .*|the output is wrong: .*|a recovery was not local: .*|the job did not .*`)

// tryBug returns the complaint that a bug draws, if any.
func tryBug(ctx context.Context, program string, bug mutation.Bug, seeds int) (verdict string, err error) {
	run := func(bug string, args []string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Env = append(os.Environ(), mutation.Switch+"="+bug)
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
	match := complaint.FindStringSubmatch(string(output))
	if match == nil {
		return "", fmt.Errorf("the check ended without a verdict: %w\n%s", err, output)
	}
	if seed := match[1]; seed != "" {
		check = []string{"sim", "--seeds", "1", "--first-seed", seed}
	}
	if output, err := run("", check); err != nil {
		return "", fmt.Errorf("the check fails without the bug too: %w\n%s", err, output)
	}
	return match[0], nil
}
