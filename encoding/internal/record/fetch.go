package record

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/fetch"
)

// Refers reports that a value has slices or pointers.
func (p *Program) Refers() bool {
	return slices.ContainsFunc(p.ops, func(o op) bool {
		return o.code == opSlice || o.code == opPointer || (o.code == opOptional || o.code == opArray) && o.elem.Refers()
	})
}

// fetch lists the start of what each slice and pointer leads to. A processor follows a long one by itself.
func (p *Program) fetch(list *fetch.List, base address) {
	const lineBytes, enoughBytes, enoughElements = 64, 256, 16
	for i := range p.ops {
		o := &p.ops[i]
		switch at := base.plus(o.offset); o.code {
		case opOptional:
			o.elem.fetch(list, at)
		case opArray:
			for i := range min(o.shape.Len, enoughElements) {
				o.elem.fetch(list, at.index(i, o.elem.size))
			}
		case opSlice:
			s := as[sliceHeader](at)
			for offset := 0; offset < min(s.len*o.elem.size, enoughBytes); offset += lineBytes {
				list.Add(as[byte](s.first.index(offset, 1)))
			}
		case opPointer:
			if target := *as[address](at); !target.isNil() && o.elem.size > 0 {
				list.Add(as[byte](target))
			}
		}
	}
}

// HasText reports that fetchText can be of use.
func (p *Program) HasText() bool {
	return slices.ContainsFunc(p.ops, func(o op) bool { return o.isText() || o.listsText() })
}

func (o op) isText() bool { return o.code == opString || o.code == opView }

func (o *op) listsText() bool { return o.code == opSlice && slices.ContainsFunc(o.elem.ops, op.isText) }

// fetchText lists the ends of the strings in some values, and in the first elements of their
// slices. It takes one field of all values at a time, so that it has few branches to guess.
func (p *Program) fetchText(list *fetch.List, first address, count int, nested bool) {
	const enoughElements = 16
	for i := range p.ops {
		switch o := &p.ops[i]; {
		case o.isText():
			for k := range count {
				list.AddEnd(*as[string](first.index(k, p.size).plus(o.offset)))
			}
		case !nested && o.listsText():
			for k := range count {
				s := as[sliceHeader](first.index(k, p.size).plus(o.offset))
				o.elem.fetchText(list, s.first, min(s.len, enoughElements), true)
			}
		}
	}
}
