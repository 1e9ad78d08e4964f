//go:build linux

package tensor

// These copy rows of whole cache lines, between a shard that starts with the row first and the caller's values.
// They check nothing. Only SSE2 is needed, since memory sets the pace.

// gatherLines asks for a row's first line far ahead, which starts the walk of the page tables, and for the rest when near.
//
//go:noescape
func gatherLines(shard []byte, first int64, ids []int64, values []byte, places []int32, rowBytes int64)

// scatterLines writes past the cache, which spares reading each line before it is replaced.
//
//go:noescape
func scatterLines(shard []byte, first int64, ids []int64, values []byte, places []int32, rowBytes int64)

const hasLineCopies = true
