package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// splitFrames takes whole frames apart, and joins none.
func splitFrames(stream []byte) (kinds []Kind, bodies [][]byte) {
	for len(stream) > 0 {
		end := HeaderBytes + int(binary.LittleEndian.Uint32(stream))
		kinds, bodies, stream = append(kinds, Kind(stream[4])), append(bodies, stream[HeaderBytes:end]), stream[end:]
	}
	return kinds, bodies
}

func TestALongBodyTravelsInSeveralFrames(t *testing.T) {
	for size, more := range map[int]int{0: 0, MaxBody: 0, MaxBody + 1: 1, 2 * MaxBody: 1, 2*MaxBody + 7: 2} {
		sent := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		stream := AppendFrame(nil, KindCheckpoint, sent[:size/3], sent[size/3:])
		kinds, _ := splitFrames(stream)
		assert.Equal(t, append(slices.Repeat([]Kind{KindMore}, more), KindCheckpoint), kinds)

		in := bytes.NewReader(AppendFrame(stream, KindResult, []byte("next")))
		kind, body, err := ReadFrame(in, nil)
		require.NoError(t, err)
		assert.Equal(t, KindCheckpoint, kind)
		assert.True(t, bytes.Equal(sent, body), "%d bytes", size)
		kind, body, err = ReadFrame(in, body)
		require.NoError(t, err)
		assert.Equal(t, KindResult, kind)
		assert.Equal(t, "next", string(body))
	}
}

func TestALongBodyMustEndWell(t *testing.T) {
	start := AppendFrame(nil, KindMore, []byte("start"))
	_, _, err := ReadFrame(bytes.NewReader(start), nil)
	assert.Error(t, err)
	_, _, err = ReadFrame(bytes.NewReader(start[:len(start)-1]), nil)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	_, _, err = ReadFrame(bytes.NewReader(append(binary.LittleEndian.AppendUint32(start, MaxBody+1), byte(KindResult))), nil)
	assert.ErrorIs(t, err, ErrMalformed)
}

// The Python SDK knows a cause by its number.
func TestAnEarlierSavesFailureKeepsItsCause(t *testing.T) {
	encoded, err := json.Marshal(Begun{Failure: Errorf(Corrupt, "step %d is damaged", 3)})
	require.NoError(t, err)
	assert.JSONEq(t, `{"save": false, "slot": 0, "blocks": false, "failure": {"cause": 4, "message": "step 3 is damaged"}}`, string(encoded))
}
