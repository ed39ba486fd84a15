package sink

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLaneNotesKeepTheirFormat(t *testing.T) {
	const sample = "0101090000000000000002070000000000000003726f77026e6f"
	want := laneNotes{Marked: true, Read: 9, Waiting: []Refusal{{Position: 7, Record: "row", Cause: "no"}}}
	assert.Equal(t, sample, hex.EncodeToString(want.pending()[0].Data))

	data, err := hex.DecodeString(sample)
	require.NoError(t, err)
	written := []Pending{{Epoch: 3, Data: []byte("of a Writer")}}
	states := []State{{Lane: Lane{Name: "a"}, Pending: []Pending{{Data: data}}}, {Lane: Lane{Name: "b"}}, {Pending: written}}
	notes, err := takeLaneNotes(states)
	require.NoError(t, err)
	assert.Equal(t, []laneNotes{want, {}, {}}, notes)
	assert.Equal(t, []State{{Lane: Lane{Name: "a"}}, {Lane: Lane{Name: "b"}}, {Pending: written}}, states)

	for _, damaged := range [][]byte{nil, {2}, data[:len(data)-1]} {
		_, err := takeLaneNotes([]State{{Lane: Lane{Name: "a"}, Pending: []Pending{{Data: damaged}}}})
		assert.ErrorContains(t, err, "the notes on the output a")
	}
}
