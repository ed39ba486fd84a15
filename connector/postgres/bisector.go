package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reprise-stream/reprise/stream"
)

// A bisector commits a tranche that the server has refused as a whole. It writes runs of
// rows under savepoints, halves a run that fails, and doubles after one that does not. A
// row is to blame only if it fails alone, after all the rows before it. So it also writes
// the earlier rows of a key where a constraint needs them.
//
// Deferred constraints are checked at the end, since rows may be valid only together. If
// that fails, it begins again and checks them after each run.
type bisector struct {
	*transaction
	// aborted says that the last run has failed, and is yet to be rolled back.
	aborted bool
}

const (
	firstRun   = groupRows
	longestRun = 4096

	// The most of a row's text that an error and a dead letter hold, in bytes.
	maxErrorText  = 1 << 10
	maxLetterText = 1 << 20
)

// A refusedRow is an index into the tranche, with the cause.
type refusedRow struct {
	index int
	cause *pgconn.PgError
	// deferred says that the row was written, and then failed a check.
	deferred bool
}

// send gives each round trip the whole patience, as there can be one for every row.
func (b *bisector) send(p *pipeline) (done int, err error) {
	ctx, cancel := context.WithTimeout(b.ctx, b.patience)
	defer cancel()
	return p.send(ctx, b.conn)
}

func (b *bisector) commit() error {
	var undo, begin pipeline
	undo.add("ROLLBACK")
	if _, err := b.send(&undo); err != nil {
		return err
	}
	var unprovided error
	if b.tranche.SkipRefused {
		// This counts only if a row turns out to be refused.
		unprovided = b.ensureRefusalsTable()
	}
	b.addBeginning(&begin)
	begin.add("SELECT set_config(name, '0', true) FROM pg_settings WHERE name = 'transaction_timeout'")
	begin.add("SAVEPOINT tranche")
	if _, err := b.send(&begin); err != nil {
		return b.beginningError(err)
	}
	refused, err := b.writeAll()
	switch {
	case err != nil:
		return err
	case len(refused) > 0 && !b.tranche.SkipRefused:
		first := refused[0]
		return permanent{b.explain(first, fmt.Sprintf("record %s, %s", b.tranche.ID(first.index), b.layout.show(b.rows[first.index], maxErrorText)))}
	case len(refused) > 0 && unprovided != nil:
		return unprovided
	}
	end := b.resume()
	for _, r := range refused {
		b.addRefusal(end, b.tranche.Lane, stream.Refusal{
			Position: b.tranche.Position(r.index), Record: b.layout.show(b.rows[r.index], maxLetterText),
			Cause: b.describe(b.explain(r, "the row")).Error(),
		})
	}
	end.add("COMMIT")
	_, err = b.send(end)
	return err
}

func (b *bisector) explain(r refusedRow, subject string) error {
	if n := parameterOf(r.cause); n > 0 && n <= len(b.layout.columns) {
		subject = fmt.Sprintf("column %q of %s", b.layout.columns[n-1].name, subject)
	}
	// The server may quote a value whole.
	cause := *r.cause
	cause.Message = fmt.Sprintf("%.500s", cause.Message)
	if cause.Detail == "" {
		return fmt.Errorf("the server refuses %s: %w", subject, &cause)
	}
	return fmt.Errorf("the server refuses %s: %w: %.500s", subject, &cause, cause.Detail)
}

// writeAll writes all the rows that it does not return.
func (b *bisector) writeAll() ([]refusedRow, error) {
	refused, err := b.findRefused(false)
	if err != nil || len(refused) > 0 && !b.tranche.SkipRefused {
		return refused, err
	}
	if failure, err := b.try(0, 0, true); failure == nil {
		return refused, err
	}
	var again pipeline
	again.add("ROLLBACK TO tranche")
	if _, err := b.send(&again); err != nil {
		return nil, err
	}
	b.aborted = false
	if refused, err = b.findRefused(true); err != nil {
		return nil, err
	}
	return b.retryDeferred(refused)
}

func (b *bisector) findRefused(check bool) (refused []refusedRow, err error) {
	for next, run := 0, firstRun; next < len(b.rows); {
		run = min(run, len(b.rows)-next)
		switch failure, err := b.try(next, next+run, check); {
		case err != nil:
			return nil, err
		case failure == nil:
			next, run = next+run, min(2*run, longestRun)
		case run > 1:
			run /= 2
		case !check && !b.tranche.SkipRefused:
			return []refusedRow{*failure}, nil
		default:
			refused, next = append(refused, *failure), next+1
		}
	}
	return refused, nil
}

// retryDeferred writes the rows that failed only for want of a later one, such as one
// that a foreign key refers to.
func (b *bisector) retryDeferred(refused []refusedRow) ([]refusedRow, error) {
	// A row must not overwrite a later one of its key.
	lastWritten := map[string]int{}
	for i, rest := 0, refused; i < len(b.rows) && b.layout.keys > 0; i++ {
		if len(rest) > 0 && rest[0].index == i {
			rest = rest[1:]
		} else {
			lastWritten[string(b.rows[i].key)] = i
		}
	}
	for before := -1; len(refused) != before; {
		before = len(refused)
		for i, r := range slices.Backward(refused) {
			key := string(b.rows[r.index].key)
			if !r.deferred || b.layout.keys > 0 && lastWritten[key] > r.index {
				continue
			}
			failure, err := b.try(r.index, r.index+1, true)
			if err != nil {
				return nil, err
			}
			if failure == nil {
				refused[i].cause, lastWritten[key] = nil, r.index
			}
		}
		refused = slices.DeleteFunc(refused, func(r refusedRow) bool { return r.cause == nil })
	}
	return refused, nil
}

// resume returns a pipeline that begins by undoing a run that has failed.
func (b *bisector) resume() *pipeline {
	p := new(pipeline)
	if b.aborted {
		p.add("ROLLBACK TO run")
		p.add("RELEASE run")
		b.aborted = false
	}
	return p
}

// try writes the rows from first to before end, or else none of them.
func (b *bisector) try(first, end int, check bool) (failure *refusedRow, err error) {
	p := b.resume()
	p.add("SAVEPOINT run")
	if check {
		p.add("SET CONSTRAINTS ALL DEFERRED")
	}
	b.addRows(p, first, end)
	written := p.count
	if check {
		p.add("SET CONSTRAINTS ALL IMMEDIATE")
	}
	p.add("RELEASE run")
	done, err := b.send(p)
	cause := refusalIn(err)
	if cause == nil {
		return nil, err
	}
	b.aborted = true
	if end == first+1 && ambiguous(cause) {
		if err := b.checkStatement(b.rows[first]); err != nil {
			return nil, err
		}
	}
	return &refusedRow{index: first, cause: cause, deferred: done >= written}, nil
}

// checkStatement has the server plan a row's statement and check its rights, without
// running it. If that fails too, the row is not to blame.
func (b *bisector) checkStatement(r row) error {
	statement := b.sql.rows[sqlWrite]
	if r.delete {
		statement = deleteStatement(b.sql.table, b.layout, b.types)
	}
	p := b.resume()
	p.add("EXPLAIN "+statement, r.values...)
	_, err := b.send(p)
	return err
}
