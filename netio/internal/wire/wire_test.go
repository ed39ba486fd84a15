package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
)

const bufferBytes = 64

type text struct{ head, body string }

func newPool(t testing.TB) *bufpool.Pool {
	pool, err := bufpool.New(bufpool.Config{Bytes: 16 * bufferBytes, BufferBytes: bufferBytes})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, pool.Close()) })
	return pool
}

func encode(messages ...text) []byte {
	var o Outbox
	for _, m := range messages {
		o.Add([]byte(m.head), bufpool.Slice{Data: []byte(m.body)})
	}
	return bytes.Join(o.Slices(), nil)
}

func parse(pool *bufpool.Pool, stream []byte, pieceBytes int) (messages []text, err error) {
	p := NewParser(pool)
	defer p.Release()
	for piece := range slices.Chunk(stream, pieceBytes) {
		for {
			m, ok, err := p.Next(&piece)
			if err != nil {
				return messages, err
			}
			if !ok {
				break
			}
			messages = append(messages, text{string(m.Head), string(m.Body.Data)})
			m.Body.Release()
		}
	}
	return messages, nil
}

func samples() []text {
	return []text{{"head", "body"}, {"", ""}, {"", "only a body"}, {"only a head", ""}, {"full", string(make([]byte, bufferBytes))}, {"", ""}}
}

func TestFormat(t *testing.T) {
	assert.Equal(t, "0400000003000000"+"dbbef897"+"68656164"+"626964", hex.EncodeToString(encode(text{"head", "bid"})))
	var hello bytes.Buffer
	require.NoError(t, WriteHello(&hello, Version, Hello{Cluster: "c", Jobs: []string{"j"}, Greeting: []byte("hi")}))
	assert.Equal(t, "524550524953450a"+"02000000"+"0a000000"+"6dfa11ad"+"0001"+"010063"+"01006a"+"6869", hex.EncodeToString(hello.Bytes()))

	_, err := ReadHello(hex.NewDecoder(strings.NewReader("524550524953450a" + "01000000" + "02000000" + "3eadbef3" + "6869")))
	assert.Equal(t, &VersionError{Peer: 1}, err)
}

func TestMessagesSurviveAnyPieceSize(t *testing.T) {
	pool, stream := newPool(t), encode(samples()...)
	for pieceBytes := 1; pieceBytes <= len(stream); pieceBytes++ {
		got, err := parse(pool, stream, pieceBytes)
		require.NoError(t, err)
		require.Equal(t, samples(), got)
	}
}

func TestACutStreamYieldsWholeMessagesAndLeaksNothing(t *testing.T) {
	pool, stream := newPool(t), encode(samples()...)
	for n := range len(stream) {
		got, err := parse(pool, stream[:n], 7)
		require.NoError(t, err)
		require.True(t, bytes.HasPrefix(stream[:n], encode(got...)))
		require.Zero(t, pool.Usage(bufpool.Receive).Held)
	}
}

func TestShortWritesResumeWhereTheyStopped(t *testing.T) {
	pool, random := newPool(t), rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var o Outbox
		var written []byte
		write := func(n int) {
			written = append(written, bytes.Join(o.Slices(), nil)[:n]...)
			o.Written(n)
		}
		for _, m := range samples() {
			b := pool.Take(bufpool.Send)
			o.Add([]byte(m.head), bufpool.Slice{Buffer: b, Data: append(b.Bytes()[:0], m.body...)})
			write(random.IntN(o.Len() + 1))
		}
		write(o.Len())
		require.Equal(t, encode(samples()...), written)
		require.Zero(t, pool.Usage(bufpool.Send).Held)
	}
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	pool, first := newPool(t), len(encode(text{"a", "b"}))
	for offset, want := range map[int]string{
		3:           "head of 2147483652 bytes is over the limit of 1073741824",
		4:           "body of 132 bytes does not fit in a buffer of 64",
		8:           "does not match its checksum",
		prefixBytes: "does not match its checksum",
	} {
		stream := encode(text{"a", "b"}, text{"head", "body"})
		stream[first+offset] ^= 0x80
		got, err := parse(pool, stream, len(stream))
		assert.Len(t, got, 1)
		assert.ErrorContains(t, err, "at offset 14")
		assert.ErrorContains(t, err, want)
	}
}

func TestHeadMemoryFollowsTheBytes(t *testing.T) {
	p := NewParser(newPool(t))
	input := encode(text{head: string(make([]byte, 2*keepBytes))})
	_, ok, _ := p.Next(&input)
	require.True(t, ok)

	input = append(binary.LittleEndian.AppendUint32(nil, MaxHeadBytes), make([]byte, 100)...)
	_, ok, err := p.Next(&input)
	require.NoError(t, err)
	assert.False(t, ok)
	assert.Less(t, cap(p.front), 1000)
}

func sampleHello() Hello {
	return Hello{Refusal: NoSuchJob, Cluster: "east", Jobs: []string{"bids", ""}, Greeting: []byte("worker 3")}
}

func TestHello(t *testing.T) {
	var stream bytes.Buffer
	require.NoError(t, WriteHello(&stream, Version, sampleHello()))
	hello := bytes.Clone(stream.Bytes())
	stream.WriteString("message")
	got, err := ReadHello(&stream)
	require.NoError(t, err)
	assert.Equal(t, sampleHello(), got)
	assert.Equal(t, "message", stream.String())

	for i := range hello {
		_, err = ReadHello(bytes.NewReader(hello[:i]))
		assert.Error(t, err, "cut at %d", i)
		hello[i] ^= 0x80
		_, err = ReadHello(bytes.NewReader(hello))
		assert.Error(t, err, "damaged at %d", i)
		hello[i] ^= 0x80
	}
	assert.ErrorContains(t, WriteHello(io.Discard, Version, Hello{Greeting: make([]byte, MaxHelloBytes)}), "over the limit")
	binary.LittleEndian.PutUint32(hello[12:], MaxHelloBytes+1)
	_, err = ReadHello(bytes.NewReader(hello))
	assert.ErrorContains(t, err, "65537 bytes is over the limit")
}

func TestAHellosLengthsAreChecked(t *testing.T) {
	for name, content := range map[string]string{
		"empty":              "",
		"an unknown refusal": "\x05\x00\x00\x00",
		"too many jobs":      "\x00\xff" + strings.Repeat("\x00", 512),
		"a missing job":      "\x00\x01\x00\x00",
		"a cut name":         "\x00\x00\x02\x00a",
		"a long name":        "\x00\x00\x01\x04" + strings.Repeat("a", MaxNameBytes+1),
	} {
		_, err := parseHello([]byte(content))
		assert.ErrorIs(t, err, errMalformedHello, name)
	}
}

func FuzzParser(f *testing.F) {
	f.Add(encode(samples()...), uint8(5))
	f.Fuzz(func(t *testing.T, stream []byte, pieceBytes uint8) {
		pool := newPool(t)
		whole, wholeErr := parse(pool, stream, len(stream)+1)
		pieces, piecesErr := parse(pool, stream, int(pieceBytes)+1)
		require.Equal(t, whole, pieces)
		require.Equal(t, wholeErr, piecesErr)
		require.True(t, bytes.HasPrefix(stream, encode(whole...)))
	})
}

func FuzzHello(f *testing.F) {
	var seed bytes.Buffer
	require.NoError(f, WriteHello(&seed, Version, sampleHello()))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, stream []byte) {
		_, _ = parseHello(stream) // which a checksum keeps the fuzzer from
		if hello, err := ReadHello(bytes.NewReader(stream)); err == nil {
			var again bytes.Buffer
			require.NoError(t, WriteHello(&again, Version, hello))
			require.True(t, bytes.HasPrefix(stream, again.Bytes()))
		}
	})
}
