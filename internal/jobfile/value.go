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

// patched applies a merge patch as in RFC 7386, and keeps the order of keys.
func (v *value) patched(patch *value) *value {
	if patch.kind != mapping {
		return patch
	}
	result := &value{kind: mapping, members: slices.Clone(v.members)}
	for _, change := range patch.members {
		at := slices.IndexFunc(result.members, func(m member) bool { return m.key == change.key })
		if at < 0 {
			at, result.members = len(result.members), append(result.members, member{key: change.key, value: &value{}})
		}
		if result.members[at].value = result.members[at].value.patched(change.value); change.value.kind == null {
			result.members = slices.Delete(result.members, at, at+1)
		}
	}
	return result
}
