package stored

import (
	"fmt"
	"slices"
	"sort"
	"strings"
)

// Bytes returns the size of the array itself, which for a shard is less than the whole's.
func (a Array) Bytes() int64 {
	size := a.ItemBytes
	for _, length := range a.Shape {
		size *= length
	}
	return size
}

// Unsharded returns the array that this one is a shard of, or itself.
func (a Array) Unsharded() Array {
	if len(a.Whole) == 0 {
		return a
	}
	return Array{Type: a.Type, ItemBytes: a.ItemBytes, Shape: a.Whole}
}

func (a Array) start(axis int) int64 {
	if len(a.Offset) == 0 {
		return 0
	}
	return a.Offset[axis]
}

func (a Array) String() string { return a.Type + " of shape " + ShapeText(a.Unsharded().Shape) }

// ShapeText writes a shape as Python does.
func ShapeText(shape []int64) string {
	if len(shape) == 1 {
		return fmt.Sprintf("(%d,)", shape[0])
	}
	return strings.NewReplacer("[", "(", "]", ")", " ", ", ").Replace(fmt.Sprint(shape))
}

func sameWhole(a, b Array) bool {
	return a.Type == b.Type && a.ItemBytes == b.ItemBytes && slices.Equal(a.Unsharded().Shape, b.Unsharded().Shape)
}

// intersect returns the shard that two shards of one whole have in common.
func intersect(a, b Array) Array {
	both := Array{Type: a.Type, ItemBytes: a.ItemBytes, Whole: a.Unsharded().Shape}
	for axis := range a.Shape {
		from := max(a.start(axis), b.start(axis))
		to := min(a.start(axis)+a.Shape[axis], b.start(axis)+b.Shape[axis])
		both.Offset, both.Shape = append(both.Offset, from), append(both.Shape, max(to-from, 0))
	}
	return both
}

// runs are the stretches of bytes, all of one size, in which a source's part of a target is copied.
type runs struct {
	source, target, common Array
	axes                   int // the leading ones, along which runs are counted
	count, bytes           int64
}

func runsOf(source, target Array) runs {
	r := runs{source: source, target: target, common: intersect(source, target), axes: len(source.Shape), bytes: source.ItemBytes}
	for whole := true; whole && r.axes > 0; {
		r.axes--
		length := r.common.Shape[r.axes]
		r.bytes, whole = r.bytes*length, length == max(source.Shape[r.axes], target.Shape[r.axes])
	}
	r.count = r.common.Bytes() / max(r.bytes, 1)
	return r
}

// offset returns where a run starts in the source or the target. It rises with the run's number.
func (r runs) offset(in Array, run int64) (offset int64) {
	stride := in.ItemBytes
	for axis, length := range slices.Backward(in.Shape) {
		index := r.common.Offset[axis] - in.start(axis)
		if axis < r.axes {
			index, run = index+run%r.common.Shape[axis], run/r.common.Shape[axis]
		}
		offset, stride = offset+index*stride, stride*length
	}
	return offset
}

// firstAfter returns the first run that ends after an offset in the source, or count.
func (r runs) firstAfter(offset int64) int64 {
	return int64(sort.Search(int(r.count), func(run int) bool { return r.offset(r.source, int64(run))+r.bytes > offset }))
}
