package encoding_test

import (
	"errors"
	"io"
	"math/big"
	"net/netip"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
)

type branching struct {
	Tags     []string
	children map[string][]*branching
	Pairs    [2][]int
	Amount   *big.Int
	Link     url.URL
	Parsed   map[string]any
	Err      error
	Addr     netip.Addr
	At       time.Time
	Lock     *sync.Mutex
	Cache    []int `reprise:"-"`
}

func TestACopySharesOnlyWhatIsNoData(t *testing.T) {
	type leaf struct {
		next *leaf
		Tags []string
	}
	at, lock := time.Now(), new(sync.Mutex)
	build := func() branching {
		return branching{
			Tags: []string{"a"}, Pairs: [2][]int{{1}, {}}, Amount: big.NewInt(7), Link: url.URL{Scheme: "https", Host: "example.com", User: url.User("me")},
			Parsed: map[string]any{"list": []any{1, map[string]any{"k": 2}}}, Err: io.EOF, Addr: netip.MustParseAddr("::1"), At: at, Lock: lock, Cache: []int{1},
			children: map[string][]*branching{"none": nil},
		}
	}
	original := build()
	copied := original
	encoding.NewCopier[branching]()(&copied)
	require.Equal(t, original, copied)
	assert.True(t, errors.Is(copied.Err, io.EOF) && copied.Addr == original.Addr && copied.At.Location() == at.Location() && copied.Lock == lock && &copied.Cache[0] == &original.Cache[0])
	assert.NotSame(t, original.Link.User, copied.Link.User)

	copied.Tags[0], copied.Pairs[0][0], copied.children["new"] = "changed", 2, nil
	copied.Amount.SetInt64(8)
	copied.Parsed["list"].([]any)[1].(map[string]any)["k"] = 3
	assert.Equal(t, build(), original)

	list := &leaf{next: &leaf{Tags: []string{"a"}}}
	other, copyList := list, encoding.NewCopier[*leaf]()
	copyList(&other)
	other.next.Tags[0] = "changed"
	assert.Equal(t, "a", list.next.Tags[0])
	list.next.next = list
	assert.PanicsWithError(t, "a *encoding_test.leaf is cyclic, or nested over 10000 deep, and cannot be copied for its readers", func() {
		list.next.Tags = nil
		copyList(&list)
	})
}

func TestATypeWithoutReferencesNeedsNoCopy(t *testing.T) {
	assert.Nil(t, encoding.NewCopier[struct {
		Text string
		View encoding.View
		At   time.Time
		Addr netip.Addr
		Ints [3]int
	}]())
}

func TestCopiesOfSlicesAndPointersShareAllocationsButNoMemory(t *testing.T) {
	type item struct{ Name string }
	type order struct {
		Item *item
		Tags []string
	}
	original, own := order{&item{"a"}, append(make([]string, 0, 4), "b")}, encoding.NewCopier[order]()
	copies := make([]order, 1000)
	assert.Less(t, testing.AllocsPerRun(10, func() {
		for i := range copies {
			copies[i] = original
			own(&copies[i])
		}
	}), 20.0)
	copies[0].Item.Name, copies[0].Tags = "changed", append(copies[0].Tags, "more")
	for _, other := range append(copies[1:], original) {
		require.Equal(t, order{&item{"a"}, []string{"b"}}, other)
	}
}
