package journal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestZerosBehindTheLastEntryAreNoEntry(t *testing.T) {
	file := append(appendEntry([]byte(header), len(header), []byte("only")), make([]byte, 2*leastRoom)...)
	c, err := parse(file, "segment")
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("only")}, c.entries)

	overtaken := appendEntry(file, len(file), []byte("written while the file was read"))
	c, err = parse(beforeRoom(overtaken), "segment")
	require.NoError(t, err)
	assert.Len(t, c.entries, 1)
}
