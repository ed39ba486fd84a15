// Package result reads what a Nexmark query wrote and compares it with what it
// should have written.
package result

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-json"
)

// A Row holds one line's values by column.
type Row map[string]any

// A Table is a multiset of rows: it counts each row's canonical text.
type Table map[string]int

// Add counts a row.
func (t Table) Add(row Row) { t[canonical(row)]++ }

// AddLine counts the row in a line of JSON.
func (t Table) AddLine(line []byte) error { return appendTo(t).line(line) }

// Len returns the number of rows, repeats included.
func (t Table) Len() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

// keys holds the key columns of the queries that revise their rows.
var keys = map[string][]string{
	"q4":  {"category"},
	"q6":  {"seller"},
	"q9":  {"id"},
	"q15": {"day"},
	"q16": {"channel", "day"},
	"q17": {"auction", "day"},
	"q18": {"auction", "bidder"},
	"q19": {"auction", "rank_number"},
}

// ReadOutput returns the final table in a query's output folder. Revisions are
// applied in the order of the files' names. The windows of q12 depend on the
// clock, so its table holds each bidder's total instead.
func ReadOutput(query, dir string) (Table, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	table, latest := Table{}, map[string]Row{}
	apply := appendTo(table)
	switch {
	case query == "q12":
		apply = addUpBids(latest)
	case keys[query] != nil:
		apply = revise(latest, keys[query])
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".jsonl") {
			if err := eachRow(filepath.Join(dir, entry.Name()), apply); err != nil {
				return nil, err
			}
		}
	}
	for _, row := range latest {
		table.Add(row)
	}
	return table, nil
}

// ReadTable returns the rows of one file, which is unpacked if it ends in .gz.
func ReadTable(path string) (Table, error) {
	table := Table{}
	return table, eachRow(path, appendTo(table))
}

// Check returns an error unless a query's output folder holds the wanted table.
func Check(query, dir string, want Table) error {
	got, err := ReadOutput(query, dir)
	if err != nil {
		return err
	}
	if err := Compare(got, want); err != nil {
		return fmt.Errorf("the output of %s in %s is wrong: %w", query, dir, err)
	}
	return nil
}

// Compare returns an error that shows some differences, if there are any.
func Compare(got, want Table) error {
	missing, missingRows := excess(want, got)
	extra, extraRows := excess(got, want)
	if missing == 0 && extra == 0 {
		return nil
	}
	return fmt.Errorf("got %d rows, want %d\n%d missing%s\n%d unexpected%s",
		got.Len(), want.Len(), missing, missingRows, extra, extraRows)
}

// excess counts the rows that a holds beyond b, and lists the first few.
func excess(a, b Table) (count int, examples string) {
	const shown = 5
	more := Table{}
	for row, n := range a {
		if n > b[row] {
			more[row] = n - b[row]
		}
	}
	rows := slices.Sorted(maps.Keys(more))
	for _, row := range rows[:min(shown, len(rows))] {
		examples += fmt.Sprintf("\n  %d x %s", more[row], row)
	}
	return more.Len(), examples
}

// canonical spells a row with its columns in order of name.
func canonical(row Row) string {
	text, err := json.Marshal(row)
	if err != nil {
		panic(fmt.Sprintf("result: a row holds more than numbers and text: %v", err))
	}
	return string(text)
}

func eachRow(path string, apply fold) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	var content io.Reader = f
	if strings.HasSuffix(path, ".gz") {
		if content, err = gzip.NewReader(f); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	lines := bufio.NewReader(content)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && len(line) == 0:
			return nil
		case errors.Is(err, io.EOF):
			err = errors.New("the last line is cut short")
		case err == nil:
			err = apply.line(line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
}

func (apply fold) line(line []byte) error {
	var row Row
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if err := decoder.Decode(&row); err != nil {
		return err
	}
	return apply(row)
}
