package protocol

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// fuzzParser checks that the samples survive a round trip, and that whatever parses has just one encoding.
func fuzzParser[T any](f *testing.F, parse func([]byte) (T, error), encode func(T, []byte) []byte, samples ...T) {
	for _, sample := range samples {
		body := encode(sample, nil)
		parsed, err := parse(body)
		require.NoError(f, err)
		require.Equal(f, sample, parsed)
		f.Add(body)
		f.Add(body[:len(body)-1])
		f.Add(append(body, 0))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if parsed, err := parse(body); err != nil {
			require.ErrorIs(t, err, ErrMalformed)
		} else {
			require.Equal(t, body, encode(parsed, nil))
		}
	})
}

func FuzzParseCollective(f *testing.F) {
	fuzzParser(f, ParseCollective, Collective.Append,
		Collective{Group: 7, Operation: AllReduce, Reduction: Average, Tag: -1, Timeout: 1.5, ItemBytes: 2, In: Array{Bytes: 2}, Type: "int16", Data: []byte{1, 2}},
		Collective{Operation: AllToAll, Peer: -1, Rows: 3, ItemBytes: 1, In: Array{InlineBytes + 1, 2, 3}, Out: Array{4, 5, 6}, Splits: []uint64{1, 2}})
}

func FuzzParseCopy(f *testing.F) { fuzzParser(f, ParseCopy, Copy.Append, Copy{1, 2, 3}) }

func FuzzParseVote(f *testing.F) { fuzzParser(f, ParseVote, Vote.Append, Vote{1, -2, 3}) }

func FuzzParseRows(f *testing.F) {
	fuzzParser(f, ParseRows, Rows.Append, Rows{ReadRows, false, 1 << 52, -1, 3}, Rows{AddRows, true, 7, 0, 1 << 20})
}

func FuzzParseFragment(f *testing.F) {
	fuzzParser(f, ParseFragment, Fragment.Append, Fragment{Reply, 1, 2, 3, 6, 4, []byte("ab")})
}

func FuzzParseWord(f *testing.F) {
	fuzzParser(f, ParseWord, func(word uint64, to []byte) []byte { return AppendWords(to, word) }, math.MaxUint64)
}

// Metrics have no order, so they are compared by value.
func FuzzParseMetrics(f *testing.F) {
	f.Add(Metrics{-1, map[string]float64{"loss": 0.5, "": math.NaN()}}.Append(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		parsed, err := ParseMetrics(body)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		again, err := ParseMetrics(parsed.Append(nil))
		require.NoError(t, err)
		require.Equal(t, parsed.Step, again.Step)
		require.Len(t, again.Values, len(parsed.Values))
		for name, value := range parsed.Values {
			require.Equal(t, math.Float64bits(value), math.Float64bits(again.Values[name]))
		}
	})
}

func FuzzReadFrame(f *testing.F) {
	f.Add(AppendFrame(nil, KindVote, []byte("a"), []byte("bc")), uint8(0))
	f.Add(AppendFrame(nil, KindCopied), uint8(64))
	f.Add([]byte{255, 255, 255, 255, 1}, uint8(3))
	f.Add(slices.Concat(AppendFrame(nil, KindMore, []byte("ab")), AppendFrame(nil, KindMore), AppendFrame(nil, KindResult, []byte("c"))), uint8(6))
	f.Add(AppendFrame(nil, KindMore, []byte("no end")), uint8(0))
	f.Add(AppendFrame(nil, KindFailure, []byte{byte(Corrupt)}, []byte("damaged")), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, buffer uint8) {
		in := bytes.NewReader(stream)
		kind, body, err := ReadFrame(in, make([]byte, buffer))
		if err != nil {
			return
		}
		// A sender may cut a body anywhere, so it is the pieces that must add up.
		kinds, pieces := splitFrames(stream[:len(stream)-in.Len()])
		require.NotEqual(t, KindMore, kind)
		require.Equal(t, append(slices.Repeat([]Kind{KindMore}, len(kinds)-1), kind), kinds)
		require.Equal(t, string(slices.Concat(pieces...)), string(body))
	})
}
