package row_test

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// Checkpoints hold these bytes.
func TestTheEncodingStaysAsItIs(t *testing.T) {
	r := row.AppendInt(row.AppendInt(row.AppendInt([]byte(row.Null), 0), 256), -256)
	r = row.AppendText(row.AppendFloat(row.AppendDecimal(r, decimal.Int{Hi: 1}), -2), "a\x00\x01")
	assert.Equal(t, "01"+"20"+"220100"+"1efeff"+"29010000000000000000"+"313fffffffffffffff"+"32610101010200", hex.EncodeToString(r))
}

func checkRising[T any](t *testing.T, encode func([]byte, T) []byte, decode func(string) T, values ...T) {
	former := row.Null
	for _, value := range values {
		encoded := string(encode(nil, value))
		assert.Equal(t, value, decode(encoded))
		assert.Equal(t, []string{encoded, "\x33" + encoded + "\x00", row.Null}, row.Split(nil, encoded+"\x33"+encoded+"\x00"+row.Null))
		assert.Less(t, former+"\xff", encoded, "%v", value)
		assert.Greater(t, string(row.AppendOrdered(nil, former, true, false)), string(row.AppendOrdered(nil, encoded, true, false))+"\xff", "%v", value)
		former = encoded
	}
}

func TestBytesSortAsTheirValues(t *testing.T) {
	checkRising(t, row.AppendInt, row.Int, math.MinInt64, math.MinInt64+1, -1<<56, -257, -256, -255, -1, 0, 1, 255, 256, 1<<56, math.MaxInt64)
	checkRising(t, row.AppendDecimal, row.Decimal, decimal.Int{Hi: -1 << 62}, decimal.Int{Hi: -2, Lo: 1}, decimal.Int{Hi: -1}, decimal.Int{Hi: -1, Lo: 1},
		decimal.Of(0), decimal.Int{Lo: math.MaxUint64}, decimal.Int{Hi: 1}, decimal.Int{Hi: 1 << 62})
	checkRising(t, row.AppendFloat, row.Float, math.Inf(-1), -1, -math.SmallestNonzeroFloat64, 0, 0.5, math.MaxFloat64, math.Inf(1))
	checkRising(t, row.AppendText, row.Text, "", "\x00", "\x00\x00", "\x01", "\x02", "a", "a\x00", "ab", "\xff")
	assert.Equal(t, row.AppendFloat(nil, 0), row.AppendFloat(nil, math.Copysign(0, -1)))
	assert.Equal(t, row.AppendFloat(nil, math.NaN()), row.AppendFloat(nil, -math.NaN()))
}

func TestABatchReadsAColumnWhereverThatLies(t *testing.T) {
	others := []string{
		"", row.Null, string(row.AppendInt(nil, -70_000)), string(row.AppendText(nil, "a\x00")), string(row.AppendFloat(nil, 1)),
		string(row.AppendDecimal(nil, decimal.Int{Hi: -1 << 62})), "\x33\x01\x00",
	}
	values := map[string]int64{row.Null: 0}
	for shift := range 64 {
		for _, n := range []int64{1 << shift, 1<<shift - 1, -1 << shift, -1<<shift - 1} {
			values[string(row.AppendInt(nil, n))] = n
		}
	}
	lanes, ints, nulls := []uint8{9}, new([256]int64), new([256]bool)
	for value, want := range values {
		for _, before := range others {
			for _, after := range others {
				var starts, ends row.Offsets
				batch := &row.Batch{9: before + value + after}
				if before != "" {
					batch.Cut(new(row.Offsets), &starts, lanes)
				}
				batch.Cut(&starts, &ends, lanes)
				require.Equal(t, value, batch[9][starts[9]:ends[9]])
				batch.Ints(&starts, &ends, lanes, ints, nulls)
				require.Equal(t, value == row.Null, nulls[9])
				require.Equal(t, want, ints[9], "%x", batch[9])
			}
		}
	}
}
