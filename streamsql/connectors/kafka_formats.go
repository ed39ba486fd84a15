package connectors

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/format"
	"github.com/reprise-stream/reprise/format/debezium"
	"github.com/reprise-stream/reprise/format/registry"
	"github.com/reprise-stream/reprise/streamsql/connectors/internal/serde"
	rowformat "github.com/reprise-stream/reprise/streamsql/internal/format"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/syntax"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// A partFormat reads and writes the rows in a topic's keys or values.
type partFormat struct {
	// decoding appends a row to the value that it is given.
	decoding format.Format[[]byte]
	// encoding is called only for a table that is written. A row becomes a payload before the sink,
	// so that a dead letter can show its columns, and the sink adds the schema's id.
	encoding func() (open func() serde.Encoder, sent kafka.Format[string], err error)
}

// formatOfPart takes the option that names a format, and that format's own.
func (k *topic) formatOfPart(prefix string, p *part) partFormat {
	switch name := k.Need(prefix + "format"); name {
	case "json", "csv":
		return textFormat(formatOf(k.Table, prefix, p.fields), p.fields)
	case "raw":
		return k.rawFormat(p.fields)
	case "avro-confluent", "avro-registry":
		r := registryOf(k.Table, prefix+name+".")
		r.Schema = k.Text(prefix+name+".schema", "")
		return r.avro(p.fields, k.required(p))
	case "proto-registry":
		return registryOf(k.Table, prefix+name+".").protobuf(p.fields)
	case "json-registry":
		k.checkJSON(p.fields)
		return registryOf(k.Table, prefix+name+".").json(p.fields)
	}
	k.Refuse(prefix+"format", "one of json, csv, raw, avro-confluent, proto-registry, json-registry, "+
		"or for the values of the connector kafka "+debeziumJSON+" or "+debeziumAvro)
	return partFormat{}
}

func (k *topic) required(p *part) func(int) bool {
	return func(i int) bool { return slices.Contains(k.NotNull, p.places[i]) }
}

func (k *topic) checkJSON(fields []types.Field) {
	for _, field := range fields {
		if err := (rowformat.JSON{}).Check(field.Type); err != nil {
			syntax.Fail(k.Pos, "column %s: %v", field.Name, err)
		}
	}
}

// decodingWith returns the format whose decoders open makes.
func decodingWith(open func() serde.Decoder) format.Format[[]byte] {
	return format.Format[[]byte]{OpenDecoder: func(context.Context, format.Place) (format.Decoder[[]byte], error) {
		decode := open()
		return func(data []byte, _ []format.Header, dst *[]byte) error { return decode(data, dst) }, nil
	}}
}

func textDecoder(f rowformat.Format, fields []types.Field) serde.Decoder {
	decode := f.Decoder(fields)
	return func(data []byte, dst *[]byte) (err error) {
		*dst, err = decode(*dst, row.Borrow(data))
		return err
	}
}

func textFormat(f rowformat.Format, fields []types.Field) partFormat {
	return partFormat{
		decoding: decodingWith(func() serde.Decoder { return textDecoder(f, fields) }),
		encoding: func() (func() serde.Encoder, kafka.Format[string], error) {
			return func() serde.Encoder { return rowformat.NewRecordEncoder(f, fields) }, kafka.Text(), nil
		},
	}
}

// rawFormat has one column, as Java's serializers of strings, bytes and integers write it.
func (k *topic) rawFormat(fields []types.Field) partFormat {
	sizes := map[types.Kind]int{types.String: 0, types.Bytes: 0, types.Int: 4, types.BigInt: 8}
	if len(fields) != 1 {
		syntax.Fail(k.Pos, "the format raw takes one column, not %d", len(fields))
	}
	t := fields[0].Type
	size, supported := sizes[t.Kind]
	if !supported {
		syntax.Fail(k.Pos, "column %s: the format raw takes STRING, BYTES, INT or BIGINT", fields[0].Name)
	}
	decode := func(data []byte, dst *[]byte) (err error) {
		switch {
		case size == 0:
			*dst, err = row.Parse(*dst, t, row.Borrow(data))
		case len(data) != size:
			err = fmt.Errorf("it has %d bytes, and %v has %d", len(data), t, size)
		case size == 4:
			*dst = row.AppendInt(*dst, int64(int32(binary.BigEndian.Uint32(data))))
		default:
			*dst = row.AppendInt(*dst, int64(binary.BigEndian.Uint64(data)))
		}
		return err
	}
	encode := func(dst []byte, value string) ([]byte, error) {
		switch {
		case value == row.Null:
			return dst, errors.New("the format raw cannot write NULL")
		case size == 0:
			return append(dst, row.Text(value)...), nil
		case size == 4:
			return binary.BigEndian.AppendUint32(dst, uint32(row.Int(value))), nil
		}
		return binary.BigEndian.AppendUint64(dst, uint64(row.Int(value))), nil
	}
	return partFormat{
		decoding: format.Format[[]byte]{Decode: decode},
		encoding: func() (func() serde.Encoder, kafka.Format[string], error) {
			return func() serde.Encoder { return encode }, kafka.Text(), nil
		},
	}
}

func (r schemaRegistry) avro(fields []types.Field, required func(int) bool) partFormat {
	return partFormat{
		decoding: r.decoding(registry.Avro, func(writer registry.Definition, _ []int) (func() serde.Decoder, error) {
			return serde.AvroDecoder(writer, fields)
		}),
		encoding: func() (_ func() serde.Encoder, sent kafka.Format[string], err error) {
			schema := r.Schema
			if schema == "" {
				if schema, err = serde.AvroSchema(fields, required); err != nil {
					return nil, sent, err
				}
			}
			record, open, err := serde.AvroEncoder(schema, fields)
			return open, r.sending(registry.Avro, schema, record), err
		},
	}
}

func (r schemaRegistry) protobuf(fields []types.Field) partFormat {
	return partFormat{
		decoding: r.decoding(registry.Protobuf, func(writer registry.Definition, path []int) (func() serde.Decoder, error) {
			return serde.ProtoDecoder(writer, path, fields)
		}),
		encoding: func() (func() serde.Encoder, kafka.Format[string], error) {
			schema, err := serde.ProtoSchema(fields)
			return func() serde.Encoder { return serde.ProtoEncoder(fields) }, r.sending(registry.Protobuf, schema, serde.RecordName), err
		},
	}
}

func (r schemaRegistry) json(fields []types.Field) partFormat {
	f := rowformat.JSON{ISO: true}
	return partFormat{
		decoding: r.decoding(registry.JSONSchema, func(writer registry.Definition, _ []int) (func() serde.Decoder, error) {
			columns := connectTimes(writer.Text, fields)
			return func() serde.Decoder {
				if columns == nil {
					return textDecoder(f, fields)
				}
				return spelledOutDecoder(columns, fields)
			}, nil
		}),
		encoding: func() (func() serde.Encoder, kafka.Format[string], error) {
			return func() serde.Encoder { return rowformat.NewRecordEncoder(f, fields) }, r.sending(registry.JSONSchema, serde.JSONSchema(fields), serde.RecordName), nil
		},
	}
}

// connectTimes finds the times that Kafka Connect and Confluent's Flink write as numbers, whose
// unit is in their title.
func connectTimes(schema string, fields []types.Field) (columns []debezium.ColumnEncoding) {
	if !json.Valid([]byte(schema)) {
		return nil
	}
	for name, property := range gjson.Get(schema, "properties").Map() {
		place, found := types.FindField(fields, name)
		for _, choice := range append(property.Get("oneOf").Array(), property) {
			title := choice.Get("title").Str
			encoding := debezium.Encoding(strings.TrimPrefix(strings.TrimPrefix(title, "org.apache.kafka.connect.data."), "io.debezium.time."))
			if found && fields[place].Type.IsTime() && string(encoding) != title && encoding.Check() == nil {
				columns = append(columns, debezium.Column(name, encoding))
			}
		}
	}
	return columns
}

// spelledOutDecoder reads an object in which some columns have Kafka Connect's encodings.
func spelledOutDecoder(columns []debezium.ColumnEncoding, fields []types.Field) serde.Decoder {
	spellOut, mistake := debezium.JSONKey[json.RawMessage](columns...).Decoder(context.Background(), format.Place{})
	decode := textDecoder(rowformat.JSON{}, fields)
	var text json.RawMessage
	return func(data []byte, dst *[]byte) error {
		if mistake != nil {
			return mistake
		}
		if err := spellOut(data, nil, &text); err != nil {
			return err
		}
		return decode(text, dst)
	}
}
