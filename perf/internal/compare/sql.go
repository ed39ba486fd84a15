package compare

import (
	"context"
	"errors"
	"fmt"
)

// SQL times queries as Flink SQL, to show whether DataStream is Flink's faster form.
func SQL(ctx context.Context, env *Env) error {
	streams, err := Items[comparison](env.Report, "throughput")
	if err != nil {
		return err
	}
	queries := env.Chosen(allQueries()...)
	if len(queries) == 0 {
		return nil
	}
	f, err := env.startFlink(ctx, flinkSQL, heap{env.roomyHeapMiB(), true})
	if err != nil {
		return err
	}
	defer f.stop()
	for _, query := range queries {
		r, err := env.compareQuery(ctx, f, query)
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		against := ""
		if stream, raced := streams[query]; raced {
			against = fmt.Sprintf("; SQL does %.2f of what DataStream did", r.Flink.PerCPUSecond.Median/stream.Flink.PerCPUSecond.Median)
		}
		env.Logf("sql %-3s %5.2f times Flink SQL's: %s against %s%s", query, r.CPURatio, r.Ours.summary(), r.Flink.summary(), against)
		if err := Put(env.Report, "sql", query, r); err != nil {
			return err
		}
	}
	if len(streams) == 0 {
		return nil
	}
	return errors.Join(judgeThroughput(env.Report), plotThroughput(ctx, env.Report))
}
