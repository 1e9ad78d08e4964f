package jobfile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rankyard/rankyard/internal/job"
)

// field is a value and the dotted path that led to it.
type field struct {
	path string
	*value
}

// keys maps an object's valid keys to what reads each.
type keys map[string]func(field)

// decoder copies values into Go variables, and keeps the first error.
type decoder struct {
	err   *job.FieldError
	lines map[string]int // of every path that was visited
}

func (d *decoder) fail(path string, line int, format string, args ...any) {
	if d.err == nil {
		d.err = &job.FieldError{Field: path, Line: line, Message: fmt.Sprintf(format, args...)}
	}
}

func (d *decoder) expect(f field, want kind) bool {
	if f.kind != want {
		d.fail(f.path, f.line, "must be %s, not %s", want, f.describe())
	}
	return f.kind == want
}

// lineOf returns the line of a path, or of its nearest parent if it was left out.
func (d *decoder) lineOf(path string) int {
	for {
		if line, ok := d.lines[path]; ok {
			return line
		}
		path = path[:max(strings.LastIndex(path, "."), 0)]
	}
}

func (d *decoder) each(f field, visit func(key string, member field)) {
	if f.kind == null || !d.expect(f, mapping) {
		return
	}
	for _, member := range f.members {
		path := strings.TrimPrefix(f.path+"."+member.key, ".")
		d.lines[path] = member.line
		visit(member.key, field{path, member.value})
	}
}

// object reads a mapping with fixed keys. A key with no value keeps its default.
// roleKeys, at the top level only, are the keys that belong further down.
func (d *decoder) object(f field, valid, roleKeys keys) {
	d.each(f, func(key string, member field) {
		read, known := valid[key]
		switch {
		case known && member.kind != null:
			read(member)
		case known, roleKeys != nil && strings.HasPrefix(key, "x-"): // x- keys are a place for anchors
		default:
			d.fail(member.path, d.lines[member.path], "unknown key; %s", suggest(key, valid, roleKeys))
		}
	})
}

func suggest(key string, valid, roleKeys keys) string {
	best, distance := nearest(key, valid)
	if inRole, roleDistance := nearest(key, roleKeys); roleDistance < distance {
		return fmt.Sprintf("the nearest valid one is %q, which belongs inside a role, under \"roles\"", inRole)
	}
	return fmt.Sprintf("the nearest valid one is %q", best)
}

// nearest measures edits against length, or else the shortest key would be near to everything.
func nearest(key string, valid keys) (best string, distance float64) {
	key, distance = strings.ToLower(key), 2
	for _, candidate := range slices.Sorted(maps.Keys(valid)) {
		relative := float64(levenshtein.ComputeDistance(key, candidate)) / float64(len(key)+len(candidate))
		if strings.HasPrefix(key, candidate) || strings.HasPrefix(candidate, key) {
			relative /= 2 // "environment" means "env"
		}
		if relative < distance {
			best, distance = candidate, relative
		}
	}
	return best, distance
}

func parsed[T any](d *decoder, into *T, parse func(string) (T, error)) func(field) {
	return func(f field) {
		if !d.expect(f, scalar) {
			return
		}
		var err error
		if *into, err = parse(f.text); err != nil {
			d.fail(f.path, f.line, "%v", err)
		}
	}
}

// text takes any scalar as it was written, so that 1.10 and 007 stay what they are.
func (d *decoder) text(into *string) func(field) {
	return parsed(d, into, func(text string) (string, error) { return text, nil })
}

func (d *decoder) texts(into *map[string]string) func(field) {
	return func(f field) {
		*into = map[string]string{}
		d.each(f, func(key string, member field) {
			var text string
			d.text(&text)(member)
			(*into)[key] = text
		})
	}
}

// list takes a sequence of scalars, or one scalar that split cuts up.
func (d *decoder) list(into *[]string, split func(string) ([]string, error)) func(field) {
	return func(f field) {
		if f.kind == scalar {
			parsed(d, into, split)(f)
			return
		}
		if !d.expect(f, sequence) {
			return
		}
		*into = make([]string, len(f.items))
		for i, item := range f.items {
			d.text(&(*into)[i])(field{fmt.Sprintf("%s[%d]", f.path, i), item})
		}
	}
}

func parseInt(text string) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return 0, fmt.Errorf("must be a whole number, not %q", text)
	}
	return number, nil
}

func parseOptionalInt(text string) (*int, error) {
	number, err := parseInt(text)
	return &number, err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("must be true or false, not %q", text)
}
