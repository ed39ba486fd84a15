package result

import (
	"fmt"

	"github.com/goccy/go-json"
)

// A fold takes the next line of a query's output.
type fold func(Row) error

// appendTo keeps every row.
func appendTo(t Table) fold {
	return func(row Row) error {
		t.Add(row)
		return nil
	}
}

// revise keeps the last revision of each key in latest.
func revise(latest map[string]Row, keyColumns []string) fold {
	return func(row Row) error {
		var key string
		for _, column := range keyColumns {
			if row[column] == nil {
				return fmt.Errorf("the key column %q is missing", column)
			}
			key += fmt.Sprintf("%q", row[column])
		}
		switch op := row["op"]; {
		case op == "upsert":
			delete(row, "op")
			latest[key] = row
		case op == "delete" && latest[key] != nil:
			delete(latest, key)
		case op == "delete":
			return fmt.Errorf("key %s is deleted but has no row", key)
		default:
			return fmt.Errorf(`"op" is %v, not "upsert" or "delete"`, op)
		}
		return nil
	}
}

// addUpBids keeps the sum of each bidder's counts in latest, and checks that they name proper windows.
func addUpBids(latest map[string]Row) fold {
	const windowMillis = 10_000
	totals := map[int64]int64{}
	seen := map[[2]int64]bool{} // by bidder and start
	return func(row Row) error {
		var values [4]int64
		for i, column := range []string{"bidder", "bid_count", "starttime", "endtime"} {
			number, _ := row[column].(json.Number)
			value, err := number.Int64()
			if err != nil {
				return fmt.Errorf("column %q is %v, not an integer", column, row[column])
			}
			values[i] = value
		}
		bidder, count, start, end := values[0], values[1], values[2], values[3]
		if start%windowMillis != 0 || end != start+windowMillis {
			return fmt.Errorf("[%d, %d) is not a tumbling window of 10 s", start, end)
		}
		if seen[[2]int64{bidder, start}] {
			return fmt.Errorf("bidder %d has a second row for the window at %d", bidder, start)
		}
		seen[[2]int64{bidder, start}] = true
		totals[bidder] += count
		latest[fmt.Sprint(bidder)] = Row{"bidder": bidder, "bid_count": totals[bidder]}
		return nil
	}
}
