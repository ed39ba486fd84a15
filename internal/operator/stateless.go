package operator

// Mapping returns the Handler of a step that makes one record of each. fill sets the k-th
// result from the k-th record that is selected.
func Mapping[In, Out any](c *Context, deliver Handler[Out], fill func(current *Selected, in Batch[In], results []Out) error) Handler[In] {
	var results []Out
	var selection []Selected
	limit := batchLimit[Out](c)
	handle := Guard(c, c.Name(), func(b Batch[In]) error {
		results = sized(results, len(b.Selection))
		return fill(c.Current(), b, results)
	}, func(b Batch[In]) {
		if last := len(b.Selection) - 1; int(b.Selection[last].Index) == last {
			deliver(Batch[Out]{results, b.Selection}) // All up to there are selected.
			return
		}
		selection = renumbered(selection, b.Selection)
		deliver(Batch[Out]{results, selection})
	})
	if limit == c.chain.batchRecords {
		return handle
	}
	return func(b Batch[In]) { inPieces(b, limit, handle) }
}

// renumbered copies a selection into room, for records that lie side by side.
func renumbered(room, selection []Selected) []Selected {
	room = sized(room, len(selection))
	for k, s := range selection {
		room[k] = Selected{At: s.At, Index: int32(k), Origin: s.Origin}
	}
	return room
}

// Filtering returns the Handler of a step that keeps some of its records.
func Filtering[T any](c *Context, deliver Handler[T], keep func(T) bool) Handler[T] {
	var kept []Selected
	current := c.Current()
	return Guard(c, c.Name(), func(b Batch[T]) error {
		room, n, keep := sized(kept, len(b.Selection)), 0, keep
		defer func() { kept = room[:n] }()
		for _, s := range b.Selection {
			*current, room[n] = s, s
			if keep(b.Records[s.Index]) {
				n++
			}
		}
		return nil
	}, func(b Batch[T]) {
		if len(kept) > 0 {
			deliver(Batch[T]{b.Records, kept})
		}
	})
}
