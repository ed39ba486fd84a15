package compare

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// SQL times queries as Flink SQL, to show whether DataStream is Flink's faster form.
func SQL(ctx context.Context, env *Env) error {
	streams, err := Items[comparison](env.Report, "throughput")
	if err != nil {
		return err
	}
	queries := env.Chosen(nexmark.Queries()...)
	if len(queries) == 0 {
		return nil
	}
	f, err := env.startFlink(ctx, flinkSQL, heap{env.roomyHeapMiB(), true})
	if err != nil {
		return err
	}
	defer f.stop()
	err = measureEach(env, "sql", queries, func(query string) (comparison, error) {
		r, err := env.compareQuery(ctx, f, query)
		if err != nil {
			return r, err
		}
		against := ""
		if stream, found := streams[query]; found {
			against = fmt.Sprintf("; SQL does %.2f of what DataStream did", r.Flink.PerCPUSecond.Median/stream.Flink.PerCPUSecond.Median)
		}
		env.Logf("sql %-3s %5.2f times Flink SQL's: %s against %s%s", query, r.CPURatio, r.Ours.summary(), r.Flink.summary(), against)
		return r, nil
	})
	if err != nil || len(streams) == 0 {
		return err
	}
	return errors.Join(judgeThroughput(env.Report), plotThroughput(ctx, env.Report))
}
