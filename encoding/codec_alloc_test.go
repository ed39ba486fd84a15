package encoding_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/fetch"
)

func TestAUnionOfViewsAllocatesNothing(t *testing.T) {
	type person struct {
		ID   int64
		Name encoding.View
	}
	type bid struct {
		Auction, Price int64
		Channel        encoding.View
		At             time.Time
	}
	type event struct {
		Person person `reprise:",omitzero"`
		Bid    bid    `reprise:",omitzero"`
	}
	codec, err := encoding.NewCodec[event]()
	require.NoError(t, err)
	buf, slab := make([]byte, 0, 100), new(encoding.Slab)
	same := true
	allocs := testing.AllocsPerRun(100, func() {
		in := event{Bid: bid{Auction: 1, Price: 2, Channel: "web", At: time.Unix(3, 4).UTC()}}
		var out event
		_, err = codec.Decode(codec.Append(buf, &in), &out, slab)
		same = same && err == nil && in == out
	})
	require.True(t, same)
	require.Zero(t, allocs)
}

func TestFetchingTextTakesAnyValuesAndAllocatesNothing(t *testing.T) {
	type tree struct {
		Name     string
		Tags     []encoding.View
		Branches []tree
	}
	codec, err := encoding.NewCodec[tree]()
	require.NoError(t, err)
	require.True(t, codec.HasText())
	cycle := make([]tree, 40)
	cycle[0] = tree{Name: "root", Tags: []encoding.View{"", "a"}, Branches: cycle}
	require.Zero(t, testing.AllocsPerRun(10, func() {
		var list fetch.List
		codec.FetchText(&list, nil)
		codec.FetchText(&list, []tree{{}, cycle[0]})
		list.Fetch()
	}))

	numbers, err := encoding.NewCodec[struct{ List []int }]()
	require.NoError(t, err)
	require.False(t, numbers.HasText())
}
