package file

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A Format is how records are written as lines.
type Format string

// The formats. A source takes CSV and TSV alike, and finds the delimiter in the header.
const (
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
	TSV       Format = "tsv"
)

func (f Format) check() error {
	if f != JSONLines && f != CSV && f != TSV {
		return fmt.Errorf("the format is %q, not file.JSONLines, file.CSV or file.TSV", string(f))
	}
	return nil
}

func (f Format) delimiter() byte {
	if f == TSV {
		return '\t'
	}
	return ','
}

// formatOf goes by the last extension that it knows, since compression and rotation add others.
func formatOf(path string) Format {
	for _, extension := range slices.Backward(strings.Split(strings.ToLower(filepath.Base(path)), ".")[1:]) {
		if end := strings.IndexAny(extension, "-_~"); end >= 0 {
			extension = extension[:end]
		}
		switch extension {
		case "csv", "tsv":
			return CSV
		case "json", "jsonl", "ndjson", "log":
			return JSONLines
		}
	}
	return JSONLines
}
