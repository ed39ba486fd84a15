package task

// A Tail is the free end of a channel's open frame, for a record to be encoded where it will lie.
type Tail struct {
	buffer []byte
	end    int
	// records have been added since the last frame was cut.
	records int64
}

// Room returns an empty slice with the capacity that a record can take, if that is at least a size.
func (t *Tail) Room(least int) (room []byte, found bool) {
	start := t.end + elementHeaderBytes
	if start+least > len(t.buffer) {
		return nil, false
	}
	return t.buffer[start:start:len(t.buffer)], true
}

// Add does what Output.Record would, for bytes that have been appended to Room and have fitted.
func (t *Tail) Add(at int64, size int) {
	putElementHeader(t.buffer[t.end:], tagRecord, at, size)
	t.end += elementHeaderBytes + size
	t.records++
}
