package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/rankyard/rankyard/internal/job"
)

// No spec is nested deeper than roles.NAME.env.KEY; the slack leaves room for a good error.
const maxJSONDepth = 8

func parseJSON(data []byte) (*value, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root, err := readJSON(decoder, 0)
	if _, next := decoder.Token(); err == nil && !errors.Is(next, io.EOF) {
		err = errors.New("text follows the job")
	}
	if err != nil {
		return nil, &job.FieldError{Message: "the JSON cannot be read: " + err.Error()}
	}
	return root, nil
}

func readJSON(decoder *json.Decoder, depth int) (*value, error) {
	if depth > maxJSONDepth {
		return nil, errors.New("it is nested too deeply")
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	var v *value
	switch token {
	case nil:
		return &value{kind: null}, nil
	case json.Delim('['):
		v, err = readJSONArray(decoder, depth)
	case json.Delim('{'):
		v, err = readJSONObject(decoder, depth)
	default:
		return &value{kind: scalar, text: fmt.Sprint(token)}, nil
	}
	if err == nil {
		_, err = decoder.Token() // the closing bracket
	}
	return v, err
}

func readJSONArray(decoder *json.Decoder, depth int) (*value, error) {
	array := &value{kind: sequence}
	for decoder.More() {
		item, err := readJSON(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		array.items = append(array.items, item)
	}
	return array, nil
}

func readJSONObject(decoder *json.Decoder, depth int) (*value, error) {
	object, seen := &value{kind: mapping}, map[json.Token]bool{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		if seen[key] {
			return nil, fmt.Errorf("the key %q is given twice", key)
		}
		seen[key] = true
		item, err := readJSON(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		object.members = append(object.members, member{key: fmt.Sprint(key), value: item})
	}
	return object, nil
}
