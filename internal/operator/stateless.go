package operator

import "encoding/binary"

// Mapping returns the Handler of a step that makes one record of each. fill sets the k-th
// result from the k-th record that is selected.
func Mapping[In, Out any](c *Context, deliver Handler[Out], fill func(cursor *Cursor, in Batch[In], results []Out) error) Handler[In] {
	var results []Out
	var selection []Selected
	handle := Guard(c, c.Name(), func(b Batch[In]) error {
		results = Sized(results, len(b.Selection))
		return fill(c.Cursor(), b, results)
	}, func(b Batch[In]) {
		deliver(Batch[Out]{results, sideBySide(&selection, b.Selection)})
	})
	return limited[In, Out](c, handle)
}

// limited gives a Handler no more records at once than a batch of its results may hold.
func limited[In, Out any](c *Context, handle Handler[In]) Handler[In] {
	limit := batchLimit[Out](c)
	if limit == c.chain.batchRecords {
		return handle
	}
	return func(b Batch[In]) { inPieces(b, limit, handle) }
}

// sideBySide returns a selection for records of which the k-th stands for the k-th that is selected.
func sideBySide(room *[]Selected, selection []Selected) []Selected {
	if last := len(selection) - 1; int(selection[last].Index) == last {
		return selection // All up to there are selected.
	}
	renumbered := Sized(*room, len(selection))
	for k, s := range selection {
		renumbered[k] = Selected{At: s.At, Index: int32(k), Origin: s.Origin}
	}
	*room = renumbered
	return renumbered
}

// Filtering returns the Handler of a step that keeps some of its records.
func Filtering[T any](c *Context, deliver Handler[T], keep func(T) bool) Handler[T] {
	var matches []uint8
	var kept []Selected
	return Guard(c, c.Name(), func(b Batch[T]) error {
		matches = Sized(matches, len(b.Selection))
		evaluate(c.Cursor(), b.Records, b.Selection, matches, keep)
		return nil
	}, func(b Batch[T]) {
		kept = selectMatches(kept, b.Selection, matches)
		if len(kept) > 0 {
			deliver(Batch[T]{b.Records, kept})
		}
	})
}

// FilterMapping returns the Handler of a step that makes one record or none of each.
func FilterMapping[In, Out any](c *Context, deliver Handler[Out], fn func(*In, *Out) bool) Handler[In] {
	var results []Out
	var matches []uint8
	var selection, kept []Selected
	return limited[In, Out](c, Guard(c, c.Name(), func(b Batch[In]) error {
		results, matches = Sized(results, len(b.Selection)), Sized(matches, len(b.Selection))
		clear(results)
		filterMap(c.Cursor(), b.Records, b.Selection, results, matches, fn)
		return nil
	}, func(b Batch[In]) {
		kept = selectMatches(kept, sideBySide(&selection, b.Selection), matches)
		if len(kept) > 0 {
			deliver(Batch[Out]{results, kept})
		}
	}))
}

// A call makes Go save every live variable. So the loops around users' functions are
// functions of their own that do little else, and the rest is a second loop with no call.

func evaluate[T any](cursor *Cursor, records []T, selection []Selected, matches []uint8, keep func(T) bool) {
	matches = matches[:len(selection)]
	for k := range selection {
		matches[k] = matchOf(keep(records[cursor.Move(selection[k].Index)]))
	}
}

func filterMap[In, Out any](cursor *Cursor, records []In, selection []Selected, results []Out, matches []uint8, fn func(*In, *Out) bool) {
	results, matches = results[:len(selection)], matches[:len(selection)]
	for k := range selection {
		matches[k] = matchOf(fn(&records[cursor.Move(selection[k].Index)], &results[k]))
	}
}

func matchOf(keep bool) (match uint8) {
	if keep {
		match = 1
	}
	return match
}

// selectMatches copies the records with a match of 1 into room. It takes eight at a time if they
// are alike, as most are under a filter that keeps few or many, and else takes no branch on matches.
func selectMatches(room, selection []Selected, matches []uint8) []Selected {
	const eight, allMatch = 8, 0x01010101_01010101
	room, matches = Sized(room, len(selection)), matches[:len(selection)]
	n := 0
	for k := 0; k < len(selection); {
		if k+eight <= len(selection) {
			switch binary.LittleEndian.Uint64(matches[k:]) {
			case allMatch:
				to, from := room[n:n+eight], selection[k:k+eight] // A copy of so few would spend its time on the call.
				to[0], to[1], to[2], to[3] = from[0], from[1], from[2], from[3]
				to[4], to[5], to[6], to[7] = from[4], from[5], from[6], from[7]
				n += eight
				fallthrough
			case 0:
				k += eight
				continue
			}
		}
		for end := min(k+eight, len(selection)); k < end; k++ {
			room[n] = selection[k]
			n += int(matches[k])
		}
	}
	return room[:n]
}
