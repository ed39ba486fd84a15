package file

import "bytes"

// A rowCursor goes through the rows of a block.
type rowCursor struct {
	block
	used int   // bytes of the block that were read
	line int64 // the number of the line at used
}

func (c *rowCursor) exhausted() bool { return c.used == len(c.text) }

// next returns nothing for a row that holds no record.
func (c *rowCursor) next() []byte {
	row, h := c.text[c.used:], c.header
	if c.long && c.used >= c.longAt {
		c.used = len(c.text)
		return row
	}
	if size := c.rowEnd(row); size >= 0 {
		row = row[:size]
	}
	c.used += len(row)
	if h == nil {
		c.line++
		return trimLine(row)
	}
	c.line += countLines(row, h.newline)
	// Files that were joined repeat their header.
	row = trimRow(row)
	if isBlankRow(row, h.delimiter) || bytes.Equal(row, h.row) {
		return nil
	}
	return row
}

// trimLine drops white space, the byte order marks of files that were joined,
// and the Ctrl-Z that DOS tools end a file with.
func trimLine(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimPrefix(text, []byte(byteOrderMark)), []byte("\x1A")))
}
