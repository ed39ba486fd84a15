// Package chart has the plots of "perf compare" drawn by a program of their own. In perf, the
// plotting library would add 4 MiB to the resident memory of each process that is measured.
package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
)

// A Chart has either Rows or Panels.
type Chart struct {
	Title  string
	Rows   []Row
	Panels []Panel
}

// A Row is one query's events per CPU second, of Reprise and of Flink.
type Row struct {
	Label string
	Sides [2]Range
}

// A Range sums up several runs.
type Range struct{ Min, Median, Max float64 }

// A Panel is one run with kills.
type Panel struct {
	Title  string
	Points []Point
}

// A Point is a row's arrival in seconds after the first kill, and its latency in milliseconds.
type Point struct{ X, Y float64 }

// Write writes an SVG file. It needs go, and must run within Reprise's source.
func (c Chart) Write(ctx context.Context, path string) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	draw := exec.CommandContext(ctx, "go", "run", "github.com/reprise-stream/reprise/perf/internal/chart/draw", path)
	draw.Stdin = bytes.NewReader(text)
	if output, err := draw.CombinedOutput(); err != nil {
		return fmt.Errorf("drawing %s: %w\n%s", path, err, output)
	}
	return nil
}
