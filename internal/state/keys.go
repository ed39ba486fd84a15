package state

import (
	"bytes"
	"slices"
)

// SortedKeys returns a copy of a table's keys, in an order that is the same after a restore.
func SortedKeys(table Table) [][]byte {
	keys := make([][]byte, 0, table.Len())
	table.Scan(func(key, _ []byte) bool {
		keys = append(keys, bytes.Clone(key))
		return true
	})
	slices.SortFunc(keys, bytes.Compare)
	return keys
}
