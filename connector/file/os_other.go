//go:build !linux

package file

import "os"

// inodeOf returns 0, which leaves a file to be known by its content alone.
func inodeOf(*os.File) uint64 { return 0 }

// dataStart returns an offset before which a file has only zeros.
func dataStart(*os.File) int64 { return 0 }

// renameExclusive renames a file, but fails with fs.ErrExist rather than replace another.
func renameExclusive(from, to string) error { return renameByLink(from, to) }
