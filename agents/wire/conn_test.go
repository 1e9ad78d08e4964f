package wire

import (
	stdjson "encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

func assertReadAsTheWriterWould[Message any](t require.TestingT, written []byte) {
	var want, got Message
	require.NoError(t, stdjson.Unmarshal(written, &want))
	require.NoError(t, json.Unmarshal(written, &got, decoding))
	clear(written) // as the next message overwrites its buffer
	assert.Equal(t, want, got)
}

func checkAnyMessage[Message any](t *testing.T) {
	messages := rapid.MakeCustom[Message](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
		reflect.TypeFor[time.Time]():          rapid.Just(time.Unix(1_800_000_000, 123)).AsAny(),
		reflect.TypeFor[stdjson.RawMessage](): rapid.SampledFrom([]stdjson.RawMessage{nil, []byte(`{"a":"\ud800"}`)}).AsAny(),
		reflect.TypeFor[Mesh]():               rapid.Just(Mesh{Packed: PackNodes([]MeshNode{{Name: "a"}})}).AsAny(),
		reflect.TypeFor[job.Duration]():       rapid.Just(job.Duration(time.Minute)).AsAny(),
		reflect.TypeFor[job.NodeRange]():      rapid.Just(job.NodeRange{Min: 1, Max: 2}).AsAny(),
		reflect.TypeFor[job.RankCount]():      rapid.Just(job.RankCount{Exactly: 2}).AsAny(),
	}})
	testkit.Property(t, 50, func(t *rapid.T) {
		written, err := stdjson.Marshal(messages.Draw(t, "message"))
		require.NoError(t, err)
		assertReadAsTheWriterWould[Message](t, written)
	})
}

func TestAnyMessageIsReadAsItsWriterWould(t *testing.T) {
	t.Run("from an agent", checkAnyMessage[FromAgent])
	t.Run("from the server", checkAnyMessage[FromServer])
}

func TestNamesThatAreWrittenAlikeDoNotSpoilABatch(t *testing.T) {
	written, err := stdjson.Marshal(FromAgent{Logs: &Logs{Metrics: []job.Metrics{{Values: map[string]job.Number{"\xfe": 1, "\xff": 2}}}}})
	require.NoError(t, err)
	assertReadAsTheWriterWould[FromAgent](t, written)
}

func TestFieldsOfALaterReleaseAreIgnored(t *testing.T) {
	assertReadAsTheWriterWould[FromAgent](t, []byte(`{"later": [{}], "logs": {"to": 7, "later": 1}}`))
}
