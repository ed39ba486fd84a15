package fetch

// prefetch has the processor begin to read, and does not wait. Go offers no such instruction.
//
//go:noescape
func prefetch(addresses []*byte)
