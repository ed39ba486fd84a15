package checkpoint

import (
	"io"
)

// YieldBy has the replica call a function for each block that it loads or stores. Call it first.
func (r *Replica) YieldBy(yield func()) { r.parts = yieldingObjects{r.parts, yield} }

type yieldingObjects struct {
	Objects
	yield func()
}

func (o yieldingObjects) Put(name string, write func(io.Writer) error) error {
	return o.Objects.Put(name, func(to io.Writer) error { return write(&yieldingWriter{to: to, yield: o.yield}) })
}

func (o yieldingObjects) Get(name string) (io.ReadCloser, error) {
	file, err := o.Objects.Get(name)
	return yieldingReader{file, o.yield}, err
}

// A yieldingWriter gets a block in many pieces, so it counts.
type yieldingWriter struct {
	to    io.Writer
	yield func()
	bytes int
}

func (w *yieldingWriter) Write(data []byte) (int, error) {
	w.bytes += len(data)
	if w.bytes >= writeBytes {
		w.bytes = 0
		w.yield()
	}
	return w.to.Write(data)
}

type yieldingReader struct {
	io.ReadCloser
	yield func()
}

func (r yieldingReader) Read(into []byte) (int, error) {
	r.yield()
	return r.ReadCloser.Read(into)
}
