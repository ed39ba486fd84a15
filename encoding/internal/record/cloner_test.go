package record

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAClonerKnowsWhichWordsArePointers(t *testing.T) {
	type pair struct {
		Small [2]uint8
		Text  string
	}
	type value struct {
		Number  int
		None    [0]*int
		Pairs   [2]pair
		List    []int
		Failure error
		Map     map[int]int
		Call    func()
		Address uintptr
	}
	const p, n = true, false
	want := []bool{n, n, p, n, n, p, n, p, n, n, p, p, p, p, n}
	assert.Equal(t, want, newCloner(reflect.TypeFor[value](), nil).pointers)
	assert.Nil(t, newCloner(reflect.TypeFor[[3]byte](), nil).pointers)
}
