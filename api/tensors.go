package api

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListTensors(ctx context.Context, request openapi.ListTensorsRequestObject) (openapi.ListTensorsResponseObject, error) {
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	from, err := numericCursor(request.Params.Cursor, 0)
	if err != nil {
		return nil, err
	}
	items, next, err := page(request.Params.Limit, func(limit int) ([]store.Tensor, error) {
		return s.Store.Tensors(ctx, request.ID, from, limit)
	}, func(tensor store.Tensor) (openapi.Tensor, string) {
		return renderTensor(tensor), strconv.FormatInt(tensor.ID+1, 10)
	})
	return openapi.ListTensors200JSONResponse{Items: items, NextCursor: next}, err
}

func renderTensor(tensor store.Tensor) openapi.Tensor {
	all := openapi.Tensor{Attempt: tensor.Attempt}
	for node, shard := range tensor.Shards {
		all.Name, all.Type, all.Shape = shard.Name, shard.Type, append([]int64{}, shard.Shape...)
		all.Persistent = all.Persistent || shard.Persistent
		all.Bytes += shard.Bytes
		all.ReadBytes += shard.ReadBytes
		all.WrittenBytes += shard.WrittenBytes
		all.Shards = append(all.Shards, openapi.TensorShard{
			Node: node, Start: shard.FirstRow, Stop: shard.FirstRow + shard.Rows,
			Bytes: shard.Bytes, ReadBytes: shard.ReadBytes, WrittenBytes: shard.WrittenBytes, At: shard.At,
		})
	}
	slices.SortFunc(all.Shards, func(a, b openapi.TensorShard) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Stop, b.Stop), cmp.Compare(a.Node, b.Node))
	})
	return all
}
