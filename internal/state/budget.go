package state

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const largestDefaultBytes = 4 << 30

// DefaultBudgetBytes is the budget of a worker that has a buffer pool of the given size.
// Under a container's memory limit it is small enough to run out before the kernel kills.
func DefaultBudgetBytes(poolBytes int64) int64 {
	limit, err := memlimit.FromCgroup()
	if err != nil { // There is no limit, or none that can be read.
		return largestDefaultBytes
	}
	return budgetWithin(limit, poolBytes)
}

// budgetWithin leaves a quarter of the limit to the program and its heap. Under a limit
// that the pool could fill alone, state still gets an eighth.
func budgetWithin(limitBytes uint64, poolBytes int64) int64 {
	const mebibyte = 1 << 20
	limit := int64(min(limitBytes, 1<<62))
	budget := max(limit-limit/4-poolBytes, limit/8, mebibyte)
	return min(budget/mebibyte*mebibyte, largestDefaultBytes)
}

// A Budget limits the memory of all the stores of one worker. It is safe for
// concurrent use.
type Budget struct {
	limitBytes int64
	usedBytes  atomic.Int64
}

// NewBudget returns a budget of the given size.
func NewBudget(bytes int64) *Budget { return &Budget{limitBytes: bytes} }

// Used returns the bytes that stores hold now.
func (b *Budget) Used() int64 { return b.usedBytes.Load() }

// BudgetOf returns the budget that a store draws on, or else one without a limit.
func BudgetOf(store Store) *Budget {
	if memory, ok := store.(*Memory); ok {
		return memory.arena.budget
	}
	return NewBudget(math.MaxInt64)
}

// Limit returns the budget's size.
func (b *Budget) Limit() int64 { return b.limitBytes }

// A BudgetError says that keyed state outgrew its memory. A restart cannot cure it.
type BudgetError struct{ LimitBytes int64 }

func (e *BudgetError) Error() string {
	return fmt.Sprintf("keyed state needs more than the %d bytes that state.memory allows one worker; "+
		"raise state.memory, add workers, or keep the state on disk with store/pebble", e.LimitBytes)
}

// Take draws on the budget, or else returns a *BudgetError.
func (b *Budget) Take(bytes int) error {
	if b.usedBytes.Add(int64(bytes)) > b.limitBytes {
		b.Give(bytes)
		return &BudgetError{LimitBytes: b.limitBytes}
	}
	return nil
}

// Give undoes Take.
func (b *Budget) Give(bytes int) { b.usedBytes.Add(-int64(bytes)) }
