package file_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/reprisetest"
)

type (
	buyer struct{ BuyerName string }
	sale  struct {
		buyer
		OrderID    int64
		TotalPrice float64
		Parts      []*sale
		Stock      map[string]uint8
		At         time.Time `json:"sold_at"`
	}
)

func TestJSONAsOtherProgramsWriteItIsRead(t *testing.T) {
	at := time.Date(2024, 3, 4, 10, 15, 0, 0, time.UTC)
	for line, want := range map[string]sale{
		`{"order_id":7,"total_price":9.5}`:                            {OrderID: 7, TotalPrice: 9.5},
		`{"orderid":7, "other":{"a":["\\",1.0]}, "Total Price":9.0}`:  {OrderID: 7, TotalPrice: 9},
		`{"order\u005fid":1001.0,"buyer-name":"a_b"}`:                 {OrderID: 1001, buyer: buyer{"a_b"}},
		`{"OrderID":1,"parts":[{"order_id":2}],"order_id":3}`:         {OrderID: 1, Parts: []*sale{{OrderID: 2}}},
		`{"stock":{"order_id":2.00},"OrderID":9007199254740993.0}`:    {OrderID: 9007199254740993, Stock: map[string]uint8{"order_id": 2}},
		`{"soldAt":"2024-03-04 10:15:00Z"}`:                           {At: at},
		`{"sold_at":"2024-03-04T10:15:00+0000"}`:                      {At: at},
		`{"parts":[{"sold_at":"2024-03-04T10:15:00 +00:00"}],"x":{}}`: {Parts: []*sale{{At: at}}},
		`{"OrderID":1e3,"stock":{"a":1.5E+1,"b":200e-2,"c":0e9}}`:     {OrderID: 1000, Stock: map[string]uint8{"a": 15, "b": 2, "c": 0}},
		`{"OrderID":-1e+05,"parts":[{}]}`:                             {OrderID: -100000, Parts: []*sale{{}}},
		`{}`:                                                          {},
	} {
		got, err := readAll[sale](t, save(t, line))
		require.NoError(t, err, line)
		assert.Equal(t, []sale{want}, got, line)
	}
	got, err := readAll[sale](t, save(t, `{"sold_at":"04\/03\/2024 10:15"}`+"\n"+`{"sold_at":"2024-03-04T10:15:00Z"}`),
		file.TimeLayout("02/01/2006 15:04", time.UTC))
	require.NoError(t, err)
	assert.Equal(t, []sale{{At: at}, {At: at}}, got)
}

func TestJSONThatWouldGiveWrongValuesIsABadRecord(t *testing.T) {
	for line, want := range map[string]string{
		`{"id":7,"price":9.5}`:                `none of the keys ["id" "price"] names a field`,
		`{"order_id":2,"parts":[{"foo":1}]}`:  `none of the keys ["foo"] names a field`,
		`{"order_id":15e-1}`:                  "15e-1",
		`{"order_id":1e19}`:                   "10000000000000000000",
		`{"order_id":1.2345678901234568e+17}`: "1.2345678901234568e+17",
		`{"order_id":1001.5}`:                 "1001.5",
		`{"sold_at":"2024-03-04 10:15:00"}`:   "file.TimeLayout",
	} {
		_, err := readAll[sale](t, save(t, line))
		assert.ErrorContains(t, err, want)
	}
	for _, line := range []string{"plain words", "{plain words}"} {
		_, err := readAll[json.RawMessage](t, save(t, "{}\n"+line))
		assert.ErrorContains(t, err, "in.jsonl:2")
		_, err = readAll[struct{ json.RawMessage }](t, save(t, "{}\n"+line))
		assert.ErrorContains(t, err, "in.jsonl:2")
	}
}

func TestAFileThatIsOneValueIsRefusedEvenWithDeadLetters(t *testing.T) {
	for _, content := range []string{
		"[\n{\"id\":1},\n{\"id\":2}\n]\n", "[{\"id\":1},\n{\"id\":2}\n]", "[{\"id\":1}\n,{\"id\":2}]", "{\"rows\":[\n{\"id\":1},\n{\"id\":2}\n]}",
	} {
		d := reprisetest.New(t, reprisetest.MayFail())
		out, _ := startWithLetters(d, file.Source[note](saveAs(t, "in.json", content)))
		assert.ErrorContains(t, d.Err(), "in.json: it is one JSON value of many lines")
		assert.Empty(t, out.Records())
	}
	got, err := readAll[[]int](t, save(t, "[1,2]\n[3]\n"))
	require.NoError(t, err)
	assert.Equal(t, [][]int{{1, 2}, {3}}, got)
}
