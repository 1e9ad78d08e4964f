// Package partition turns a DGL partition file into the row boundaries of a tensor.
package partition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// side is the nodes or the edges of a graph.
type side struct {
	noun    string
	untyped string // DGL's name for the one type of a graph without types
}

var (
	nodes = side{"node", "_N"}
	edges = side{"edge", "_N:_E:_N"}
)

// FromDGL returns P+1 boundaries, from 0, of a type's own rows: its ranges of global ids in the P
// partitions, laid end to end. Give one type, or neither for a file with just one node type.
func FromDGL(config []byte, nodeType, edgeType string) (bounds []int64, err error) {
	s, name := nodes, nodeType
	if edgeType != "" {
		if nodeType != "" {
			return nil, errors.New("give a node type or an edge type, not both")
		}
		s, name = edges, edgeType
	}
	fields, err := parse(config)
	if err != nil {
		return nil, err
	}
	types, err := s.types(fields)
	if err != nil {
		return nil, err
	}
	if name, err = s.pick(slices.Sorted(maps.Keys(types)), name); err != nil {
		return nil, err
	}
	if bounds, err = boundaries(types[name]); err == nil {
		err = checkCount(fields["num_parts"], len(bounds)-1)
	}
	if err != nil {
		return nil, fmt.Errorf("the partition file's %s_map for %.200q %w", s.noun, name, err)
	}
	return bounds, nil
}

func parse(config []byte) (fields map[string]json.RawMessage, _ error) {
	err := json.Unmarshal(bytes.TrimPrefix(config, []byte("\uFEFF")), &fields)
	if _, other := errors.AsType[*json.UnmarshalTypeError](err); other {
		return nil, errors.New("the partition file is not a JSON object")
	} else if err != nil {
		return nil, fmt.Errorf("the partition file is not JSON: %w", err)
	}
	return fields, nil
}

// types returns the map's entries. A file from before DGL had types has one entry in the map's place.
func (s side) types(fields map[string]json.RawMessage) (types map[string]json.RawMessage, _ error) {
	text := fields[s.noun+"_map"]
	typed := json.Unmarshal(text, &types) == nil
	switch {
	case text == nil:
		return nil, fmt.Errorf("the partition file has no %s_map; give the JSON file that DGL's partition_graph wrote", s.noun)
	case !typed:
		return map[string]json.RawMessage{s.untyped: text}, nil
	case len(types) == 0:
		return nil, fmt.Errorf("the partition file's %s_map has no types", s.noun)
	}
	return types, nil
}

func (s side) pick(known []string, name string) (string, error) {
	if slices.Contains(known, name) {
		return name, nil
	}
	var fitting []string
	for _, candidate := range known {
		// An old file has only the relation, and a caller may give only that.
		if name == "" || s == edges && (relation(candidate) == name || candidate == relation(name)) {
			fitting = append(fitting, candidate)
		}
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case name == "":
		return "", fmt.Errorf("the partition file has several node types, so give one: %s", list(known))
	case len(fitting) > 1:
		return "", fmt.Errorf("the edge type %.200q is ambiguous in the partition file, so give one of %s", name, list(fitting))
	}
	return "", fmt.Errorf("the partition file has no %s type %.200q, only %s", s.noun, name, list(known))
}

func relation(edgeType string) string {
	if parts := strings.Split(edgeType, ":"); len(parts) == 3 {
		return parts[1]
	}
	return edgeType
}

func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%.200q", name)
	}
	return strings.Join(quoted, ", ")
}
