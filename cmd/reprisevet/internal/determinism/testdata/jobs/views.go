package jobs

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism/testdata/helpers"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/stream"
)

type visit struct {
	Page encoding.View
	User string
}

var visits stream.Stream[visit]

type index struct{ pages []string }

func (x *index) add(page string)     { x.pages = append(x.pages, page) }
func (x *index) addCopy(page string) { page = strings.Clone(page); x.pages = append(x.pages, page) }
func (x *index) keep(v visit) bool   { x.add(string(v.Page)); return true }

//reprisevet:ignore write these samples are about views
func views(x *index, seen map[string]int, out chan visit, cache *sync.Map, state *stream.ValueState[visit]) {
	var (
		last visit
		text string
	)
	visits.Filter(func(v visit) bool {
		last = v               // want `keeps a borrowed view in the captured variable last; keep a copy from View.Clone \(view\)`
		seen[string(v.Page)]++ // want `view in the captured variable seen`
		before, _, _ := strings.Cut(string(v.Page), "?")
		text = before[1:]                // want `view in the captured variable text`
		out <- visit{Page: v.Page}       // want `view in the captured variable out`
		cache.Store(v.Page, 1)           // want `view in the captured variable cache`
		x.add(before)                    // want `view in the captured variable x`
		helpers.Remember(string(v.Page)) // want `gives a borrowed view to helpers.Remember, which keeps it`

		text = v.Page.Clone()
		text = v.User
		text = "page " + string(v.Page)
		last = visit{Page: encoding.View(v.Page.Clone()), User: v.User}
		x.add(v.User)
		x.addCopy(before)
		own := map[encoding.View]int{}
		own[v.Page]++
		return seen[string(v.Page)] > len(text)
	})
	visits.Filter(x.keep) // want `keeps a borrowed view in x, the receiver of index.keep`
	stream.Call(visits, "call", func(_ context.Context, v visit) (visit, error) {
		last = v // want `view in the captured variable last`
		return last, nil
	})
	stream.Process(stream.KeyBy(visits, func(v visit) string { return v.User }), "safe", func(c *stream.Context[string, visit], v visit) error {
		state.Set(c, v)
		c.Emit(v)
		return nil
	})
}

type hoarder struct{ held []visit }

func (w *hoarder) Prepare(uint64) (stream.Prepared, error) { return stream.Prepared{}, nil }

func (w *hoarder) Write(v *visit, _ time.Time) error { // want `keeps a borrowed view in the receiver of hoarder.Write`
	w.held = append(w.held, *v)
	return nil
}

type copier struct {
	held []byte
	at   time.Time
}

func (w *copier) Prepare(uint64) (stream.Prepared, error) { return stream.Prepared{}, nil }

func (w *copier) Write(v *visit, _ time.Time) error {
	w.held = append(w.held, v.Page...)
	w.at = time.Now()
	return nil
}
