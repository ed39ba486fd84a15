package mutation

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const module = "../.."

func TestEveryBugStillFitsTheSource(t *testing.T) {
	_, err := Overlay(Bugs(), module, t.TempDir())
	assert.NoError(t, err)
}

func TestABugThatNoLongerFitsIsRefused(t *testing.T) {
	_, err := Overlay([]Bug{{Name: "stale", Edits: []Edit{{"go.mod", "no such text", ""}}}}, module, t.TempDir())
	assert.ErrorContains(t, err, `go.mod has "no such text" 0 times`)
}
