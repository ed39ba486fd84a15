package clustertest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCheckNoticesWhatAFailureCanDoToTheOutput(t *testing.T) {
	var rows []row
	for n := range int64(keys) {
		rows = append(rows, row{Number: n, Turn: 1, Drawn: uint64(100 + n)})
	}
	second := row{Number: keys, Turn: 2, Previous: 100, Drawn: 7}
	with := func(more ...row) error { return checkRows(append(more, rows...), keys+1) }
	assert.NoError(t, with(second))
	assert.ErrorContains(t, with(), "number 64 is lost")
	assert.ErrorContains(t, with(second, second), "repeated")
	second.Previous = 99 // The first row was drawn again, and differently.
	assert.ErrorContains(t, with(second), "does not follow")
}
