package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyWhatUserDocsLeadToIsPromised(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"go.mod":                   {Data: []byte("module example.com/shop\n\ngo 1.26\n")},
		"README.md":                {Data: []byte("Call `shop.Open()`, or `Close`. Hidden is prose. Set `engine.mode` in `engine`, and `Run`.")},
		"docs/cart.md":             {Data: []byte("```go\ncart.New()\n```")},
		"docs/internals/design.md": {Data: []byte("`shop.Hidden` and `engine.Run`")},
		"shop.go": {Data: []byte(`package shop
			type Shop struct { Mode Mode; hidden Hidden }
			func (*Shop) Items() []Item { return nil }
			type (Mode int; Item struct{}; Hidden struct{})
			const Fast Mode = 1
			func Open() *Shop { return nil }
			func Close() {}`)},
		"cart/cart.go":     {Data: []byte("package cart\ntype Cart[T any] struct{}\nfunc New() Cart[int] { return Cart[int]{} }\nfunc Close() {}")},
		"engine/engine.go": {Data: []byte("package engine\nfunc Run() {}")},
	}))
	promised, err := load(dir)
	require.NoError(t, err)
	for change, want := range map[string]bool{
		"Open: removed": true,
		"Close: changed from func() to func(int)":  true,
		"Shop.Mode: removed":                       true,
		"(*Shop).Items: removed":                   true,
		"Item: old is comparable, new is not":      true,
		"Fast: removed":                            true,
		"./cart.(*Cart[T]).Add: removed":           true,
		"package example.com/shop/cart: removed":   true,
		"Hidden: removed":                          false,
		"./cart.Close: removed":                    false,
		"./engine.Run: removed":                    false,
		"package example.com/shop/engine: removed": false,
	} {
		assert.Equal(t, want, promised.covers(change), change)
	}
	broken, err := run(dir, strings.NewReader("- Open: removed\n- Hidden: removed\n"), io.Discard)
	require.NoError(t, err)
	assert.Equal(t, 1, broken)
}

func TestATypeMayMoveBehindAnAlias(t *testing.T) {
	assert.True(t, onlyMoved("Fast: changed from Mode to example.com/shop/internal/modes.Mode\n"))
	assert.True(t, onlyMoved("Store: changed from example.com/shop/internal/a.Driver to example.com/shop/internal/b/a.Driver\n"))
	assert.False(t, onlyMoved("Fast: changed from Mode to example.com/shop/internal/modes.Speed\n"))
	assert.False(t, onlyMoved("Fast: removed\n"))
}
