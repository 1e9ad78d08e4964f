package jobfile

import (
	"fmt"
	"slices"
)

// value is what YAML and JSON have in common, with the order of keys and the
// spelling of numbers kept.
type value struct {
	kind    kind
	line    int // 0 in JSON
	text    string
	items   []*value
	members []member
}

type member struct {
	key   string
	line  int
	value *value
}

// kind is worded to fit into an error.
type kind string

const (
	null     kind = "empty"
	scalar   kind = "a single value"
	sequence kind = "a list"
	mapping  kind = "a mapping of keys to values"
)

func (v *value) describe() string {
	switch v.kind {
	case scalar:
		return fmt.Sprintf("%.60q", v.text)
	case null:
		return `empty (write "" for an empty string)`
	default:
		return string(v.kind)
	}
}

func (v *value) has(key string) bool {
	return slices.ContainsFunc(v.members, func(m member) bool { return m.key == key })
}
