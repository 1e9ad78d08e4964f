package tfevents

import (
	"encoding/binary"
	"math"
	"time"
)

// The numbers of fields and enumerations in TensorBoard's event.proto, summary.proto, tensor.proto and types.proto.
const (
	eventWallTime, eventStep, eventSummary               = 1, 2, 5
	summaryValue                                         = 1
	valueTag, valueSimple, valueTensor, valueMetadata    = 1, 2, 8, 9
	metadataPlugin, pluginName                           = 1, 1
	tensorType, tensorContent, tensorFloat, tensorDouble = 1, 4, 5, 6
	typeFloat, typeDouble                                = 1, 2
)

const maxTextBytes = 64 << 10

// Event is what a writer logged at one moment.
type Event struct {
	At      time.Time // zero unless the writer gave a likely one
	Step    int64
	Scalars []Scalar
}

// Scalar is one number. Its tag may be any bytes.
type Scalar struct {
	Tag   string
	Value float64
}

func (r *Reader) event(m *message) (event Event) {
	for f := range m.fields() {
		switch f.number {
		case eventWallTime:
			if seconds, _ := float(&f.message); seconds > 0 && seconds < math.MaxUint32 {
				event.At = time.UnixMicro(int64(seconds * 1e6))
			}
		case eventStep:
			event.Step = int64(f.varint)
		case eventSummary:
			event.Scalars = append(event.Scalars, r.summary(&f.message)...)
		}
	}
	return event
}

func (r *Reader) summary(m *message) (scalars []Scalar) {
	for f := range m.fields() {
		if f.number != summaryValue {
			continue
		}
		if scalar, is := r.scalar(&f.message); is {
			scalars = append(scalars, scalar)
		}
	}
	return scalars
}

// scalar reports false for an image, a histogram or the like.
func (r *Reader) scalar(m *message) (scalar Scalar, _ bool) {
	var simple, tensor, declared bool
	for f := range m.fields() {
		switch f.number {
		case valueTag:
			scalar.Tag = string(f.bytes(maxTextBytes))
		case valueSimple:
			scalar.Value, simple = float(&f.message)
		case valueTensor:
			scalar.Value, tensor = onlyElement(&f.message)
		case valueMetadata:
			declared = plugin(&f.message) == "scalars"
		}
	}
	if declared {
		if r.scalarTags == nil {
			r.scalarTags = map[string]bool{}
		}
		r.scalarTags[scalar.Tag] = true
	}
	return scalar, simple || tensor && r.scalarTags[scalar.Tag]
}

func plugin(metadata *message) (name string) {
	for f := range metadata.fields() {
		if f.number != metadataPlugin {
			continue
		}
		for f := range f.fields() {
			if f.number == pluginName {
				name = string(f.bytes(maxTextBytes))
			}
		}
	}
	return name
}

// onlyElement reports false unless the tensor is one float or one double.
func onlyElement(tensor *message) (value float64, _ bool) {
	var elementType uint64
	var bytes int64
	for f := range tensor.fields() {
		switch f.number {
		case tensorType:
			elementType = f.varint
		case tensorContent, tensorFloat, tensorDouble: // for one element, all have the same bytes
			bytes += f.left
			value, _ = float(&f.message)
		}
	}
	return value, elementType == typeFloat && bytes == 4 || elementType == typeDouble && bytes == 8
}

func float(m *message) (float64, bool) {
	switch m.left {
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(m.bytes(4)))), true
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(m.bytes(8))), true
	}
	return 0, false
}
