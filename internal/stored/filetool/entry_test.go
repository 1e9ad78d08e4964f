package filetool

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const nested = `{"dict":[["state",{"ordered_dict":[[0,{"dict":[["m",{"tensor":"t"}]]}],[{"tuple":[1,"a"]},{"array":"u"}]]}],
	["groups",[{"tuple":[0.9,{"tensor":"v"}]}]],["best",{"float":"inf"}],["set",{"set":[1]}],["none",null]]}`

var nonsense = []string{``, `{}`, `{"a":1,"b":2}`, `{"tensor":1}`, `{"module":{}}`, `{"dict":[["a"]]}`, `[{"tuple":null}]`}

func TestAnEntryIsFlattenedAsAStateDictIs(t *testing.T) {
	o, err := outlineOf("optimizer", json.RawMessage(nested))
	require.NoError(t, err)
	assert.Equal(t, []leaf{{"state.0.m", "t"}, {`state.{"tuple":[1,"a"]}`, "u"}, {"groups.0.1", "v"}}, o.tensors)
	assert.Equal(t, []string{"groups.0.0", "best", "set", "none"}, o.plain)
	for _, text := range nonsense {
		_, err := outlineOf("e", json.RawMessage(text))
		assert.ErrorContains(t, err, `the entry "e" makes no sense`, text)
	}
}

func FuzzOutline(f *testing.F) {
	for _, text := range append(nonsense, nested, `{"tensor":"t"}`, `{"module":[["w",{"tensor":"t"}]]}`) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if o, err := outlineOf("e", text); err == nil && o.isTensor() {
			require.Len(t, o.tensors, 1)
			require.Equal(t, "e", o.tensors[0].key)
		}
	})
}
