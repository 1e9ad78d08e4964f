//go:build linux && !amd64

package tensor

const hasLineCopies = false

var gatherLines, scatterLines func(shard []byte, first int64, ids []int64, values []byte, places []int32, rowBytes int64)
