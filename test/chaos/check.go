package chaos

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// defects counts what is wrong with the job's output.
type defects struct {
	// Lost and Repeated count ids, in both branches.
	Lost, Repeated int
	// Disagreeing counts the ids whose rows differ between the branches.
	Disagreeing int
	// Unlinked counts the rows that do not follow from their key's row before, or
	// that share their answer with another.
	Unlinked int
}

func (v defects) String() string {
	return fmt.Sprintf("%d lost, %d repeated, %d differ between the branches, %d break their key's hash", v.Lost, v.Repeated, v.Disagreeing, v.Unlinked)
}

// checkOutput reads the output in dir of a job that was fed so many numbers.
func checkOutput(dir string, numbers int64) (defects, error) {
	var both [2][]row
	for i, name := range branches() {
		var err error
		if both[i], err = readRows(filepath.Join(dir, name)); err != nil {
			return defects{}, err
		}
	}
	return judge(both, numbers), nil
}

func judge(both [2][]row, numbers int64) (v defects) {
	var byID [2]map[int64]row
	for i, rows := range both {
		byID[i] = make(map[int64]row, len(rows))
		for _, row := range rows {
			if row.ID >= 0 && row.ID < numbers {
				byID[i][row.ID] = row
			}
		}
		v.Lost += int(numbers) - len(byID[i])
		v.Repeated += len(rows) - len(byID[i])
	}
	for id, row := range byID[0] {
		if other, found := byID[1][id]; found && other != row {
			v.Disagreeing++
		}
	}
	last, answers := map[int64]row{}, map[int64]bool{}
	for _, row := range slices.SortedFunc(slices.Values(both[0]), func(a, b row) int { return cmp.Compare(a.Turn, b.Turn) }) {
		if row != row.after(last[row.key()]) || answers[row.Answer] {
			v.Unlinked++
		}
		last[row.key()], answers[row.Answer] = row, row.Answer != 0
	}
	return v
}

func readRows(dir string) (rows []row, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".jsonl") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var row row
			if err := json.Unmarshal(line, &row); err != nil {
				return nil, fmt.Errorf("%s: %w", filepath.Join(dir, entry.Name()), err)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
