// Package deep is two imports away from the jobs.
package deep

import "time"

func Stamp() int64 { return stamp() }

func stamp() int64 { return time.Now().Unix() }

type Meter struct{ n int }

func (m *Meter) Read() int64 { return Stamp() }
func (m *Meter) Tick() int   { m.n++; return m.n }
