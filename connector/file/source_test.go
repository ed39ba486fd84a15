package file_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

type note struct {
	ID   int64  `json:"id"`
	Text string `json:"text"`
}

// notes returns n records, and the clean file that holds them.
func notes(n int) (records []note, text string) {
	var lines strings.Builder
	for id := range int64(n) {
		records = append(records, note{id, "café 😀" + strings.Repeat(".", int(id%200))})
		fmt.Fprintf(&lines, "{\"id\":%d,\"text\":\"%s\"}\n", id, records[id].Text)
	}
	return records, lines.String()
}

func save(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "in.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func zstandard(t *testing.T, text string) string {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	require.NoError(t, err)
	return string(w.EncodeAll([]byte(text), nil))
}

func utf16(t *testing.T, text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	text, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	require.NoError(t, err)
	return text
}

func startReading(d *reprisetest.Driver, source stream.Source[note]) *reprisetest.Output[note] {
	job, out := stream.NewJob("read"), reprisetest.NewOutput[note](d)
	stream.From(job, "in", source).To("out", out)
	d.Start(job)
	return out
}

func read(t *testing.T, pattern string, options ...file.SourceOption) ([]note, error) {
	d := reprisetest.New(t, reprisetest.MayFail())
	out := startReading(d, file.Source[note](pattern, options...))
	d.Finish()
	return out.Committed(), d.Err()
}

func byID(records []note) []note {
	return slices.SortedFunc(slices.Values(records), func(a, b note) int { return int(a.ID - b.ID) })
}

// hundredLinesASecond paces a source by the driver's clock.
func hundredLinesASecond(d *reprisetest.Driver) file.SourceOption {
	began := d.Now()
	return file.Throttle(func(line int64) time.Duration { return time.Duration((line-1)/100)*time.Second - d.Now().Sub(began) })
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	want, clean := notes(700)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, content := range map[string]string{
		"clean":               clean,
		"byte order mark":     "\uFEFF" + clean,
		"CRLF":                crlf,
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"blank lines":         "\n \t\n" + strings.ReplaceAll(clean, "\n", "\n\n") + strings.Repeat("\r\n", 20_000),
		"no final newline":    strings.TrimSpace(clean),
		"DOS end of file":     crlf + "\x1A",
		"joined files":        strings.ReplaceAll(clean, "\n{", "\n\uFEFF{"),
		"UTF-16LE":            utf16(t, crlf, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":            utf16(t, clean, unicode.BigEndian, unicode.UseBOM),
		"gzip":                gzipped(t, clean),
		"gzip in two members": gzipped(t, clean[:1000]) + gzipped(t, clean[1000:]),
		"gzip of UTF-16":      gzipped(t, utf16(t, crlf, unicode.LittleEndian, unicode.UseBOM)),
		"zstd":                zstandard(t, clean),
	} {
		path := save(t, content)
		got, err := read(t, path)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
		got, err = read(t, path, file.Stripes(3))
		require.NoError(t, err, name)
		require.Equal(t, want, byID(got), name)
	}
}

func TestAFileInAnyCharsetResumesExactly(t *testing.T) {
	want, clean := notes(700)
	clean = strings.ReplaceAll(clean, "😀", "€")
	for i := range want {
		want[i].Text = strings.ReplaceAll(want[i].Text, "😀", "€")
	}
	western, err := charmap.Windows1252.NewEncoder().String(clean)
	require.NoError(t, err)
	unmarked := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	for name, c := range map[string]struct {
		content string
		charset encoding.Encoding
	}{
		"Windows-1252":    {western, charmap.Windows1252},
		"gzip":            {gzipped(t, western), charmap.Windows1252},
		"unmarked UTF-16": {utf16(t, clean, unicode.BigEndian, unicode.IgnoreBOM), unmarked},
		"marked UTF-16":   {utf16(t, clean, unicode.LittleEndian, unicode.UseBOM), charmap.Windows1252},
		"marked UTF-8":    {"\uFEFF" + clean, charmap.Windows1252},
	} {
		d := reprisetest.New(t)
		out := startReading(d, file.Source[note](save(t, c.content), file.Charset(c.charset), file.Stripes(2), hundredLinesASecond(d)))
		for range 3 {
			d.Advance(time.Second)
			d.Checkpoint()
			d.Crash()
		}
		d.Finish()
		require.Equal(t, want, byID(out.Committed()), name)
	}
}

func TestEmptyFilesHaveNoRecords(t *testing.T) {
	for _, content := range []string{"", "\n", "\uFEFF", "\xFF\xFE", gzipped(t, "")} {
		got, err := read(t, save(t, content), file.Stripes(2))
		require.NoError(t, err)
		assert.Empty(t, got)
	}
}

func TestAPatternReadsEveryMatchButAFileNameStaysAName(t *testing.T) {
	dir := t.TempDir()
	for id, name := range []string{"a.jsonl", "b#1.jsonl", "[a].jsonl", "other.txt"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, `{"id":%d}`, id), 0o600))
	}
	got, err := read(t, filepath.Join(dir, "*.jsonl"))
	require.NoError(t, err)
	assert.ElementsMatch(t, []note{{ID: 0}, {ID: 1}, {ID: 2}}, got)
	got, err = read(t, filepath.Join(dir, "[a].jsonl"))
	require.NoError(t, err)
	assert.Equal(t, []note{{ID: 2}}, got)
}

func TestBadInputNamesItsPlaceAndCause(t *testing.T) {
	_, clean := notes(500)
	packed := gzipped(t, clean)
	for _, c := range []struct{ content, place, cause string }{
		{clean + "\n{\"id\":1,\"te\n" + clean, "in.jsonl:502", ""},
		{gzipped(t, clean+`{"id":"x"}`), "in.jsonl:501", "int64"},
		{"{}\r\nnull\r\n", "in.jsonl:2", "null, not a record"},
		{"{\"text\":\"caf\xE9\"}", "in.jsonl:1", "not valid UTF-8; save the file as UTF-8, or in Go name its encoding with file.Charset"},
		{utf16(t, clean, unicode.LittleEndian, unicode.IgnoreBOM), "in.jsonl", "UTF-16 without a byte order mark"},
		{`[{"id":1},{"id":2}]`, "in.jsonl:1", "each line must be one whole record"},
		{"{\n  \"id\": 1\n}\n", "in.jsonl", "each line must be one whole record"},
		{packed[:len(packed)-5], "in.jsonl", "cut short"},
		{packed[:len(packed)-5] + "wrong", "in.jsonl", "checksum"},
		{"PK\x03\x04", "in.jsonl", "zip"},
		{"\xFF\xFE\x00\x00{\x00\x00\x00", "in.jsonl", "UTF-32"},
	} {
		_, err := read(t, save(t, c.content), file.Stripes(2))
		assert.ErrorContains(t, err, c.place)
		assert.ErrorContains(t, err, c.cause)
	}
	dir := t.TempDir()
	for pattern, want := range map[string]string{
		dir:                           "is a folder",
		filepath.Join(dir, "missing"): "no such file",
		filepath.Join(dir, "*.jsonl"): "no file matches",
		os.DevNull:                    "not a regular file",
	} {
		_, err := read(t, pattern)
		assert.ErrorContains(t, err, want)
	}
	_, err := read(t, save(t, clean), file.Stripes(0))
	assert.ErrorContains(t, err, "not between 1 and 256")
}

func TestTheLongestLine(t *testing.T) {
	const limit = 16 << 20
	longest := strings.Repeat(" ", limit-len(`{"id":7}`)) + `{"id":7}`
	got, err := read(t, save(t, "{}\n"+longest+"\n"))
	require.NoError(t, err)
	assert.Equal(t, []note{{}, {ID: 7}}, got)
	_, err = read(t, save(t, "{}\n "+longest+"\n"))
	assert.ErrorContains(t, err, "in.jsonl:2")
	assert.ErrorContains(t, err, "the line is longer than the limit of 16 MiB")
}

func TestABadLineGoesToDeadLetters(t *testing.T) {
	path := save(t, "{\"id\":1}\n{\"id\":2,\"te\n{\"id\":3}\n")
	d := reprisetest.New(t)
	out, letters := startWithLetters(d, file.Source[note](path))
	d.Crash()
	d.Finish()
	assert.Equal(t, []note{{ID: 1}, {ID: 3}}, out.Committed())
	require.Len(t, letters.Committed(), 1)
	assert.Equal(t, path+":2", letters.Committed()[0].Place)
	assert.Equal(t, `{"id":2,"te`, letters.Committed()[0].Record)
}

func TestEveryLineIsCopiedOnceThroughCrashesAndRescaling(t *testing.T) {
	_, clean := notes(1500)
	spaced := strings.ReplaceAll(clean, "..\"}\n", "..\"}\n\n")
	for seed, content := range []string{clean, spaced, gzipped(t, spaced), zstandard(t, clean)} {
		d := reprisetest.New(t, reprisetest.Parallelism(2), reprisetest.Faults(), reprisetest.Seed(uint64(seed)))
		job, dir := stream.NewJob("copy"), t.TempDir()
		stream.From(job, "in", file.Source[note](save(t, content), file.Stripes(4), hundredLinesASecond(d))).To("out", file.Sink[note](dir))
		d.Start(job)
		for _, parallelism := range []int{5, 1, 3} {
			d.Advance(2 * time.Second)
			d.Crash()
			d.Advance(time.Second)
			d.Rescale(parallelism)
		}
		require.Less(t, len(committed(t, dir)), 1500)
		d.Finish()
		want, got := strings.Split(strings.TrimSpace(clean), "\n"), committed(t, dir)
		require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
	}
}

func TestStripesMakeNoRecordLate(t *testing.T) {
	_, clean := notes(3000)
	d := reprisetest.New(t, reprisetest.Parallelism(3), reprisetest.Faults())
	job, out := stream.NewJob("count"), reprisetest.NewOutput[stream.Result[struct{}, int64]](d)
	in := stream.From(job, "in", file.Source[note](save(t, clean), file.Stripes(7))).
		EventTime(func(n note) time.Time { return time.Unix(n.ID, 0) }, 0)
	stream.Count(in.Window(stream.Tumbling(10*time.Second)), "count").To("out", out)
	d.Start(job)
	d.Finish()
	require.Len(t, out.Committed(), 300)
	for _, window := range out.Committed() {
		require.EqualValues(t, 10, window.Value)
	}
}

func TestAStripeFarBehindItsSiblingMissesNothing(t *testing.T) {
	var want []note
	var text strings.Builder
	for id := range int64(200) {
		want = append(want, note{ID: id})
		fmt.Fprintf(&text, "%20000s{\"id\":%d}\n", "", id) // A block each, so even lines are one stripe.
	}
	for _, content := range []string{text.String(), gzipped(t, text.String())} {
		d := reprisetest.New(t)
		began := d.Now()
		out := startReading(d, file.Source[note](save(t, content), file.Stripes(2), file.Throttle(func(line int64) time.Duration {
			return time.Duration(line%2)*time.Second - d.Now().Sub(began)
		})))
		require.Len(t, out.Records(), 100)
		d.Finish()
		require.Equal(t, want, byID(out.Committed()))
	}
}

func TestAFileThatChangesIsNoticed(t *testing.T) {
	_, clean := notes(500)
	for _, checkpoint := range []bool{false, true} {
		d := reprisetest.New(t, reprisetest.MayFail())
		path := save(t, clean)
		startReading(d, file.Source[note](path, hundredLinesASecond(d)))
		if checkpoint {
			d.Checkpoint()
		}
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(clean, `"id":50,`, `"id":51,`, 1)), 0o600))
		d.Crash()
		d.Finish()
		assert.ErrorContains(t, d.Err(), "has changed")
	}
}

func TestAWildcardLeavesOutHiddenFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a/1.jsonl": `{"id":1}`, "a/.2.jsonl": `{"id":2}`, ".b/3.jsonl": `{"id":3}`} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for pattern, id := range map[string]int64{"*/*": 1, "*/.*": 2, ".b//*": 3, "a/./*": 1} {
		got, err := read(t, dir+"/"+pattern)
		require.NoError(t, err, pattern)
		assert.Equal(t, []note{{ID: id}}, got, pattern)
	}
}

func TestALongLineIsOneDeadLetter(t *testing.T) {
	const size = 17 << 20
	for name, content := range map[string]string{
		"in.jsonl": "{\"id\":1}\n" + strings.Repeat("x", size) + "\n{\"id\":3}\nbad",
		"in.csv":   "id,text\n1,\n2,\"" + strings.Repeat("x", size) + "\n9,\"\"\n\"\n3,\nbad",
	} {
		d, path := reprisetest.New(t), saveAs(t, name, content)
		out, letters := startWithLetters(d, file.Source[note](path, file.Stripes(2)))
		d.Crash()
		d.Finish()
		assert.Equal(t, []note{{ID: 1}, {ID: 3}}, byID(out.Committed()))
		causes := map[string]string{}
		for _, letter := range letters.Committed() {
			causes[strings.TrimPrefix(letter.Place, path)] = letter.Cause
		}
		lines := map[string][2]string{"in.jsonl": {":2", ":4"}, "in.csv": {":3", ":7"}}[name]
		assert.ElementsMatch(t, lines, slices.Collect(maps.Keys(causes)))
		assert.Contains(t, causes[lines[0]], "longer than the limit of 16 MiB")
	}
	_, err := read(t, saveAs(t, "in.csv", "id,text\n1,\"a\n"+strings.Repeat("2,xxxxx\n", size/8)))
	assert.ErrorContains(t, err, "in.csv:2: the line is longer than the limit of 16 MiB; is a quote opened there")
}

func startWithLetters(d *reprisetest.Driver, source stream.Source[note]) (*reprisetest.Output[note], *reprisetest.Output[stream.DeadLetter]) {
	job, out, letters := stream.NewJob("read"), reprisetest.NewOutput[note](d), reprisetest.NewOutput[stream.DeadLetter](d)
	stream.From(job, "in", source).To("out", out)
	job.DeadLetters("bad", letters)
	d.Start(job)
	return out, letters
}

func TestAFolderThatCannotBeListedIsAnError(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("no folder is closed to root")
	}
	dir := filepath.Dir(save(t, "{}"))
	require.NoError(t, os.Mkdir(dir+"-closed", 0))
	t.Cleanup(func() { assert.NoError(t, os.Remove(dir+"-closed")) })
	_, err := read(t, dir+"*/*")
	assert.ErrorContains(t, err, "-closed: permission denied")
}
