package streamsql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/graph/dag"
)

// storedSteps returns the names and kinds by which a restore knows a query's state.
func storedSteps(t *testing.T, query string) (steps []string) {
	r := newRig(t)
	r.readings("l")
	r.readings("r")
	_, err := r.catalog.Script(query)
	require.NoError(t, err)
	graph, err := (*dag.Job)(r.job).Compile(2)
	require.NoError(t, err)
	for _, vertex := range graph.Vertices {
		for _, step := range vertex.Steps {
			if strings.Contains(step.Name, "/") {
				steps = append(steps, fmt.Sprintf("%s: %s", step.Name, step.Kind))
			}
		}
	}
	slices.Sort(steps)
	return steps
}

// Stored state has these texts. If one must change, so must the version at its start.
func TestStepsKeepTheirNamesAndKinds(t *testing.T) {
	assert.Equal(t, []string{
		"select-1/aggregate: sql3 aggregate (SUM(l.V)) by (l.Sensor) in session windows of 1m0s on l.ts by (l.Sensor) #49d70179",
		"select-1/join: sql3 left join of (l.Sensor, LAG(SUM(l.V)) by 1 OVER) and (r.Sensor, r.Second, r.V, r.ts) on (LAG(SUM(l.V)) by 1 OVER) = ((r.V + 1)) #c0a2bbc8 in plan 78bcf1c5",
		"select-1/over: sql3 over all back (LAG(SUM(l.V)) by 1) for (WINDOW_TIME(end of session windows of 1m0s on l.ts by (l.Sensor)), l.Sensor, SUM(l.V)) by () in order of WINDOW_TIME(end of session windows ...e52f7d734f61d7c8 #2cdd9c85",
		"select-1/rank: sql3 top 3 of (r.ts, l.Sensor, LAG(SUM(l.V)) by 1 OVER, r.Sensor, r.Second, r.V) by () in order of (r.ts NULLS FIRST) #995e1212 in plan 78bcf1c5",
	}, storedSteps(t, `
		WITH sessions AS (
			SELECT sensor, SUM(v) AS total, window_time AS at FROM SESSION(TABLE l PARTITION BY sensor, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
			GROUP BY sensor, window_start, window_end, window_time)
		SELECT * FROM (SELECT sensor, LAG(total) OVER (ORDER BY at) AS former FROM sessions) AS s LEFT JOIN r ON s.former = r.v + 1 ORDER BY ts LIMIT 3`))
}

func TestOnlyHarmlessEditsKeepAStepsKind(t *testing.T) {
	const nested = "SELECT MAX(total) FROM (SELECT sensor, SUM(v) AS total FROM l WHERE v > 0 GROUP BY sensor) WHERE total < 100"
	const window = "SELECT SUM(v) * 2 FROM TUMBLE(TABLE l, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end"
	const join = "SELECT a.second, b.v FROM l AS a JOIN l AS b ON a.sensor = b.sensor AND a.v < b.v"
	for _, edit := range []struct {
		query, old, new string
		harmless        bool
	}{
		{nested, "total", "spent", true},
		{nested, "v > 0", "v > 5 AND second > 0", true},
		{nested, "FROM l", "FROM (SELECT v, ts, sensor FROM l) -- renamed\n", true},
		{nested, "total < 100", "total < 200", false},
		{nested, "SUM(v)", "SUM(second)", false},
		{nested, "SUM(v)", "SUM(DISTINCT v)", false},
		{nested, "MAX(total)", "MAX(total) + 1", false},
		{nested, "FROM l", "FROM r", false},
		{window, "* 2", "* 3, window_end", true},
		{window, "'1' HOUR", "'60' MINUTE", true},
		{window, "'1' HOUR", "'2' HOUR", false},
		{window, "SUM(v)", "SUM(CAST(v AS DECIMAL(20, 1)))", false},
		{join, "a.second, b.v", "b.v, a.second + 1", true},
		{join, "a.v < b.v", "b.v < a.v", false},
		{join, "a.second", "b.second", false},
		{join, "JOIN", "LEFT JOIN", false},
	} {
		before, after := storedSteps(t, edit.query), storedSteps(t, strings.ReplaceAll(edit.query, edit.old, edit.new))
		for _, step := range before {
			assert.Equal(t, edit.harmless, slices.Contains(after, step), "%s, once %s is %s", step, edit.old, edit.new)
		}
		assert.Len(t, after, len(before))
	}
}

func TestEqualSubplansAreBuiltOnce(t *testing.T) {
	const query = "WITH sums AS (SELECT sensor, SUM(v) AS total FROM l GROUP BY sensor) SELECT a.sensor, b.sensor FROM sums a JOIN sums b ON a.total < b.total"
	assert.Len(t, storedSteps(t, query), 2)
	assert.Len(t, storedSteps(t, query+" WHERE a.sensor <> ''"), 3)
}

func TestTheRowsWithAWindowsExtremeNeedNoJoin(t *testing.T) {
	const windows = "TUMBLE(TABLE l, DESCRIPTOR(ts), INTERVAL '1' HOUR)"
	const query = "SELECT a.second FROM " + windows + " AS a JOIN (SELECT MAX(v) AS m, window_end FROM " + windows + " GROUP BY window_end) AS b ON a.v = b.m AND a.window_end = b.window_end"
	steps := storedSteps(t, query)
	require.Len(t, steps, 1)
	assert.Contains(t, steps[0], "with ties")
	for old, other := range map[string]string{"a.v = b.m": "a.v <= b.m", "MAX(v)": "MAX(second)", " GROUP": " WHERE v > 0 GROUP", "a.window_end =": "a.window_end >="} {
		assert.Len(t, storedSteps(t, strings.Replace(query, old, other, 1)), 2, other)
	}
}
