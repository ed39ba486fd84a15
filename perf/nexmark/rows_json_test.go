package nexmark

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARowAppendsWhatReflectionWouldWrite(t *testing.T) {
	for _, extra := range []string{"", "plain <&> text", `"`, `a "quoted" word`, `1234567\ and more`, "a line\nbreak", "12345678\t", "Grüße aus Köln"} {
		bid := euroBid{Auction: 1, Bidder: 2, Price: -908, DateTime: 4, Extra: extra}
		var expanded q20Row
		expanded.Auction, expanded.URL = 5, text(extra)
		for _, row := range []interface{ AppendJSON([]byte) []byte }{&bid, &q14Row{bid, "dayTime", 3}, &expanded} {
			want, err := json.Marshal(row)
			require.NoError(t, err)
			assert.JSONEq(t, string(want), string(row.AppendJSON(nil)))
		}
	}
}
