package arrayfile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A header is a Python dictionary. For a numeric array its values are flat, so these patterns are enough.
var (
	npyEntry      = regexp.MustCompile(`^\s*u?['"](\w+)['"]\s*:\s*u?('[^']*'|"[^"]*"|\w+|\([^()]*\))\s*(?:,|$)`)
	npyStructured = regexp.MustCompile(`['"]descr['"]\s*:\s*[\[({]`)
	npyShape      = regexp.MustCompile(`^\(\s*(?:(?:\d+L?\s*,\s*)+(?:\d+L?\s*)?)?\)$`)
	npyLength     = regexp.MustCompile(`\d+`)
	npyDescr      = regexp.MustCompile(`^['"]([<>|=]?)(.+)['"]$`)
)

func parseNpyHeader(text string) (*File, error) {
	if npyStructured.MatchString(text) {
		return nil, errors.New("it holds a structured array, with fields; save one field, or a plain array of them")
	}
	entries := npyEntries(text)
	descr, order, shape := npyDescr.FindStringSubmatch(entries["descr"]), entries["fortran_order"], entries["shape"]
	switch {
	case len(entries) != 3 || descr == nil || shape == "" || order != "True" && order != "False":
		return nil, fmt.Errorf("its header is not a dictionary of descr, fortran_order and shape: %.200q", strings.TrimSpace(text))
	case !npyShape.MatchString(shape):
		return nil, fmt.Errorf("its shape, %.200q, is not a tuple of whole numbers from 0", shape)
	}
	typeName, err := npyType(descr[2])
	if err != nil {
		return nil, err
	}
	f := &File{Array: Array{typeName, []int64{}}, bigEndian: descr[1] == ">", fortran: order == "True"}
	for _, digits := range npyLength.FindAllString(shape, -1) {
		length, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the size of the shape %.200s overflows", shape)
		}
		f.Shape = append(f.Shape, length)
	}
	return f, nil
}

// npyEntries returns each value as it is spelled, or nil for what is no dictionary or repeats a key.
func npyEntries(text string) map[string]string {
	text, opened := strings.CutPrefix(strings.TrimSpace(text), "{")
	text, closed := strings.CutSuffix(text, "}")
	if !opened || !closed {
		return nil
	}
	entries := map[string]string{}
	for text = strings.TrimSpace(text); text != ""; {
		match := npyEntry.FindStringSubmatch(text)
		if match == nil || entries[match[1]] != "" {
			return nil
		}
		entries[match[1]], text = match[2], text[len(match[0]):]
	}
	return entries
}

func (e element) npyCode() string { return fmt.Sprintf("%c%d", e.kind, e.bytes) }

// npyType takes a code without its byte order. Writers other than NumPy also use "?" and names.
func npyType(code string) (string, error) {
	for name, e := range elements {
		if e != bfloat16 && (code == e.npyCode() || code == name) {
			return name, nil
		}
	}
	switch code {
	case "?":
		return "bool", nil
	case "f12", "f16", "c24", "c32":
		return "", errors.New("it holds longdouble values, whose format differs between machines; convert them to float64 or complex128")
	}
	switch code[0] {
	case 'O':
		return "", errors.New("it holds an object array, which is a pickle, not numbers; convert it with astype and save it again")
	case 'S', 'U', 'T', 'a':
		return "", errors.New("it holds strings, not numbers")
	case 'M', 'm':
		return "", errors.New("it holds datetime64 or timedelta64 values; convert them to int64")
	case 'V':
		return "", errors.New("it holds bytes of no type, as numpy.save writes for bfloat16 and float8; use safetensors for those")
	}
	return "", fmt.Errorf("it holds values of the unknown type %.40q", code)
}
