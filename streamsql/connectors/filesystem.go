package connectors

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql/internal/format"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/session"
	"github.com/reprise-stream/reprise/streamsql/internal/steps"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// A line is a record of a file: its text, or for Parquet its row. Partition has the values that
// the file's folders stand for.
type line struct{ Text, Partition string }

// UnmarshalJSON leaves the decoding to the table's format.
func (l *line) UnmarshalJSON(data []byte) error {
	l.Text = string(data)
	return nil
}

// A writtenLine is a line with the names of its folders, or a mark that those are complete.
type writtenLine struct {
	Text    string
	Folders folders
	Mark    bool
}

// A fileTable is a table of the connector filesystem.
type fileTable struct {
	*session.Table
	path string
	// store is nil for the file system.
	store file.Store
	partitions
	// text is nil for Parquet.
	text    format.Format
	parquet parquetFiles
}

func filesystem(t *session.Table) (c session.Connection) {
	ft := &fileTable{Table: t, path: strings.TrimPrefix(t.Need("path"), "file://"), partitions: partitionsOf(t)}
	if strings.HasPrefix(ft.path, "s3://") {
		ft.store = s3Store(t)
	} else if strings.Contains(ft.path, "://") {
		t.Refuse("path", "a path on this machine, or one that begins with s3://")
	}
	switch t.Need("format") {
	case "parquet":
		ft.parquet = parquetOf(t, pick(t.Physical, ft.inFiles))
	case "json", "csv":
		ft.text = formatOf(t, "", pick(t.Physical, ft.inFiles))
	default:
		t.Refuse("format", "json, csv or parquet")
	}
	var options []file.SourceOption
	if ft.store != nil {
		options = append(options, file.ReadFrom(ft.store))
	}
	if every := duration(t, "source.monitor-interval"); every > 0 {
		c.Endless, options = true, append(options, file.Watch(every))
	}
	c.Unreadable = ft.checkReadable()
	if c.Unreadable == nil {
		c.Read = ft.reader(options)
	}
	// Files that were written without a header would lose their first row to a reader that skips one.
	if _, isCSV := ft.text.(format.CSV); !isCSV || t.Choice("csv.ignore-first-line", "false", "true") != "true" {
		c.Write = ft.writer()
	}
	return c
}

func (t *fileTable) reader(options []file.SourceOption) func() steps.Rows {
	fields := pick(t.Physical, t.inFiles)
	source := func() stream.Source[line] {
		var files file.InputFormat[line]
		switch f := t.text.(type) {
		case nil:
			files = parquetRows{fields, func() []bool { return pick(t.Needed(), t.inFiles) }}
		case format.CSV:
			files = textFiles{&f, fields, t.Text("csv.ignore-first-line", "") == "true"}
		default:
			if t.inFolders == nil {
				return file.Source[line](t.pattern(), append(options, file.ReadAs(file.JSONLines))...)
			}
			files = textFiles{}
		}
		if t.inFolders != nil {
			files = t.withPartitions(files)
		}
		return file.SourceOf(files, t.path, options...)
	}
	return reading(t.Table, source, func() decoder[line] { return t.decoder(fields) }, t.describe)
}

func (t *fileTable) decoder(fields []types.Field) decoder[line] {
	var decode func([]byte, string) ([]byte, error)
	if t.text != nil {
		decode = t.text.Decoder(fields)
	}
	merge := t.merger()
	return func(dst []byte, l *line) (_ []byte, deletes bool, err error) {
		start := len(dst)
		if decode == nil {
			dst = append(dst, l.Text...)
		} else {
			dst, err = decode(dst, l.Text)
		}
		if err == nil && l.Partition != "" {
			dst = merge(dst, start, l.Partition)
		}
		return dst, false, err
	}
}

// describe returns text as the file has it, so that it can be mended and read again.
func (t *fileTable) describe(l *line) string {
	if t.text != nil {
		return l.Text
	}
	return describeRow(t.Table, t.inFiles, l.Text)
}

// pattern makes a folder on this machine stand for its files.
func (t *fileTable) pattern() string {
	if info, err := os.Stat(t.path); t.store == nil && err == nil && info.IsDir() {
		return filepath.Join(t.path, "*")
	}
	return t.path
}

// writer puts the columns of PARTITIONED BY into the names of folders, and not into the files.
func (t *fileTable) writer() func(string, steps.Rows) {
	options := rollingPolicy(t.Table)
	if t.store != nil {
		options = append(options, file.WriteTo(t.store))
	}
	var output file.Output[writtenLine]
	switch t.text.(type) {
	case nil:
		output = file.SinkOf(t.parquet, t.path, options...)
	case format.CSV:
		output = file.Sink[writtenLine](t.path, append(options, file.WriteAs(file.CSV))...)
	default:
		output = file.Sink[writtenLine](t.path, options...)
	}
	for i, field := range t.fields {
		output = output.PartitionBy(field.Name, func(l writtenLine) string { return l.Folders[i] })
	}
	commit := partitionCommitOf(t.Table, t.partitions)
	if commit != nil {
		output = output.MarkWith(commit.successFile, func(l *writtenLine) bool { return l.Mark })
	}
	var sink stream.Sink[writtenLine] = output
	if t.text != nil {
		sink = output.AsText(func(l *writtenLine) string { return l.Text })
	}
	tasks := int(t.Number("sink.parallelism", 0, 1, 1024))
	return func(name string, rows steps.Rows) {
		lines := stream.Stream[writtenLine](steps.Results(rows, t.Name, t.Load.Inputs, false, t.filler))
		if commit != nil {
			lines = commit.addMarks(name, lines, rows.Timed())
		}
		// A mark must take the same way as the rows before it.
		if commit != nil && tasks > 0 {
			lines = lines.Parallelism(tasks)
		}
		if step := lines.To(name, sink); tasks > 0 {
			step.Parallelism(tasks)
		}
	}
}

func (t *fileTable) filler() steps.Fill[writtenLine] {
	w := &writer{places: t.inFiles, encode: func(dst []byte, r string) ([]byte, error) { return append(dst, r...), nil }}
	if t.text != nil {
		w.encode = format.NewRecordEncoder(t.text, pick(t.Physical, t.inFiles))
	}
	return func(r string, _ bool, into *writtenLine) (err error) {
		into.Text, err = w.write(r)
		for i, place := range t.inFolders {
			into.Folders[i] = t.nullName
			if value := w.values[place]; value != row.Null {
				w.text = row.Format(w.text[:0], t.Physical[place].Type, value)
				into.Folders[i] = w.Keep(w.text)
			}
		}
		return err
	}
}

// A writer formats some of the columns of one task's rows.
type writer struct {
	row.Arena
	places       []int
	encode       format.RecordEncoder
	values       []string
	picked, text []byte
}

func (w *writer) write(r string) (_ string, err error) {
	w.values, w.picked = row.Split(w.values[:0], r), w.picked[:0]
	for _, place := range w.places {
		w.picked = append(w.picked, w.values[place]...)
	}
	w.text, err = w.encode(w.text[:0], row.Borrow(w.picked))
	return w.Keep(w.text), err
}
