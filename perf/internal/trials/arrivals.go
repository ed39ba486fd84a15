package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// An arrival is a row as the harness first saw it.
type arrival struct {
	row   string
	task  int
	cause int64
	at    time.Time
}

// An arrivalLog collects a job's arrivals. Goroutines may share one.
type arrivalLog struct {
	workload
	mu       sync.Mutex
	arrivals []arrival
	err      error
}

// add returns the row's cause. It keeps no row of a negative position.
func (l *arrivalLog) add(task int, row string, at time.Time) int64 {
	cause, err := l.cause([]byte(row))
	if err != nil {
		l.fail(err)
	} else if cause >= 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.arrivals = append(l.arrivals, arrival{row, task, cause, at})
	}
	return cause
}

func (l *arrivalLog) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = cmp.Or(l.err, err)
}

// holds reports whether so many rows of the events before a position have come,
// or there is no point in waiting for them.
func (l *arrivalLog) holds(rows int, position int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.arrivals {
		if each.cause < position {
			rows--
		}
	}
	return rows <= 0 || l.err != nil
}

// collect waits for the rows of the events from one position up to another, checks
// them, and takes them out of the log, in the order in which they came.
func (l *arrivalLog) collect(ctx context.Context, e engine, a *answer, from, to int64) ([]arrival, error) {
	rows := a.before(to) - a.before(from)
	waited := await(ctx, e, fmt.Sprint(rows, " rows"), func() bool { return l.holds(rows, to) })
	l.mu.Lock()
	taken := slices.DeleteFunc(slices.Clone(l.arrivals), func(each arrival) bool { return each.cause >= to })
	l.arrivals = slices.DeleteFunc(l.arrivals, func(each arrival) bool { return each.cause < to })
	err := l.err
	l.mu.Unlock()
	if err == nil {
		err = a.check(taken, from, to)
	}
	if err != nil {
		err = fmt.Errorf("the output of %s on %s is wrong: %w", a.Query, e.name(), err)
	}
	return taken, errors.Join(waited, err)
}
