package hot

import "unsafe"

// memoryOf returns the bytes of *v. They mean something only if its codec is plain.
func memoryOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// stringIn reads a value whose kind is string.
func stringIn[T any](v *T) string { return *(*string)(unsafe.Pointer(v)) }

// textOf borrows bytes as a string.
func textOf(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// referenceAt returns where the slice or pointer at an offset of *v leads.
func referenceAt[T any](v *T, offset int) *byte {
	return *(**byte)(unsafe.Add(unsafe.Pointer(v), offset))
}
