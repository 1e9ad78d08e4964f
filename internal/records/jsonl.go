package records

import (
	"bytes"
	"regexp"
	"strings"
)

// jsonStarts are the bytes with which a value can start, NaN and Infinity included.
const jsonStarts = `{["-0123456789tfnNI`

var arrayOfObjects = regexp.MustCompile(`^\s*\[\s*\{`)

// refuseJSONDocument makes sure that the first line is a value of its own, and not the whole file.
func (f *File) refuseJSONDocument(head []byte, lines *lineReader, o Options) error {
	refusal := f.flaw("this is one JSON document, not JSON Lines with one value on each line; an array is converted by `jq -c '.[]'`")
	head = bytes.TrimSpace(head)
	if o.Format == "" && len(head) > 0 && !strings.Contains(jsonStarts, string(head[:1])) {
		return f.flaw(`it starts with %.20q, which is not JSON; remove that, or give the format "text"`, head)
	}
	extension, _ := extensions(f.Name)
	isArray := o.Format == "" && (arrayOfObjects.Match(head) || extension == ".json" && bytes.HasPrefix(head, []byte("[")))
	if isArray && extension == ".json" && !bytes.ContainsAny(head, "\r\n") {
		return refusal // without reading a line that may be gigabytes long
	}
	for seen := 0; seen < 2; {
		line, err := lines.nextLine()
		switch {
		case err != nil:
			return err
		case len(line) == 0 && isArray:
			return refusal
		case len(line) == 0:
			return nil
		case isBlank(line, 0):
		case seen == 0 && leavesBracketsOpen(bytes.TrimSpace(line)):
			return refusal
		default:
			seen++
		}
	}
	return nil
}

// leavesBracketsOpen is no full parser, which would refuse the NaN that Python writes.
func leavesBracketsOpen(line []byte) bool {
	if line[0] != '{' && line[0] != '[' {
		return false
	}
	depth, inString := 0, false
	for at := 0; at < len(line); at++ {
		switch b := line[at]; {
		case b == '"':
			inString = !inString
		case inString && b == '\\':
			at++
		case inString:
		case b == '{', b == '[':
			depth++
		case b == '}', b == ']':
			depth--
		}
	}
	return depth > 0
}
