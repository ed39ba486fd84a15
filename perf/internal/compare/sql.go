package compare

import (
	"context"
	"fmt"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// SQL times queries as Flink SQL, to show whether DataStream is Flink's faster form.
func SQL(ctx context.Context, env *Env) error {
	streams, err := Items[comparison](env.Report, "throughput")
	if err != nil {
		return err
	}
	f := env.roomyFlink(flinkSQL, false)
	defer f.stop()
	return measureEach(ctx, env, "sql", env.Chosen(nexmark.Queries()...), func(ctx context.Context, query string) (comparison, error) {
		r, err := f.compareQuery(ctx, query)
		if err != nil {
			return r, err
		}
		against := ""
		if stream, found := streams[query]; found {
			against = fmt.Sprintf("; SQL does %.2f of what DataStream did", r.Flink.PerCPUSecond.Median/stream.Flink.PerCPUSecond.Median)
		}
		env.Logf("sql %-3s %5.2f times Flink SQL's: %s%s", query, r.CPURatio, r.summary(), against)
		return r, nil
	}, judgeThroughput, func(r *Report) error { return plotThroughput(ctx, r) })
}
