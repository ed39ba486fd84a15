package file

import (
	"bytes"
	"strings"
)

// A spreadsheet runs a cell that begins like a formula, even in quotes, unless an apostrophe
// comes first. Such a text gets one more than it has, so that a reader can take one away.

// isFormula reports whether a text begins like a formula, after any apostrophes.
func isFormula(text []byte) bool {
	for len(text) > 0 && text[0] == '\'' {
		text = text[1:]
	}
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return len(text) > 0 && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0
}

func unescapeFormula(text []byte) []byte {
	if len(text) > 0 && text[0] == '\'' && isFormula(text) {
		return text[1:]
	}
	return text
}

// isNegativeNumber is for decimal types, which write themselves as text.
func isNegativeNumber(text []byte) bool {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	return negative && len(digits) > 0 && len(bytes.Trim(digits, "0123456789")) <= 1 && len(bytes.Trim(digits, "0123456789.")) == 0
}
