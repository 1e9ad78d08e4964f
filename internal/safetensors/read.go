package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

const lengthBytes = 8

// Header is what a file says of itself.
type Header struct {
	Tensors  []Tensor // in the file's order
	Metadata map[string]string
}

// Read parses the header of a file of some size. Whatever the input, the
// tensors that it returns fill the rest of the file, without gap or overlap.
func Read(file io.ReaderAt, size int64) (Header, error) {
	start := make([]byte, min(size, telltaleBytes))
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), start); err != nil {
		return Header{}, err
	}
	header, err := read(file, size, start)
	if err != nil {
		return Header{}, cmp.Or(mistakenFor(start), err)
	}
	return header, nil
}

func read(file io.ReaderAt, size int64, start []byte) (none Header, _ error) {
	if size < lengthBytes {
		return none, fmt.Errorf("it is cut short: it ends at byte %d, within the header's length", size)
	}
	length := binary.LittleEndian.Uint64(start)
	if length > MaxHeaderBytes {
		return none, fmt.Errorf("it is not a safetensors file: its header would have %d bytes, and the limit is %d", length, MaxHeaderBytes)
	}
	dataAt := lengthBytes + int64(length)
	if dataAt > size {
		return none, fmt.Errorf("it is cut short: it has %d bytes, and its header alone needs %d", size, dataAt)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(file, lengthBytes, int64(length)), text); err != nil {
		return none, err
	}
	header, err := parse(text)
	if err != nil {
		return none, err
	}
	return header, place(header.Tensors, dataAt, size)
}

// parse returns tensors whose At counts from the start of the data.
func parse(text []byte) (header Header, _ error) {
	if !utf8.Valid(text) {
		return header, errors.New("its header is not UTF-8")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return header, fmt.Errorf("its header is not JSON: %w", err)
	}
	entries, err := members(text)
	if err != nil {
		return header, fmt.Errorf("its header %w", err)
	}
	if header.Metadata, err = parseMetadata(entries[MetadataKey]); err != nil {
		return header, fmt.Errorf("its metadata %w", err)
	}
	delete(entries, MetadataKey)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		t, err := parseTensor(name, entries[name])
		if err != nil {
			return header, fmt.Errorf("the tensor %.200q %w", name, err)
		}
		header.Tensors = append(header.Tensors, t)
	}
	return header, nil
}

// members takes valid JSON. Unlike json.Unmarshal it refuses a repeated key, on which two readers might disagree.
func members(text []byte) (map[string]json.RawMessage, error) {
	decoder, all := json.NewDecoder(bytes.NewReader(text)), map[string]json.RawMessage{}
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, errors.New("is not a JSON object")
	}
	for decoder.More() {
		token, _ := decoder.Token()
		key, _ := token.(string)
		if all[key] != nil {
			return nil, fmt.Errorf("has the key %.200q twice", key)
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, fmt.Errorf("is not JSON: %w", err)
		}
		all[key] = value
	}
	return all, nil
}

func parseMetadata(text json.RawMessage) (map[string]string, error) {
	if text == nil || string(text) == "null" {
		return nil, nil
	}
	values, err := members(text)
	metadata := map[string]string{}
	for key, value := range values {
		var s *string
		if json.Unmarshal(value, &s) != nil || s == nil {
			return nil, fmt.Errorf("has a value for %.200q that is not a string", key)
		}
		metadata[key] = *s
	}
	return metadata, err
}

func parseTensor(name string, text json.RawMessage) (t Tensor, _ error) {
	fields, err := members(text)
	if err != nil {
		return t, err
	}
	var code string
	if json.Unmarshal(fields["dtype"], &code) != nil {
		return t, errors.New("has no dtype")
	}
	kind, known := TypeCoded(code)
	if code == "F4" || code == "F6_E2M3" || code == "F6_E3M2" {
		return t, fmt.Errorf("is of the type %s, and elements smaller than a byte are not supported", code)
	} else if !known {
		return t, fmt.Errorf("is of the unknown type %.40q", code)
	}
	shape, ok := naturals(fields["shape"])
	if !ok {
		return t, errors.New("needs a shape, of whole numbers from 0")
	}
	size := kind.Bytes
	for _, length := range shape {
		if length > math.MaxInt64/size {
			return t, errors.New("has a shape whose size overflows")
		}
		size *= max(length, 1)
	}
	offsets, ok := naturals(fields["data_offsets"])
	if !ok || len(offsets) != 2 || offsets[0] > offsets[1] {
		return t, errors.New("needs data_offsets, a start and an end in that order")
	}
	t = Tensor{Name: name, Type: kind, Shape: shape, At: offsets[0]}
	if given := offsets[1] - offsets[0]; given != t.Bytes() {
		return t, fmt.Errorf("has %d bytes, where its type and shape need %d", given, t.Bytes())
	}
	return t, nil
}

// naturals is stricter than json.Unmarshal, which would take null for 0.
func naturals(text json.RawMessage) (numbers []int64, ok bool) {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil || items == nil {
		return nil, false
	}
	numbers = make([]int64, len(items))
	for i, item := range items {
		number, err := strconv.ParseUint(string(item), 10, 63)
		if err != nil {
			return nil, false
		}
		numbers[i] = int64(number)
	}
	return numbers, true
}

// place sorts the tensors, makes their At count from the file's start, and sees that they fill the file.
func place(tensors []Tensor, dataAt, size int64) error {
	slices.SortStableFunc(tensors, func(a, b Tensor) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Bytes(), b.Bytes())) })
	var end int64
	for i, t := range tensors {
		switch {
		case t.At < end:
			return fmt.Errorf("the tensors %.200q and %.200q overlap", tensors[i-1].Name, t.Name)
		case t.At > end:
			return fmt.Errorf("there is a gap before the tensor %.200q", t.Name)
		case t.Bytes() > size-dataAt-end:
			return fmt.Errorf("it is cut short: it ends at byte %d, within the tensor %.200q", size, t.Name)
		}
		tensors[i].At, end = dataAt+end, end+t.Bytes()
	}
	if dataAt+end < size {
		return fmt.Errorf("it goes on after its last tensor, from byte %d to %d", dataAt+end, size)
	}
	return nil
}
