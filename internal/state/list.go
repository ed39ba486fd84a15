package state

// A directory is an array of refs that moves into the arena once it is large.
type directory struct {
	refs  []ref
	block ref
}

const maxHeapDirectory = 256

// double makes the directory twice as long, and lets fill move the old refs in.
func (d *directory) double(a *arena, fill func(grown, old []ref)) bool {
	var grown directory
	if n := max(1, 2*len(d.refs)); n <= maxHeapDirectory {
		grown.refs = make([]ref, n)
	} else {
		grown.block = a.alloc(orderFor(n * refUnit))
		if grown.block == 0 {
			return false
		}
		grown.refs = sliceOf[ref](a.bytes(grown.block), n)
	}
	fill(grown.refs, d.refs)
	d.release(a)
	*d = grown
	return true
}

func (d *directory) release(a *arena) {
	if d.block != 0 {
		a.release(d.block)
	}
	*d = directory{}
}

type listItem interface{ ref | heapItem }

// A list is an array in an arena that grows a page at a time, so that its items
// are never copied.
type list[T listItem] struct {
	directory directory
	pages     int
	len       int
}

func (l *list[T]) at(a *arena, i int) *T {
	return itemAt[T](a.bytes(l.directory.refs[uint(i)/perPage[T]()]), uint(i)%perPage[T]())
}

// push reports false if the arena failed.
func (l *list[T]) push(a *arena, item T) bool {
	if l.len == l.pages*int(perPage[T]()) && !l.addPage(a) {
		return false
	}
	*l.at(a, l.len) = item
	l.len++
	return true
}

func (l *list[T]) addPage(a *arena) bool {
	if l.pages == len(l.directory.refs) && !l.directory.double(a, func(grown, old []ref) { copy(grown, old) }) {
		return false
	}
	page := a.alloc(0)
	if page == 0 {
		return false
	}
	l.directory.refs[l.pages] = page
	l.pages++
	return true
}

// pop keeps an empty page in hand, for a list that hovers around a page's end.
func (l *list[T]) pop(a *arena) T {
	l.len--
	item := *l.at(a, l.len)
	if l.len <= (l.pages-2)*int(perPage[T]()) {
		l.pages--
		a.release(l.directory.refs[l.pages])
	}
	return item
}

func (l *list[T]) release(a *arena) {
	for _, page := range l.directory.refs[:l.pages] {
		a.release(page)
	}
	l.directory.release(a)
	*l = list[T]{}
}
