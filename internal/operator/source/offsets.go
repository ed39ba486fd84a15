package source

import "sort"

// offsets has the places of a batch's records in their split. Most sources count, so that
// a whole batch is one run.
type offsets struct {
	runs []offsetRun
	// next would continue the last run.
	next int64
}

// An offsetRun is records with consecutive offsets. It ends where the next begins.
type offsetRun struct {
	index  int
	offset int64
}

// add notes count records, from an index of the batch on.
func (o *offsets) add(index int, first int64, count int) {
	if first != o.next || index == 0 {
		o.runs = append(o.runs, offsetRun{index, first})
	}
	o.next = first + int64(count)
}

func (o *offsets) at(index int) int64 {
	r := o.runs[sort.Search(len(o.runs), func(i int) bool { return o.runs[i].index > index })-1]
	return r.offset + int64(index-r.index)
}

// sums returns Fletcher's two: that of the offsets, and that of its value after each, in
// which their order counts. Journals hold them.
func (o *offsets) sums(records int) (first, second uint64) {
	for i, r := range o.runs {
		end := records
		if i+1 < len(o.runs) {
			end = o.runs[i+1].index
		}
		n, offset := uint64(end-r.index), uint64(r.offset)
		triangle := n * (n + 1) / 2
		second += n*first + triangle*offset + triangle*(n-1)/3
		first += n*offset + triangle - n
	}
	return first, second
}
