package encoding_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
)

// becomes also checks that the result is the very bytes that the new codec writes.
func becomes[From, To any](t *testing.T, from From, to To, drop ...string) {
	t.Helper()
	migrate, err := encoding.Migration(codecOf[From](t).Schema(), codecOf[To](t).Schema(), drop...)
	require.NoError(t, err)
	got, err := migrate([]byte("kept"), encode(t, from))
	require.NoError(t, err)
	assert.Equal(t, append([]byte("kept"), encode(t, to)...), got, "%+v to %+v", from, to)
}

func TestSchemasHoldNoNamesOfTypes(t *testing.T) {
	type account struct {
		Card    encoding.View
		Amounts []int
		Last    *struct{ At time.Time }
	}
	type renamed struct {
		Card  string
		Paid  []int64 `reprise:"Amounts"`
		Last  *struct{ At time.Time }
		Cache chan int `reprise:"-"`
	}
	schema := codecOf[account](t).Schema()
	assert.Equal(t, encoding.Schema("{Card string, Amounts []int64, Last *{At time}}"), schema)
	assert.Equal(t, encoding.Schema("#1={Value int8, Next *#1}"), codecOf[node](t).Schema())

	migrate, err := encoding.Migration(schema, codecOf[renamed](t).Schema())
	require.NoError(t, err)
	assert.Nil(t, migrate)
}

func TestFieldsCanBeAddedRemovedAndReordered(t *testing.T) {
	type before struct {
		Name  string
		Gone  everything
		Count int32
	}
	type after struct {
		Count int32
		Added everything
		Name  string
	}
	old, wanted := before{"a", sample(), 3}, after{Count: 3, Name: "a"}
	becomes(t, old, wanted, "Gone")
	becomes(t, []*before{&old, nil}, []*after{&wanted, nil}, "[].Gone")
	becomes(t, map[string][1]before{"k": {old}}, map[string][1]after{"k": {wanted}}, "[][].Gone")
	becomes(t, []struct{}{{}, {}}, []point{{}, {}})
	becomes(t, []point{{1, 2}, {3, 4}}, []struct{}{{}, {}}, "[].X", "[].Y")

	type longer struct {
		Next  *longer
		Value int64
		Note  string
	}
	becomes(t, node{-1, &node{2, nil}}, longer{Value: -1, Next: &longer{Value: 2}})
}

func TestAFieldIsRemovedOnlyIfItIsNamed(t *testing.T) {
	for _, c := range []struct{ from, to, path string }{
		{"{Card string, Total int64}", "{Card string, Sum int64}", "Total"},
		{"{Card string, Total int64}", "{Card string}", "Total"},
		{"{Card string, Total int64}", "{Card string, Inner {Total int64}}", "Total"},
		{"{A *{B ?{N int8, Total int8}}}", "{A *{B {N int8}}}", "A.B.Total"},
		{"{Items []{N int8, Total int8}}", "{Items []{N int8}}", "Items[].Total"},
		{"map[string][2]{N int8, Total int8}", "map[string][2]{N int8}", "[][].Total"},
		{"#1={Next *#1, Total int8}", "#1={Next *#1}", "Total"},
		{"{A {Total int8}}", "{A {}}", "A.Total"},
	} {
		from, to := encoding.Schema(c.from), encoding.Schema(c.to)
		_, err := encoding.Migration(from, to, "Other")
		var refusal *encoding.RemovedError
		require.ErrorAs(t, err, &refusal, c.from)
		assert.Equal(t, []encoding.RemovedField{{Path: c.path, Name: "Total"}}, refusal.Fields)
		require.ErrorContains(t, err, `reprise:"Total"`)
		_, err = encoding.Migration(from, to, c.path)
		require.NoError(t, err)
	}
	_, err := encoding.Migration("{A int8, Empty {}}", "{A int8}")
	assert.NoError(t, err, "it held nothing")
}

func TestDroppingAFieldSparesItsNamesakes(t *testing.T) {
	for _, c := range []struct{ from, to, drop, spared string }{
		{"{Total int8, X {N int8, Total int8}}", "{X {N int8, Sum int8}}", "Total", "X.Total"},
		{"{A #1={N int8, Total int8, Next *#1}, X #1}", "{A #1={N int8, Next *#1}, X #1}", "A.Total", "X.Total"},
	} {
		_, err := encoding.Migration(encoding.Schema(c.from), encoding.Schema(c.to), c.drop)
		var refusal *encoding.RemovedError
		require.ErrorAs(t, err, &refusal, c.from)
		assert.Equal(t, []encoding.RemovedField{{Path: c.spared, Name: "Total"}}, refusal.Fields)
	}
}

func TestAValueCanBecomeAFieldOfAStruct(t *testing.T) {
	type wrapper struct {
		Before string
		Value  int64 `reprise:"_"`
		After  int16
	}
	becomes(t, int32(-7), wrapper{Value: -7})
	becomes(t, map[string][]int64{"k": {1, 2}}, map[string][]wrapper{"k": {{Value: 1}, {Value: 2}}})
	_, err := encoding.Migration("string", codecOf[wrapper](t).Schema())
	assert.ErrorContains(t, err, "string cannot become int64")
}

func TestAFieldCanGainOrLoseOmitzero(t *testing.T) {
	type plain struct{ P point }
	type optional struct {
		P point `reprise:",omitzero"`
	}
	type narrower struct {
		P struct{ X int16 } `reprise:",omitzero"`
	}
	for _, p := range []point{{}, {1, 2}} {
		becomes(t, plain{p}, optional{p})
		becomes(t, optional{p}, plain{p})
	}
	becomes(t, optional{point{Y: 2}}, narrower{}, "P.Y")
}

func TestNumbersCanWiden(t *testing.T) {
	becomes(t, int8(math.MinInt8), int16(math.MinInt8))
	becomes(t, int32(math.MinInt32), int64(math.MinInt32))
	becomes(t, uint8(255), int16(255))
	becomes(t, uint32(math.MaxUint32), uint64(math.MaxUint32))
	becomes(t, uint32(math.MaxUint32), float64(math.MaxUint32))
	becomes(t, int16(-3), float32(-3))
	becomes(t, float32(0.1), float64(float32(0.1)))
	becomes(t, complex64(1-2i), complex128(1-2i))
	becomes(t, []int8{-1, 1}, []int64{-1, 1})
	becomes(t, map[int8]bool{-1: true, 1: false, 2: true, 3: true}, map[float32]bool{-1: true, 1: false, 2: true, 3: true})
}

func TestOnlyChangesThatKeepEveryNumberAreAllowed(t *testing.T) {
	wider := map[string]string{
		"int8": "int16 int32 int64 float32 float64", "int16": "int32 int64 float32 float64", "int32": "int64 float64",
		"uint8":  "int16 int32 int64 uint16 uint32 uint64 float32 float64",
		"uint16": "int32 int64 uint32 uint64 float32 float64", "uint32": "int64 uint64 float64",
		"float32": "float64", "complex64": "complex128",
	}
	kinds := strings.Fields("bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128 duration time string custom")
	for _, from := range kinds {
		var allowed []string
		for _, to := range kinds {
			if _, err := encoding.Migration(encoding.Schema(from), encoding.Schema(to)); err == nil && from != to {
				allowed = append(allowed, to)
			}
		}
		assert.Equal(t, wider[from], strings.Join(allowed, " "), from)
	}
}

func TestAnyOtherChangeIsRefusedByField(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"{Items []{Price int64}}", "{Items []{Price string}}", "field Items[].Price: int64 cannot become string"},
		{"{A *int8}", "{A int8}", "field A: *int8 cannot become int8"},
		{"{A [2]int8}", "{A [3]int8}", "field A: [2]int8 cannot become [3]int8"},
		{"{A string}", "{A []uint8}", "field A: string cannot become []uint8"},
		{"{A ?int64}", "{A ?int32}", "field A: int64 cannot become int32"},
		{"{M map[string]int8}", "{M map[int8]int8}", "field M[key]: string cannot become int8"},
		{"map[{A int8, B int8}]bool", "map[{A int8}]bool", "field [key].B: a map's key cannot lose a field"},
		{"{Sum int64}", "{Total int64}", `keeps none of its fields; tag a renamed field reprise:"Sum"`},
		{"", "int8", "no type cannot become int8"},
		{"{A int8", "int8", "the stored schema is not valid: at byte 7"},
		{"int8", "int9", `the new schema is not valid: at byte 4: unknown type "int9"`},
		{"{A int8, A int8}", "int8", "expected the name of a new field"},
		{"*#1", "int8", "label #1 is out of order"},
		{"#1={A #1}", "int8", "contains itself"},
		{strings.Repeat("*", 2000) + "int8", "int8", "nested more than 1000 deep"},
		{strings.Repeat("x", 1<<20+1), "int8", "longer than 1048576 bytes"},
		{"[9000000][9000000]int64", "int8", "more than 64 MiB"},
	} {
		_, err := encoding.Migration(encoding.Schema(c.from), encoding.Schema(c.to))
		assert.ErrorContains(t, err, c.want)
	}
}

type (
	wrapped struct{ Value everything }
	grown   struct {
		Added int32
		Value everything `reprise:",omitzero"`
	}
)

func growth(t testing.TB) func(dst, src []byte) ([]byte, error) {
	migrate, err := encoding.Migration(codecOf[wrapped](t).Schema(), codecOf[grown](t).Schema())
	require.NoError(t, err)
	return migrate
}

func TestRandomValuesSurviveAMigration(t *testing.T) {
	migrate, random := growth(t), rand.New(rand.NewPCG(7, 8))
	from, to := codecOf[wrapped](t), codecOf[grown](t)
	for range 300 {
		v := randomEverything(random)
		got, err := migrate(nil, from.Append(nil, &wrapped{v}))
		require.NoError(t, err)
		require.Equal(t, to.Append(nil, &grown{Value: v}), got)
	}
}

func TestAMigrationRefusesAnythingButOneWholeValue(t *testing.T) {
	migrate, whole := growth(t), encode(t, wrapped{sample()})
	for n := range whole {
		got, err := migrate([]byte("kept"), whole[:n:n])
		require.ErrorContains(t, err, "the input ends too early", "%d bytes", n)
		require.Equal(t, "kept", string(got))
	}
	_, err := migrate(nil, append(whole, 0))
	assert.ErrorContains(t, err, "bytes follow the value")
}

func FuzzMigrate(f *testing.F) {
	migrate, from, to := growth(f), codecOf[wrapped](f), codecOf[grown](f)
	f.Add(encode(f, wrapped{sample()}))
	f.Add(encode(f, wrapped{}))
	f.Fuzz(func(t *testing.T, src []byte) {
		migrated, err := migrate(nil, src)
		if err != nil {
			return
		}
		_, before := from.Decode(src, new(wrapped), nil)
		_, after := to.Decode(migrated, new(grown), nil)
		require.Equal(t, before == nil, after == nil, "before: %v; after: %v", before, after)
	})
}
