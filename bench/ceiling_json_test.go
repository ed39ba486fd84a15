package bench

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"strconv"
)

// The ceiling of a query from files to files; see ceiling_test.go. It knows how the generator
// spells its lines: the keys in one order, no spaces, and no escape but \\. It checks nothing.

const fileBufferBytes = 128 << 10

// An eventLine has the values of a line, in their order. Its texts lie in the reader's buffer.
type eventLine struct {
	numbers [7]int64
	texts   [7][]byte
}

// A member is the length of a key with its punctuation, and the kind of its value.
type member struct {
	before int
	isText bool
}

func textAfter(key string) member   { return member{len(`,"":"`) + len(key), true} }
func numberAfter(key string) member { return member{len(`,"":`) + len(key), false} }

// membersOfKinds is by the first letter of the type.
var membersOfKinds = [256][]member{
	'b': {
		textAfter("type"), numberAfter("auction"), numberAfter("bidder"), numberAfter("price"),
		textAfter("channel"), textAfter("url"), numberAfter("dateTime"), textAfter("extra"),
	},
	'a': {
		textAfter("type"), numberAfter("id"), textAfter("itemName"), textAfter("description"), numberAfter("initialBid"), numberAfter("reserve"),
		numberAfter("dateTime"), numberAfter("expires"), numberAfter("seller"), numberAfter("category"), textAfter("extra"),
	},
	'p': {
		textAfter("type"), numberAfter("id"), textAfter("name"), textAfter("emailAddress"), textAfter("creditCard"),
		textAfter("city"), textAfter("state"), numberAfter("dateTime"), textAfter("extra"),
	},
}

func readEvents(path string, take func(*eventLine)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	var event eventLine
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, fileBufferBytes), fileBufferBytes)
	for lines.Scan() {
		event.parse(lines.Bytes())
		take(&event)
	}
	return errors.Join(lines.Err(), file.Close())
}

func (e *eventLine) parse(line []byte) {
	numbers, texts := e.numbers[:0], e.texts[:0]
	for _, m := range membersOfKinds[line[len(`{"type":"`)]] {
		line = line[m.before:]
		if m.isText {
			end := bytes.IndexByte(line, '"')
			texts, line = append(texts, line[:end]), line[end+1:]
			continue
		}
		var n int64
		for ; line[0] != ','; line = line[1:] {
			n = 10*n + int64(line[0]-'0')
		}
		numbers = append(numbers, n)
	}
	texts[len(texts)-1] = unescape(texts[len(texts)-1]) // Only the extra text has backslashes.
}

// unescape works in place.
func unescape(text []byte) []byte {
	for done, rest := text[:0], text; ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			return append(done, rest...)
		}
		done, rest = append(done, rest[:at+1]...), rest[at+2:]
	}
}

func appendEscaped(dst, text []byte) []byte {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return append(dst, text...)
		}
		dst, text = append(append(dst, text[:at+1]...), '\\'), text[at+1:]
	}
}

// ceilingQ1OfFiles is ceilingQ1 with its input and output.
func ceilingQ1OfFiles(input, output string) error {
	file, err := os.Create(output)
	if err != nil {
		return err
	}
	rows := bufio.NewWriterSize(file, fileBufferBytes)
	err = readEvents(input, func(e *eventLine) {
		if e.texts[0][0] != 'b' {
			return
		}
		price := e.numbers[2] * 908
		row := strconv.AppendInt(append(rows.AvailableBuffer(), `{"auction":`...), e.numbers[0], 10)
		row = strconv.AppendInt(append(row, `,"bidder":`...), e.numbers[1], 10)
		row = strconv.AppendInt(append(row, `,"price":"`...), price/1000, 10)
		row = append(row, '.', '0'+byte(price/100%10), '0'+byte(price/10%10), '0'+byte(price%10))
		row = strconv.AppendInt(append(row, `","dateTime":`...), e.numbers[3], 10)
		row = appendEscaped(append(row, `,"extra":"`...), e.texts[3])
		_, _ = rows.Write(append(row, "\"}\n"...)) // Flush reports an error.
	})
	return errors.Join(err, rows.Flush(), file.Sync(), file.Close())
}
