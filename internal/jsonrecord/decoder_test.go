package jsonrecord_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/jsonrecord"
)

type (
	Inner struct{ E, Both, Won int }
	Other struct {
		Both  int
		Wins  int `json:"Won"`
		N, Pt int
	}
	record struct {
		Inner
		*Other
		N    int64
		I    int8
		U    uint16
		F    float64
		G    float32
		B    bool
		S    string
		Q    int `json:"q,string"`
		Skip int `json:"-"`
		L    []int
		A    [2]string
		Y    []byte
		P    *record
		M    map[string]*int
		K    map[int]bool
		T    time.Time
		Addr netip.Addr
		R    json.RawMessage
		Num  json.Number
		X    any
	}
)

var samples = []string{
	`{"n":-9223372036854775808,"i":-128,"u":65535,"f":-1.5e-3,"g":0.1,"b":true,"s":"a\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\ud83dé long enough"}`,
	` { "e" : 1 , "both" : 2 , "Won" : 3 , "pt" : 4 , "q" : "12" , "skip" : 5 , "z" : [ { } , [ ] , null , false , 0.5E+1 , "" ] } `,
	`{"l":[1,null,3],"a":["a","b","c"],"y":"AQI=","p":{"l":[],"p":null,"y":[1,2]},"m":{"a":1,"b":null},"k":{"-7":true}}`,
	`{"t":"2024-03-04T10:15:00.5+01:00","addr":"::1","r":{"a": [1]},"num":1e400,"x":{"a":[1,"b",null,true,{}],"":-0}}`,
	`{"x":[10001001000100011008],"p":{"x":-9007199254740993}}`,
	`{"n":null,"s":null,"t":null,"l":null,"m":null,"r":null,"x":null,"b":null,"N":1,"n":2}`,
}

// agrees holds the decoder to the standard one, but for what it is documented to do otherwise.
func agrees(t *testing.T, d *jsonrecord.Decoder[record], text []byte) (accepted bool) {
	var got, want record
	err, wantErr := d.Decode(text, &got), json.Unmarshal(text, &want)
	switch {
	case err == nil && wantErr == nil:
		for r := &got; r != nil; r = r.P {
			dump, err := json.Marshal(r.X) // This rounds the integers that have kept their digits.
			require.NoError(t, err)
			r.X = nil
			require.NoError(t, json.Unmarshal(dump, &r.X))
		}
		require.Equal(t, want, got, "%s", text)
	case err == nil:
		require.ErrorContains(t, wantErr, "number", "%s", text) // too large for a float64
	case wantErr == nil:
		require.Regexp(t, "none of the keys|null|UTF-8", err.Error(), "%s", text)
	}
	return err == nil
}

func TestDamagedTextsAreReadAsTheStandardDecoderReadsThem(t *testing.T) {
	d, random, accepted := jsonrecord.NewDecoder[record](jsonrecord.Options{}), rand.New(rand.NewPCG(1, 2)), 0
	for _, sample := range samples {
		require.True(t, agrees(t, d, []byte(sample)), sample)
		for range 10_000 {
			text, at := []byte(sample), random.IntN(len(sample))
			const alphabet = "{}[]\",:\\ \t\x00-+.eE019ntfu"
			switch random.IntN(3) {
			case 0:
				text[at] = alphabet[random.IntN(len(alphabet))]
			case 1:
				text = append(text[:at], text[min(at+1+random.IntN(4), len(text)):]...)
			default:
				text = slices.Insert(text, at, alphabet[random.IntN(len(alphabet))])
			}
			if agrees(t, d, text) {
				accepted++
			}
		}
	}
	assert.Greater(t, accepted, 5000)
}

func FuzzDecode(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	d := jsonrecord.NewDecoder[record](jsonrecord.Options{})
	f.Fuzz(func(t *testing.T, text []byte) { agrees(t, d, text) })
}

func TestIntegersThatAFloatCouldRoundKeepTheirDigits(t *testing.T) {
	var got any
	require.NoError(t, jsonrecord.NewDecoder[any](jsonrecord.Options{}).Decode([]byte(`[9007199254740991,9007199254740993,-12345678901234567890123,1e20]`), &got))
	assert.Equal(t, []any{9007199254740991.0, json.Number("9007199254740993"), json.Number("-12345678901234567890123"), 1e20}, got)
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	d := jsonrecord.NewDecoder[record](jsonrecord.Options{})
	for _, start := range []string{`{"x":`, `{"z":`, `{"r":`} {
		assert.ErrorContains(t, d.Decode([]byte(start+strings.Repeat("[", 1<<20)), new(record)), "exceeded max depth")
	}
}

func TestAFlatRecordAllocatesNothing(t *testing.T) {
	d, into := jsonrecord.NewDecoder[record](jsonrecord.Options{Lenient: true}), new(record)
	text := []byte(`{"_n":7.0,"other":["x",{"y":1}],"t":"2024-03-04T10:15:00Z","s":"caf\u00e9","f":1.5}`)
	assert.Zero(t, testing.AllocsPerRun(100, func() { assert.NoError(t, d.Decode(text, into)) }))
	assert.Equal(t, record{N: 7, S: "café", F: 1.5, T: time.Date(2024, 3, 4, 10, 15, 0, 0, time.UTC)}, *into)
}

func TestIntegersOfEveryLengthAreReadBeforeEveryByte(t *testing.T) {
	d := jsonrecord.NewDecoder[record](jsonrecord.Options{})
	for digits := range 21 {
		number := "9182736450918273645091"[:digits+1]
		require.Equal(t, digits < 19, agrees(t, d, []byte(`{"n":`+number+`,"s":"padding"}`)), number)
		for after := range byte(255) {
			agrees(t, d, []byte(`{"n":`+number+string([]byte{after})+`1,"s":"padding"}`))
		}
	}
}

func TestEveryByteInEveryPlaceOfAString(t *testing.T) {
	d := jsonrecord.NewDecoder[record](jsonrecord.Options{})
	for _, sample := range []string{`{"s":"0123456789\\\"x","a":["\n","y"]}`, `{"\u0073":"a","a":["\"",""]}`} {
		require.True(t, agrees(t, d, []byte(sample)), sample)
		for at := range sample {
			for c := range byte(255) {
				text := []byte(sample)
				text[at] = c
				agrees(t, d, text)
			}
		}
	}
}

func TestKeysInAnyOrderAndNumberReachTheirFields(t *testing.T) {
	d, random := jsonrecord.NewDecoder[record](jsonrecord.Options{}), rand.New(rand.NewPCG(3, 4))
	for i := range 2000 {
		members := []string{`"n":1`, `"i" :2`, ` "u":3`, `"\u0073":"a\tb"`, `"N":4`, fmt.Sprintf(`"other %d":5`, i/4)}
		random.Shuffle(len(members), func(a, b int) { members[a], members[b] = members[b], members[a] })
		require.True(t, agrees(t, d, []byte("{"+strings.Join(members[:2+random.IntN(5)], ",")+"}")))
	}
}
