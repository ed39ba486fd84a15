package configure

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise"
)

func TestTakesListKnowsEveryList(t *testing.T) {
	fields, keys := 0, 0
	for field := range reflect.TypeFor[reprise.Config]().Fields() {
		if field.Type.Kind() == reflect.Slice {
			fields++
		}
	}
	for key := range reprise.DefaultConfig().All() {
		if takesList(key) {
			keys++
		}
	}
	assert.Equal(t, fields, keys)
}
