package records

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// meaning is what a field's values stand for.
type meaning string

const (
	meansBool      meaning = "bool"
	meansInt       meaning = "int"
	meansUnsigned  meaning = "unsigned"
	meansFloat     meaning = "float"
	meansString    meaning = "string"
	meansNull      meaning = "null"
	meansList      meaning = "list"
	meansStruct    meaning = "struct"
	meansBytes     meaning = "bytes"
	meansDate      meaning = "date"
	meansTime      meaning = "time"
	meansTimestamp meaning = "timestamp"
	meansDecimal   meaning = "decimal"
	meansMap       meaning = "map"
)

// isTagged reports whether JSON lacks it. Its name is then its tag.
func (m meaning) isTagged() bool {
	switch m {
	case meansBytes, meansDate, meansTime, meansTimestamp, meansDecimal, meansMap:
		return true
	}
	return false
}

type schema struct {
	root   *field
	leaves []*field
}

// field is a node of a Parquet schema.
type field struct {
	format.SchemaElement
	elements           []format.SchemaElement // its own and its descendants'
	children           []*field
	firstLeaf, endLeaf int
	definition         int // the level of a value that is present
	repetition         int // the level at which it, or the nearest field above it, repeats
	key                []byte

	meaning meaning
	scale   int   // of a decimal
	nanos   int64 // in a time's unit
	isUTC   bool
}

func newSchema(elements []format.SchemaElement) (s *schema, err error) {
	s = new(schema)
	if s.root, err = s.parse(elements, nil, 0); err == nil && len(s.root.children) == 0 {
		err = errors.New("there are no columns")
	}
	return s, err
}

func (s *schema) parse(elements []format.SchemaElement, parent *field, depth int) (*field, error) {
	if len(elements) == 0 || depth > math.MaxUint8 {
		return nil, errors.New("the schema is incomplete, or too deep")
	}
	f := &field{SchemaElement: elements[0], firstLeaf: len(s.leaves)}
	f.key = append(appendString(nil, []byte(f.Name)), ':')
	if parent != nil {
		f.definition, f.repetition = parent.definition, parent.repetition
		if f.RepetitionType.V != format.Required {
			f.definition++
		}
		if f.isRepeated() {
			f.repetition++
		}
	}
	used := 1
	for range f.NumChildren.V {
		child, err := s.parse(elements[used:], f, depth+1)
		if err != nil {
			return nil, err
		}
		f.children, used = append(f.children, child), used+len(child.elements)
	}
	if parent != nil && f.children == nil {
		if !f.Type.Valid {
			return nil, fmt.Errorf("the column %q has no type", f.Name)
		}
		s.leaves = append(s.leaves, f)
	}
	f.elements, f.endLeaf = elements[:used], len(s.leaves)
	if f.children == nil {
		f.interpretLeaf()
	} else {
		f.interpretGroup()
	}
	return f, nil
}

func (f *field) isRepeated() bool { return f.RepetitionType.V == format.Repeated }

// isConverted looks at the older of the two ways to give a type.
func (f *field) isConverted(to ...deprecated.ConvertedType) bool {
	return f.ConvertedType.Valid && slices.Contains(to, f.ConvertedType.V)
}

func (f *field) interpretGroup() {
	_, isList := f.LogicalType.Value.(*format.ListType)
	_, isMap := f.LogicalType.Value.(*format.MapType)
	isMap = isMap || f.isConverted(deprecated.Map, deprecated.MapKeyValue)
	switch {
	case len(f.children) != 1 || !f.children[0].isRepeated():
		f.meaning = meansStruct
	case isMap && len(f.children[0].children) == 2:
		f.meaning = meansMap
	case isMap, isList, f.isConverted(deprecated.List):
		f.meaning = meansList
	default:
		f.meaning = meansStruct
	}
}

// item returns the field of a list's items, which in files of old is the repeated one itself.
func (f *field) item() *field {
	repeated := f.children[0]
	if len(repeated.children) != 1 || repeated.children[0].isRepeated() || repeated.Name == "array" || repeated.Name == f.Name+"_tuple" {
		return repeated
	}
	return repeated.children[0]
}

func (f *field) interpretLeaf() {
	switch f.Type.V {
	case format.Boolean:
		f.meaning = meansBool
	case format.Int32, format.Int64:
		f.meaning = meansInt
	case format.Int96:
		f.meaning = meansTimestamp
	case format.Float, format.Double:
		f.meaning = meansFloat
	default:
		f.meaning = meansBytes
	}
	switch {
	case f.isConverted(deprecated.UTF8, deprecated.Json):
		f.meaning = meansString
	case f.isConverted(deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64):
		f.meaning = meansUnsigned
	case f.isConverted(deprecated.Date):
		f.meaning = meansDate
	case f.isConverted(deprecated.Decimal):
		f.meaning, f.scale = meansDecimal, int(f.Scale.V)
	case f.isConverted(deprecated.TimeMillis):
		f.meaning, f.nanos = meansTime, 1e6
	case f.isConverted(deprecated.TimeMicros):
		f.meaning, f.nanos = meansTime, 1e3
	case f.isConverted(deprecated.TimestampMillis):
		f.meaning, f.nanos, f.isUTC = meansTimestamp, 1e6, true
	case f.isConverted(deprecated.TimestampMicros):
		f.meaning, f.nanos, f.isUTC = meansTimestamp, 1e3, true
	}
	switch logical := f.LogicalType.Value.(type) {
	case *format.StringType, *format.JsonType:
		f.meaning = meansString
	case *format.IntType:
		if !logical.IsSigned {
			f.meaning = meansUnsigned
		}
	case *format.Float16Type:
		f.meaning = meansFloat
	case *format.NullType:
		f.meaning = meansNull
	case *format.DateType:
		f.meaning = meansDate
	case *format.DecimalType:
		f.meaning, f.scale = meansDecimal, int(logical.Scale)
	case *format.TimeType:
		f.meaning, f.nanos = meansTime, nanosIn(logical.Unit)
	case *format.TimestampType:
		f.meaning, f.nanos, f.isUTC = meansTimestamp, nanosIn(logical.Unit), logical.IsAdjustedToUTC
	}
}

func nanosIn(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 1e6
	case *format.MicroSeconds:
		return 1e3
	}
	return 1
}

func (f *field) needsTags() bool {
	return f.meaning.isTagged() || slices.ContainsFunc(f.children, (*field).needsTags)
}

// String is the same for fields whose values can share a column, whichever program wrote them.
func (f *field) String() string { return fmt.Sprintf("%q (%s)", f.Name, f.describe()) }

func (f *field) describe() string {
	var parts []string
	switch text := strings.ToLower(f.RepetitionType.V.String()) + " " + string(f.meaning); f.meaning {
	case meansList:
		return text + " of " + f.item().describe()
	case meansMap:
		pair := f.children[0].children
		return text + " from " + pair[0].describe() + " to " + pair[1].describe()
	case meansStruct:
		for _, child := range f.children {
			parts = append(parts, child.String())
		}
		return text + " of " + strings.Join(parts, ", ")
	default:
		parts = append(parts, text, f.Type.V.String())
	}
	if f.Type.V == format.FixedLenByteArray {
		parts = append(parts, fmt.Sprint(f.TypeLength.V, " bytes"))
	}
	if integer, ok := f.LogicalType.Value.(*format.IntType); ok && integer.BitWidth < 32 {
		parts = append(parts, fmt.Sprint(integer.BitWidth, " bits"))
	}
	if f.meaning == meansDecimal {
		parts = append(parts, fmt.Sprint("precision ", f.Precision.V, ", scale ", f.scale))
	}
	if f.nanos > 0 {
		parts = append(parts, fmt.Sprint("units of ", f.nanos, " ns"))
	}
	if f.isUTC {
		parts = append(parts, "UTC")
	}
	return strings.Join(parts, ", ")
}
