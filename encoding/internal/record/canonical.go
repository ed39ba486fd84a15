package record

import (
	"math"
	"slices"
	"time"
)

// Loose reports that == can tell apart keys that have the same bytes, or that such keys can look different.
func (p *Program) Loose() bool {
	return slices.ContainsFunc(p.ops, func(o op) bool {
		return o.code == opKeyFloat32 || o.code == opKeyFloat64 || o.code == opKeyTime ||
			o.code == opCustom && !o.hook.byEquality || o.code == opArray && o.elem.Loose()
	})
}

func (p *Program) canonical(base address) (byEquality bool) {
	byEquality = true
	for i := range p.ops {
		o := &p.ops[i]
		byEquality = o.canonical(base.plus(o.offset)) && byEquality
	}
	return byEquality
}

func (o *op) canonical(at address) (byEquality bool) {
	switch o.code {
	case opKeyTime:
		*as[time.Time](at) = as[time.Time](at).UTC()
	case opKeyFloat32:
		return canonicalFloats[float32](at, o.size, 4)
	case opKeyFloat64:
		return canonicalFloats[float64](at, o.size, 8)
	case opCustom:
		return o.hook.byEquality
	case opArray:
		byEquality = true
		for i := range o.shape.Len {
			byEquality = o.elem.canonical(at.index(i, o.elem.size)) && byEquality
		}
		return byEquality
	}
	return true
}

// canonicalFloats serves a float, or both halves of a complex number.
func canonicalFloats[F float32 | float64](at address, size, each int) (noNaN bool) {
	noNaN = true
	for i := range size / each {
		if f := as[F](at.index(i, each)); *f == 0 {
			*f = 0
		} else if math.IsNaN(float64(*f)) {
			noNaN = false
		}
	}
	return noNaN
}
