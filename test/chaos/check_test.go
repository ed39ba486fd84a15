package chaos

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCheckNoticesEachKindOfWrongOutput(t *testing.T) {
	const numbers = 3 * keys
	var right []row
	last := map[int64]row{}
	for id := range int64(numbers) {
		row := row{ID: id, Now: id, Rand: uint64(id * id), Answer: id + 1}.after(last[id%keys])
		right, last[id%keys] = append(right, row), row
	}
	redrawn := slices.Clone(right)
	redrawn[0] = row{Rand: 99}.after(row{})

	assert.Zero(t, judge([2][]row{right, right}, numbers))
	assert.Equal(t, defects{Lost: 1}, judge([2][]row{right, right[1:]}, numbers))
	assert.Equal(t, defects{Repeated: 1}, judge([2][]row{right, slices.Concat(right, right[:1])}, numbers))
	assert.Equal(t, defects{Disagreeing: 1}, judge([2][]row{right, redrawn}, numbers))
	assert.Equal(t, defects{Unlinked: 1}, judge([2][]row{redrawn, redrawn}, numbers))
}

func TestALeakIsNotFlat(t *testing.T) {
	var steady, memory, files footprint
	for fault := range 500 {
		steady.kibibytes, steady.files = append(steady.kibibytes, 50_000+fault%7*1000), append(steady.files, 20+fault%9)
		memory.kibibytes, memory.files = append(memory.kibibytes, 50_000+fault*100), steady.files
		files.kibibytes, files.files = steady.kibibytes, append(files.files, 20+fault/8)
	}
	for footprint, want := range map[*footprint]bool{&steady: true, &memory: false, &files: false} {
		text, flat := footprint.Growth()
		assert.Equal(t, want, flat, text)
	}
}
