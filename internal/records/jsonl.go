package records

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// jsonStarts are the bytes with which a value can start, NaN and Infinity included.
const jsonStarts = `{["-0123456789tfnNI`

var arrayOfObjects = regexp.MustCompile(`^\s*\[\s*\{`)

// refuseJSONDocument makes sure that the first line is a value of its own, and not the whole file.
func (f *File) refuseJSONDocument(head []byte, lines *lineReader, o Options) error {
	refusal := f.flaw("this is one JSON document, not JSON Lines with one value on each line; an array is converted by `jq -c '.[]'`")
	head = bytes.TrimSpace(withoutMarks(bytes.TrimSpace(head)))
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
		bare := bytes.TrimSpace(withoutMarks(line))
		switch {
		case err != nil:
			return err
		case len(line) == 0 && isArray:
			return refusal
		case len(line) == 0:
			return nil
		case len(bare) == 0:
		case seen == 0 && leavesBracketsOpen(bare):
			if line[len(line)-1] != '\n' {
				return f.checkLastLine(line, lines.offset)
			}
			return refusal
		default:
			seen++
		}
	}
	return nil
}

// checkLastLine tells a missing line end from a file that was cut short.
func (f *File) checkLastLine(line []byte, end int64) error {
	value := withoutMarks(line)
	for _, word := range []string{"NaN", "Infinity"} { // which Python writes
		value = bytes.ReplaceAll(value, []byte(word), []byte("0"))
	}
	if isBlank(value, 0) || json.Valid(value) {
		return nil
	}
	return f.flaw(`the file is truncated: its last line, from byte %d of its content, has no end and is not JSON; remove that line, or give the format "text"`, end-int64(len(line)))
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
