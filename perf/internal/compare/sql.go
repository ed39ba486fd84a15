package compare

import (
	"context"
	"fmt"
)

// SQL times queries as Flink SQL, to show whether DataStream is Flink's faster form.
func SQL(ctx context.Context, l *Lab) error {
	streams, err := Items[race](l.Report, "throughput")
	if err != nil {
		return err
	}
	queries := l.Chosen(allQueries()...)
	if len(queries) == 0 {
		return nil
	}
	f, err := l.startFlink(ctx, flinkSQL, heap{l.roomyHeapMiB(), true})
	if err != nil {
		return err
	}
	defer f.stop()
	for _, query := range queries {
		r, err := l.race(ctx, f, query)
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		against := ""
		if stream, raced := streams[query]; raced {
			against = fmt.Sprintf("; SQL does %.2f of what DataStream did", r.Flink.PerCPUSecond.Median/stream.Flink.PerCPUSecond.Median)
		}
		l.Logf("sql %-3s %5.2f times Flink SQL's: %s against %s%s", query, r.CPURatio, r.Ours.brief(), r.Flink.brief(), against)
		if err := Put(l.Report, "sql", query, r); err != nil {
			return err
		}
	}
	if len(streams) == 0 {
		return nil
	}
	return judgeThroughput(l.Report)
}
