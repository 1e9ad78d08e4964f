package rank

import (
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func decodeText(t *testing.T, text string, like any) (any, error) {
	node, err := parseJSON([]byte(text))
	require.NoError(t, err)
	value, err := decodeValue(node, reflect.TypeOf(like))
	return value.Interface(), err
}

func TestValuesAreStoredAsPythonStoresThem(t *testing.T) {
	type position struct{ Files []map[string]int }
	for text, pointer := range map[string]any{
		`18446744073709551615`: new(uint64(math.MaxUint64)),
		`1e+00`:                new(1.0),
		`5e-01`:                new(float32(0.5)),
		`{"float":"inf"}`:      new(math.Inf(1)),
		`{"float":"-inf"}`:     new(math.Inf(-1)),
		`"text"`:               new("text"),
		`null`:                 new([]int),
		`{"dict":[["Files",[{"dict":[["a",1],["b",2]]},{"dict":[]}]]]}`: &position{[]map[string]int{{"b": 2, "a": 1}, {}}},
	} {
		entries, _, err := State{"x": pointer}.flatten()
		require.NoError(t, err)
		assert.Equal(t, text, string(entries["x"].JSON))
		want := reflect.ValueOf(pointer).Elem().Interface()
		got, err := decodeText(t, text, want)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	entries, _, err := State{"x": ArrayOf([]int8{1})}.flatten()
	require.NoError(t, err)
	assert.Equal(t, `{"array":"x"}`, string(entries["x"].JSON))
}

func TestPythonsOwnValuesLoad(t *testing.T) {
	for text, want := range map[string]any{
		`{"tuple":[1,2]}`:                         []int{1, 2},
		`{"counter":[[3,1]]}`:                     map[int]int{3: 1},
		`{"bytes":"YWI="}`:                        []byte("ab"),
		`{"numpy_scalar":["<i2","/v8="]}`:         -2,
		`{"numpy_scalar":["<f4","AADAPw=="]}`:     float32(1.5),
		`{"numpy_scalar":["<f8","AAAAAAAA+D8="]}`: 1.5,
		`{"numpy_scalar":["|b1","AQ=="]}`:         true,
	} {
		got, err := decodeText(t, text, want)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{`{"array":"x"}`, `{"dict":[[{"tuple":[]},1]]}`, `{"dict":[1]}`, `{"numpy_scalar":[]}`, `"text"`} {
		_, err := decodeText(t, text, map[string]int{})
		assert.Error(t, err, text)
	}
}

func TestWhatCannotBeSavedIsNamed(t *testing.T) {
	for name, value := range map[string]any{
		"slice": []float32{1}, "number": 1, "nil": (*int)(nil), "channel": new(chan int), "__metadata__": new(1),
		"shape": ArrayOf(make([]int, 6), 2, 2), "negative": ArrayOf(make([]int, 6), -2, -3), "zero": Array{}, "pointer": new(ArrayOf([]int{1})),
	} {
		_, _, err := State{name: value}.flatten()
		assert.ErrorContains(t, err, `"`+name+`"`)
	}
}
