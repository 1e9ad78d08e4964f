package filetool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// outline is an entry's value, flattened as a state_dict is: the keys on the way to each leaf are joined by dots.
type outline struct {
	tag     string // the value's own, if it has one
	tensors []leaf
	plain   []string // the keys of the other leaves
}

type leaf struct {
	key    string
	tensor string // its name in the manifest
}

func (o outline) isModule() bool { return o.tag == "module" }
func (o outline) isTensor() bool { return o.tag == "tensor" || o.tag == "array" }

// outlineOf reads an entry's JSON. An entry that is itself a leaf has its name for a key.
func outlineOf(name string, text json.RawMessage) (o outline, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var root any
	err := decoder.Decode(&root)
	if err == nil {
		o.tag, _ = tagOf(root)
		err = o.walk(root, name, "")
	}
	if err != nil {
		return o, fmt.Errorf("the entry %q makes no sense: %w", name, err)
	}
	return o, nil
}

func tagOf(node any) (tag string, content any) {
	if object, _ := node.(map[string]any); len(object) == 1 {
		for tag, content := range object {
			return tag, content
		}
	}
	return "", node
}

// walk takes the key that the node has as a leaf, and the prefix of its children's keys.
func (o *outline) walk(node any, key, prefix string) error {
	tag, content := tagOf(node)
	items, isList := content.([]any)
	switch tag {
	case "tensor", "array":
		name, ok := content.(string)
		if !ok {
			return fmt.Errorf("the %s at %q has no name", tag, key)
		}
		o.tensors = append(o.tensors, leaf{key, name})
		return nil
	case "module", "dict", "ordered_dict", "tuple":
		if !isList {
			return fmt.Errorf("the %s at %q has no list of items", tag, key)
		}
	case "":
		if _, isObject := node.(map[string]any); isObject {
			return fmt.Errorf("the object at %q does not have exactly one tag", key)
		}
	default:
		isList = false
	}
	if !isList {
		o.plain = append(o.plain, key)
		return nil
	}
	for i, child := range items {
		name := strconv.Itoa(i)
		if tag != "" && tag != "tuple" {
			pair, _ := child.([]any)
			if len(pair) != 2 {
				return errors.New("an item is not a key and a value")
			}
			name, child = keyText(pair[0]), pair[1]
		}
		if err := o.walk(child, prefix+name, prefix+name+"."); err != nil {
			return err
		}
	}
	return nil
}

func keyText(key any) string {
	if text, ok := key.(string); ok {
		return text
	}
	text, _ := json.Marshal(key) // it came from JSON
	return string(text)
}
