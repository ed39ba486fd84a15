package hot

import "unsafe"

// memoryOf returns the bytes of *v. They mean something only if its codec is plain.
func memoryOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// stringIn reads a value whose kind is string.
func stringIn[T any](v *T) string { return *(*string)(unsafe.Pointer(v)) }

// textOf borrows bytes as a string.
func textOf(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// wordsIn sees plain values as words, of which each must be a whole number.
func wordsIn[T any](values []T) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(*new(T))/8)
}

// wordsAs reads a key whose form is inWords.
func wordsAs[K any](k *id) K { return *(*K)(unsafe.Pointer(k)) }
