// Package fetch brings memory into the processor's caches ahead of its use.
//
// A read that misses the caches takes as long as hundreds of instructions. A processor can wait
// for many at once, but it looks only a little way ahead for them. So whoever knows what it will
// need lists the addresses first, and has the processor begin to read them all.
package fetch

import "unsafe"

// A List is addresses to read. The zero List is empty.
type List struct {
	addresses [64]*byte
	len       int
}

// Add has an address read, at the latest by the next Fetch.
func (l *List) Add(address *byte) {
	l.addresses[l.len] = address
	l.len++
	if l.len == len(l.addresses) {
		l.Fetch()
	}
}

// AddAll is Add for each cache line of some bytes.
func (l *List) AddAll(data []byte) {
	const lineBytes = 64
	for at := 0; at < len(data); at += lineBytes {
		l.Add(&data[at])
	}
	if len(data) > 0 {
		l.Add(&data[len(data)-1])
	}
}

// AddEnd is Add for the last byte of a string, if it has one.
func (l *List) AddEnd(text string) {
	if text != "" {
		l.Add((*byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), len(text)-1)))
	}
}

// Fetch empties the list. Inlining it would make Add too large to inline.
//
//go:noinline
func (l *List) Fetch() {
	prefetch(l.addresses[:l.len])
	l.len = 0
}
