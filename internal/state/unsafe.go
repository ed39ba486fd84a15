package state

import "unsafe"

const pageInfoBytes = int(unsafe.Sizeof(pageInfo{}))

// sliceOf sees the start of raw as n values of a type without pointers.
func sliceOf[T pageInfo | ref | uint64 | heapItem](raw []byte, n int) []T {
	var zero T
	_ = raw[n*int(unsafe.Sizeof(zero))-1]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(raw))), n)
}

// perPage returns how many values fit in a page.
func perPage[T listItem]() uint {
	var zero T
	return pageBytes / uint(unsafe.Sizeof(zero))
}

// itemAt sees the page at the start of raw as values, and returns the i-th.
func itemAt[T listItem](raw []byte, i uint) *T {
	var zero T
	return (*T)(unsafe.Pointer(&raw[i*uint(unsafe.Sizeof(zero))]))
}

// padding returns how far into raw the first multiple of alignment lies.
func padding(raw []byte, alignment uintptr) int {
	return int(-uintptr(unsafe.Pointer(unsafe.SliceData(raw))) % alignment)
}
