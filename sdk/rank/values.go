package rank

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Plain values are stored as in the Python SDK's _values.py, where every JSON object is a tag and its content.

func tagged(tag string, content any) map[string]any { return map[string]any{tag: content} }

// untag returns no tag for an atom or a list.
func untag(node any) (tag string, content any) {
	if object, is := node.(map[string]any); is {
		for tag, content := range object {
			return tag, content
		}
	}
	return "", node
}

// parseJSON keeps every digit of a number.
func parseJSON(text []byte) (node any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&node)
	return node, err
}

func encodeValue(pointer any) (any, error) {
	switch x := pointer.(type) {
	case *float32:
		return encodeFloat(float64(*x)), nil
	case *float64:
		return encodeFloat(*x), nil
	}
	text, err := json.Marshal(pointer)
	if err != nil {
		return nil, err
	}
	node, err := parseJSON(text)
	return tagObjects(node), err
}

// encodeFloat has what encoding/json lacks: infinities, NaN, and a 1.0 that is no integer to Python.
func encodeFloat(x float64) any {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return tagged("float", strings.ToLower(strings.TrimPrefix(fmt.Sprint(x), "+")))
	}
	return json.Number(strconv.FormatFloat(x, 'e', -1, 64))
}

func tagObjects(node any) any {
	switch node := node.(type) {
	case []any:
		for i, item := range node {
			node[i] = tagObjects(item)
		}
	case map[string]any:
		pairs := []any{}
		for _, key := range slices.Sorted(maps.Keys(node)) { // or equal values would seem to differ between ranks
			pairs = append(pairs, []any{key, tagObjects(node[key])})
		}
		return tagged("dict", pairs)
	}
	return node
}

// decodeValue returns a new value of a type.
func decodeValue(node any, t reflect.Type) (reflect.Value, error) {
	value := reflect.New(t).Elem()
	plain, err := stripTags(node)
	if err != nil {
		return value, err
	}
	if x, is := plain.(float64); is && value.CanFloat() {
		value.SetFloat(x)
		return value, nil
	}
	text, err := json.Marshal(plain)
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(text, value.Addr().Interface())
}

func stripTags(node any) (plain any, err error) {
	tag, content := untag(node)
	items, _ := content.([]any)
	switch tag {
	case "", "tuple", "set", "frozenset", "torch_size":
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = stripTags(items[i])
		}
		return content, err
	case "dict", "ordered_dict", "counter":
		return objectOf(items)
	case "bytes", "bytearray", "path": // encoding/json, too, has bytes in base 64
		return content, nil
	case "float":
		return strconv.ParseFloat(fmt.Sprint(content), 64)
	case "numpy_scalar":
		if len(items) == 2 {
			return numpyScalar(fmt.Sprint(items[0]), fmt.Sprint(items[1]))
		}
	}
	return nil, fmt.Errorf("a saved %s is not a plain value in Go", tag)
}

func objectOf(pairs []any) (object map[string]any, err error) {
	object = map[string]any{}
	for _, item := range pairs {
		pair, _ := item.([]any)
		if len(pair) != 2 || pair[0] == nil || reflect.TypeOf(pair[0]).Kind() != reflect.String { // as json.Number is
			return nil, fmt.Errorf("a dict's keys must be strings or numbers, unlike that of %s", toJSON(item))
		}
		if object[fmt.Sprint(pair[0])], err = stripTags(pair[1]); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func numpyScalar(dtype, text string) (any, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	var padded [8]byte
	copy(padded[:], data)
	word, unused := binary.LittleEndian.Uint64(padded[:]), 64-8*min(len(data), 8)
	switch dtype {
	case "|b1":
		return word != 0, nil
	case "|u1", "<u2", "<u4", "<u8":
		return word, nil
	case "|i1", "<i2", "<i4", "<i8":
		return int64(word) << unused >> unused, nil
	case "<f4":
		return float64(math.Float32frombits(uint32(word))), nil
	case "<f8":
		return math.Float64frombits(word), nil
	}
	return nil, fmt.Errorf("a NumPy scalar of the type %s is not a plain value in Go", dtype)
}
