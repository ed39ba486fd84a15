package chaos

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCheckNoticesEachKindOfWrongOutput(t *testing.T) {
	const numbers = 3 * keys
	var right []Row
	last := map[int64]Row{}
	for id := range int64(numbers) {
		row := Row{ID: id, Now: id, Rand: uint64(id * id), Answer: id + 1}.after(last[id%keys])
		right, last[id%keys] = append(right, row), row
	}
	redrawn := slices.Clone(right)
	redrawn[0] = Row{Rand: 99}.after(Row{})

	assert.Zero(t, judge([2][]Row{right, right}, numbers))
	assert.Equal(t, Verdict{Lost: 1}, judge([2][]Row{right, right[1:]}, numbers))
	assert.Equal(t, Verdict{Repeated: 1}, judge([2][]Row{right, slices.Concat(right, right[:1])}, numbers))
	assert.Equal(t, Verdict{Disagreeing: 1}, judge([2][]Row{right, redrawn}, numbers))
	assert.Equal(t, Verdict{Unlinked: 1}, judge([2][]Row{redrawn, redrawn}, numbers))
}

func TestALeakIsNotFlat(t *testing.T) {
	var steady, memory, files Footprint
	for fault := range 500 {
		steady.kibibytes, steady.files = append(steady.kibibytes, 50_000+fault%7*1000), append(steady.files, 20+fault%9)
		memory.kibibytes, memory.files = append(memory.kibibytes, 50_000+fault*100), steady.files
		files.kibibytes, files.files = steady.kibibytes, append(files.files, 20+fault/8)
	}
	for footprint, want := range map[*Footprint]bool{&steady: true, &memory: false, &files: false} {
		text, flat := footprint.Growth()
		assert.Equal(t, want, flat, text)
	}
}
