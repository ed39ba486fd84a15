package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/keyed"
	"github.com/reprise-stream/reprise/stream"
)

// A left row and the right row that it names belong to different tasks, so a
// foreign-key join is three steps:
//
//	left ── ask ──────── revisions ────────▶ resolve ──▶ result
//	         └─ requests ─▶ answer ─ answers ─┘
//	right ─────────────────────┘
//
// Answers to one left row can overtake each other, as they come from the owners of
// different foreign keys. So ask numbers the revisions of left rows, an answer
// carries the number that it is for, and resolve takes only those for the current
// one. Numbers rise within a key group. That lets resolve tell an answer that is
// ahead of its revision from one for a deleted row, without remembering deletes.

// ForeignJoin joins each left row to the right row that it names, if it names one
// and that exists. The result has the left table's keys, and follows changes on both
// sides. It never pairs a left row with a right row that it no longer names. If a left
// row changes again before its right row is found, the state between is skipped.
//
// It adds the steps name, name+".ask" and name+".answer".
func ForeignJoin[K, F comparable, L, R, Out any](left Table[K, L], right Table[F, R], name string,
	foreignKey func(L) (F, bool), combine func(L, R) Out,
) Table[K, Out] {
	revisions, requests := ask(left, name, foreignKey)
	return resolve(revisions, answerRequests(requests, right, name), name, "inner", inner(combine))
}

// LeftForeignJoin is [ForeignJoin] with a row for every key of the left table.
func LeftForeignJoin[K, F comparable, L, R, Out any](left Table[K, L], right Table[F, R], name string,
	foreignKey func(L) (F, bool), combine func(L, stream.Maybe[R]) Out,
) Table[K, Out] {
	revisions, requests := ask(left, name, foreignKey)
	return resolve(revisions, answerRequests(requests, right, name), name, "left", leftOuter(combine))
}

// An asker is one revision of a left row.
type asker[K any] struct {
	Key    K
	Number int64
}

type revision[K, L any] struct {
	Asker asker[K]
	Left  stream.Maybe[L]
	// Asked says that answers will come.
	Asked bool
}

// A request subscribes a left row to a right row, or ends that.
type request[K, F any] struct {
	Asker   asker[K]
	Foreign F
	Leave   bool
}

type foreignAnswer[K, R any] struct {
	Asker asker[K]
	Right stream.Maybe[R]
}

func ask[K, F comparable, L any](left Table[K, L], name string, foreignKey func(L) (F, bool)) (dag.Stream[revision[K, L]], dag.Stream[request[K, F]]) {
	step := dag.NewStep(left.updates.Job(), name+".ask", "foreign-key requests")
	in, numbers := dag.ConsumeKeyed(step, left.byKey()), newCounters(step, "numbers")
	revisions, requests := dag.Produce[revision[K, L]](step), dag.Produce[request[K, F]](step)
	codec := dag.KeyCodec[F](step, "its foreign key")
	foreignOf := func(_ K, row L) (F, bool) { return foreignKey(row) }
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		numbers, revise, send, same := numbers.open(c), revisions.Open(c), requests.Open(c), sameKey(codec)
		foreign, rev, req := new(update[K, F]), new(revision[K, L]), new(request[K, F])
		in.Handle(c, func(at int64, key *operator.Key[K], u *update[K, L]) {
			project(c, u, foreignOf, foreign)
			from, to, who := &foreign.Old, &foreign.New, asker[K]{Key: u.Key, Number: numbers.next(key.Bytes)}
			*rev = revision[K, L]{Asker: who, Left: u.New, Asked: to.OK}
			revise(at, rev)
			if stays := from.OK && to.OK && same(&from.Value, &to.Value); from.OK && !stays {
				*req = request[K, F]{Asker: who, Foreign: from.Value, Leave: true}
				send(at, req)
			}
			if to.OK {
				*req = request[K, F]{Asker: who, Foreign: to.Value}
				send(at, req)
			}
		})
		return operator.Hooks{}, nil
	}
	return revisions.Stream(), requests.Stream()
}

func answerRequests[K, F comparable, R any](requests dag.Stream[request[K, F]], right Table[F, R], name string) dag.Stream[foreignAnswer[K, R]] {
	step := dag.NewStep(requests.Job(), name+".answer", "foreign-key answers")
	requestIn := dag.ConsumeKeyed(step, dag.KeyBy(requests, func(r request[K, F]) F { return r.Foreign }))
	rightIn, out := dag.ConsumeKeyed(step, right.byKey()), dag.Produce[foreignAnswer[K, R]](step)
	rights, openSubscribers := dag.NewTable[F, timestamped[R]](step, "right"), newSubscribers[K, F](step)
	step.UsesClock = step.Timed
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		rights, subscribers, emit := dag.Values(c, rights), openSubscribers(c), out.Open(c)
		answer, r := new(foreignAnswer[K, R]), new(timestamped[R])
		requestIn.Handle(c, func(at int64, foreign *operator.Key[F], req *request[K, F]) {
			if req.Leave {
				subscribers.remove(foreign.Bytes, &req.Asker.Key)
				return
			}
			subscribers.put(foreign.Bytes, &req.Asker)
			answer.Asker = req.Asker
			emit(c.Latest(load(rights, foreign.Slot, r, &answer.Right), at), answer)
		})
		rightIn.Handle(c, func(at int64, foreign *operator.Key[F], u *update[F, R]) {
			save(rights, foreign.Slot, r, at, &u.New)
			answer.Right = u.New
			for i := range subscribers.count(foreign.Bytes) {
				subscribers.get(foreign.Bytes, i, &answer.Asker)
				emit(at, answer)
			}
		})
		return operator.Hooks{}, nil
	}
	return out.Stream()
}

// An asking is a left row that takes the answers for its number.
type asking[L any] struct {
	Number, At int64
	Left       L
}

func resolve[K comparable, L, R, Out any](revisions dag.Stream[revision[K, L]], answers dag.Stream[foreignAnswer[K, R]],
	name, kind string, join joiner[L, R, Out],
) Table[K, Out] {
	step := dag.NewStep(revisions.Job(), name, kind+" foreign-key join")
	revisionIn := dag.ConsumeKeyed(step, dag.KeyBy(revisions, func(r revision[K, L]) K { return r.Asker.Key }).InPlace())
	answerIn := dag.ConsumeKeyed(step, dag.KeyBy(answers, func(a foreignAnswer[K, R]) K { return a.Asker.Key }))
	lefts, early := dag.NewTable[K, asking[L]](step, "left"), dag.NewTable[K, timestamped[stream.Maybe[R]]](step, "early answers")
	stored, numbers := storeRows[K, Out](step), newCounters(step, "numbers")
	return stored.keptBy(func(c *operator.Context, rows *rows[K, Out]) {
		lefts, early, numbers := dag.Values(c, lefts), dag.Entries(c, early), numbers.open(c)
		p, l, r := new(pair[L, R]), new(asking[L]), new(timestamped[stream.Maybe[R]])
		var earlyKey []byte
		revisionIn.Handle(c, func(at int64, key *operator.Key[K], rev *revision[K, L]) {
			numbers.raise(key.Bytes, rev.Asker.Number)
			*p = (pair[L, R]{Left: rev.Left})
			if !rev.Asked {
				lefts.Delete(key.Slot)
				rows.set(at, key, join.try(c, p))
				return
			}
			*l = asking[L]{Number: rev.Asker.Number, At: at, Left: rev.Left.Value}
			lefts.Set(key.Slot, l)
			earlyKey = keyed.With(earlyKey, key.Bytes, rev.Asker.Number)
			if early.Get(earlyKey, r) {
				early.Delete(earlyKey)
				p.Right = r.Value
				rows.set(c.Latest(r.At, at), key, join.try(c, p))
			}
		})
		answerIn.Handle(c, func(at int64, key *operator.Key[K], answer *foreignAnswer[K, R]) {
			if number := answer.Asker.Number; number > numbers.get(key.Bytes) {
				earlyKey = keyed.With(earlyKey, key.Bytes, number)
				early.Put(earlyKey, &timestamped[stream.Maybe[R]]{At: at, Value: answer.Right})
			} else if lefts.Get(key.Slot, l) && l.Number == number {
				*p = pair[L, R]{Left: some(l.Left), Right: answer.Right}
				rows.set(c.Latest(l.At, at), key, join.try(c, p))
			}
		})
	})
}
