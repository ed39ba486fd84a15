package source

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/internal/operator"
)

const (
	// maxProducers is how many producers with names an input remembers. It refuses any more.
	maxProducers = 65536
	// maxRuns is how many runs it remembers of each. It refuses the numbers below those.
	maxRuns = 65536
)

// ProcessPrefix begins the producer that a process draws for the pushes that name none.
// Only the engine repeats those, and only while their process waits for the answer. So
// after maxProducers newer processes have pushed, the oldest can be forgotten.
const ProcessPrefix = "\x00"

// producers remembers which sequence numbers each producer has pushed.
type producers struct {
	byName map[string]*producer
	// processes counts those with the ProcessPrefix.
	processes int
	pushes    uint64
}

type producer struct {
	name string
	// last is the value of pushes after its latest one.
	last uint64
	// floor is the number below which nothing is known.
	floor uint64
	runs  []run // in order, with gaps between them
}

type run struct{ first, last uint64 }

func isProcess(name string) bool { return strings.HasPrefix(name, ProcessPrefix) }

// refusal says why a push can be neither taken nor dropped, or is empty.
func (ps *producers) refusal(name string, sequence uint64) string {
	switch p := ps.byName[name]; {
	case p == nil && !isProcess(name) && len(ps.byName)-ps.processes >= maxProducers:
		return fmt.Sprintf("producer %q is refused, since the input remembers %d already; use few producers, with many numbers each", name, maxProducers)
	case p != nil && sequence < p.floor:
		return fmt.Sprintf("number %d of producer %q is refused, since the input remembers only %d runs of its numbers, from %d on",
			sequence, name, maxRuns, p.floor)
	}
	return ""
}

// add reports whether a push is new.
func (ps *producers) add(name string, sequence uint64) bool {
	p := ps.byName[name]
	if p == nil {
		if isProcess(name) && ps.processes >= maxProducers {
			ps.forgetProcesses()
		}
		p = &producer{name: name}
		ps.remember(p)
	}
	if sequence < p.floor || !p.add(sequence) {
		return false
	}
	ps.pushes++
	p.last = ps.pushes
	return true
}

func (ps *producers) remember(p *producer) {
	if ps.byName[p.name] == nil && isProcess(p.name) {
		ps.processes++
	}
	ps.byName[p.name] = p
}

func (ps *producers) forgetProcesses() {
	for _, old := range ps.oldestFirst() {
		if isProcess(old.name) && ps.processes > maxProducers*7/8 {
			delete(ps.byName, old.name)
			ps.processes--
		}
	}
}

func (p *producer) add(n uint64) bool {
	at, _ := slices.BinarySearchFunc(p.runs, n, func(r run, n uint64) int { return cmp.Compare(r.last, n) })
	if at < len(p.runs) && p.runs[at].first <= n {
		return false
	}
	joinsBefore, joinsAfter := at > 0 && p.runs[at-1].last == n-1, at < len(p.runs) && p.runs[at].first == n+1
	switch {
	case joinsBefore && joinsAfter:
		p.runs[at-1].last = p.runs[at].last
		p.runs = slices.Delete(p.runs, at, at+1)
	case joinsBefore:
		p.runs[at-1].last = n
	case joinsAfter:
		p.runs[at].first = n
	default:
		p.runs = slices.Insert(p.runs, at, run{n, n})
	}
	if len(p.runs) > maxRuns {
		p.floor, p.runs = p.runs[0].last+1, p.runs[1:]
	}
	return true
}

func (ps *producers) oldestFirst() []*producer {
	return slices.SortedFunc(maps.Values(ps.byName), func(a, b *producer) int { return cmp.Compare(a.last, b.last) })
}

const producersVersion = 2

// save appends a version byte and then, as unsigned varints and from the producer
// that pushed longest ago: { length name floor count { first last }... }...
// Version 1 has no floor.
func (ps *producers) save(dst []byte) []byte {
	dst = append(dst, producersVersion)
	for _, p := range ps.oldestFirst() {
		dst = append(binary.AppendUvarint(dst, uint64(len(p.name))), p.name...)
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, p.floor), uint64(len(p.runs)))
		for _, r := range p.runs {
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, r.first), r.last)
		}
	}
	return dst
}

var errBadProducers = operator.PermanentError{Err: errors.New("the checkpoint's list of producers is damaged, or of a later version")}

func (ps *producers) restore(src []byte) error {
	*ps = producers{byName: map[string]*producer{}}
	if len(src) == 0 {
		return nil
	}
	version := src[0]
	whole := version == 1 || version == producersVersion
	src = src[1:]
	number := func() uint64 {
		v, n := binary.Uvarint(src)
		src, whole = src[max(n, 0):], whole && n > 0
		return v
	}
	for whole && len(src) > 0 {
		length := number()
		if length > uint64(len(src)) {
			return errBadProducers
		}
		ps.pushes++
		p := &producer{name: string(src[:length]), last: ps.pushes}
		src = src[length:]
		if version > 1 {
			p.floor = number()
		}
		for count := number(); count > 0 && whole; count-- {
			p.runs = append(p.runs, run{number(), number()})
		}
		if version == 1 && len(p.runs) == maxRuns {
			p.floor = p.runs[0].first // Earlier runs may have been forgotten.
		}
		ps.remember(p)
	}
	if !whole {
		return errBadProducers
	}
	return nil
}
