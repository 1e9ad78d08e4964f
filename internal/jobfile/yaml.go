package jobfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rankyard/rankyard/internal/job"
)

func parseYAML(data []byte) (*value, error) {
	text, err := plainText(data)
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseBytes(text, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		line := syntax.GetToken().Position.Line
		return nil, errorAt(line, "%s%s", syntax.GetMessage(), invisibleCause(text, line))
	} else if err != nil {
		return nil, errorAt(0, "%v", err)
	}
	var body ast.Node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, errorAt(lineOf(document.Body), "a second document starts here; a job file holds one job")
		}
		body = document.Body
	}
	if body == nil {
		return &value{kind: null, line: 1}, nil
	}
	return anchors{}.convert(body)
}

// plainText undoes what editors on Windows do: a byte-order mark, UTF-16 and CRLF.
func plainText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, errorAt(0, "%v", err)
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, errorAt(i+1, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

func invisibleCause(text []byte, number int) string {
	lines := strings.Split(string(text), "\n")
	switch line := lines[min(max(number, 1), len(lines))-1]; {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "; indent with spaces, not tabs"
	case strings.ContainsRune(line, '\u00a0'):
		return "; the line has a no-break space, where YAML wants a plain one"
	default:
		return ""
	}
}

func errorAt(line int, format string, args ...any) error {
	return &job.FieldError{Line: line, Message: fmt.Sprintf(format, args...)}
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

// anchors holds the values that aliases may refer to. They are shared, not
// copied, so that aliases of aliases cannot blow up.
type anchors map[string]*value

func (known anchors) convert(node ast.Node) (*value, error) {
	line := lineOf(node)
	switch node := node.(type) {
	case *ast.AnchorNode:
		v, err := known.convert(node.Value)
		known[node.Name.GetToken().Value] = v
		return v, err
	case *ast.AliasNode:
		name := node.Value.GetToken().Value
		if known[name] == nil {
			return nil, errorAt(line, "*%s refers to no anchor above it; put quotes around it if it is text", name)
		}
		return known[name], nil
	case *ast.TagNode:
		return known.convert(node.Value)
	case *ast.MappingKeyNode:
		return known.convert(node.Value)
	case *ast.MappingNode:
		return known.mapping(line, node.Values)
	case *ast.MappingValueNode:
		return known.mapping(line, []*ast.MappingValueNode{node})
	case *ast.SequenceNode:
		list := &value{kind: sequence, line: line}
		for _, element := range node.Values {
			item, err := known.convert(element)
			if err != nil {
				return nil, err
			}
			list.items = append(list.items, item)
		}
		return list, nil
	case *ast.NullNode:
		return &value{kind: null, line: line}, nil
	case *ast.LiteralNode:
		return &value{kind: scalar, line: line, text: node.Value.Value}, nil
	default:
		return &value{kind: scalar, line: line, text: node.GetToken().Value}, nil
	}
}

func (known anchors) mapping(line int, pairs []*ast.MappingValueNode) (*value, error) {
	result := &value{kind: mapping, line: line}
	var merged []*value
	for _, pair := range pairs {
		key, err := known.convert(pair.Key)
		if err != nil {
			return nil, err
		}
		v, err := known.convert(pair.Value)
		switch {
		case err != nil:
			return nil, err
		case !pair.Key.IsMergeKey():
			result.members = append(result.members, member{key: key.text, line: key.line, value: v})
		case v.kind == sequence:
			merged = append(merged, v.items...)
		default:
			merged = append(merged, v)
		}
	}
	// A mapping's own keys win over merged ones, and earlier merges over later.
	for _, source := range merged {
		if source.kind != mapping {
			return nil, errorAt(source.line, "<< merges mappings, not %s", source.describe())
		}
		for _, m := range source.members {
			if !result.has(m.key) {
				result.members = append(result.members, m)
			}
		}
	}
	return result, nil
}
