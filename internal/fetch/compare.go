package fetch

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

// Files are hashed in parts, so that no request takes long, and the first difference ends the work.
const digestBytes = 256 << 20

// Conflict is the error for paths that are not the same on all nodes that have them.
type Conflict struct{ Paths, Nodes []string }

func (c *Conflict) Error() string {
	verb := "differs"
	if len(c.Paths) > 1 {
		verb = "differ"
	}
	return fmt.Sprintf("%s %s between %s", words.List(c.Paths), verb, words.List(c.Nodes))
}

func (s Source) checkAgreement(ctx context.Context, items []item) error {
	agreed := make([]bool, len(items))
	comparisons, ctx := errgroup.WithContext(ctx)
	comparisons.SetLimit(requestsAtOnce)
	for i, it := range items {
		comparisons.Go(func() (err error) {
			agreed[i], err = s.agree(ctx, it.copies)
			return err
		})
	}
	if err := comparisons.Wait(); err != nil || !slices.Contains(agreed, false) {
		return err
	}
	conflict := &Conflict{}
	for i, it := range items {
		if agreed[i] {
			continue
		}
		conflict.Paths = append(conflict.Paths, it.copies[0].Path)
		for _, file := range it.copies {
			conflict.Nodes = append(conflict.Nodes, file.node)
		}
	}
	slices.Sort(conflict.Nodes)
	conflict.Nodes = slices.Compact(conflict.Nodes)
	return conflict
}

func (s Source) agree(ctx context.Context, copies []located) (bool, error) {
	first := copies[0]
	if slices.ContainsFunc(copies, func(c located) bool {
		return c.Type != first.Type || c.Bytes != first.Bytes || c.Target != first.Target
	}) {
		return false, nil
	}
	if len(copies) == 1 || first.Error != "" || !slices.ContainsFunc(copies, func(c located) bool { return !c.Shipped }) {
		return true, nil
	}
	for offset := int64(0); offset < first.Bytes; offset += digestBytes {
		digests, err := s.digests(ctx, copies, offset, min(digestBytes, first.Bytes-offset))
		if err != nil || len(slices.Compact(digests)) > 1 {
			return false, err
		}
	}
	return true, nil
}

func (s Source) digests(ctx context.Context, copies []located, offset, length int64) ([]client.FileDigest, error) {
	digests := make([]client.FileDigest, len(copies))
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(requestsAtOnce)
	for i, file := range copies {
		requests.Go(func() (err error) {
			part := client.DigestFileParams{Path: file.Path, Offset: offset, Length: length}
			digests[i], err = client.Decode[client.FileDigest](s.API.DigestFile(ctx, s.Job, file.node, &part))
			return err
		})
	}
	return digests, requests.Wait()
}
