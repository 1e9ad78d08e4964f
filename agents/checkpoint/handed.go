//go:build linux

package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
)

// handed returns a transient save of a role's, once that is whole.
func (a *Attempt) handed(ctx context.Context, role string, at storage.Location, step int64) (*candidate, error) {
	members := a.Roster.Members(role)
	if len(members) == 0 {
		return nil, fmt.Errorf("the job has no role %q", role)
	}
	first := a.Roster.Nodes[a.Roster.Ranks[members[0]].Node]
	return callHanded.call(ctx, a.vault.openFolder(folderKey(role, false, at)), stored.Peer{Node: first.Name, Address: first.Vault}, step)
}

func (l *lead) handed(ctx context.Context, step int64) (c *candidate, err error) {
	waitErr := l.Await(ctx, func() bool {
		for _, p := range slices.Backward(l.held) {
			if p.Step == step && p.Attempt == l.desk.attempt.Number {
				c, err = &candidate{Name: "the trainers' encoder", Manifest: p.manifest, Holders: p.holders, Folder: l.folder.key}, p.failure
				return p.done
			}
		}
		err = errors.New("a later one has replaced it")
		return true
	})
	if waitErr != nil {
		return nil, waitErr
	} else if err != nil {
		return nil, fmt.Errorf("the trainers could not hand their encoder over: %w", err)
	}
	return c, nil
}

// Fingerprint waits for a transient save of a role's, and returns a checksum of its content.
func (a *Attempt) Fingerprint(ctx context.Context, role string, at storage.Location, step int64) (string, error) {
	c, err := a.handed(ctx, role, at, step)
	if err != nil {
		return "", forRank(err)
	}
	digest := xxhash.New() // which takes all
	for _, name := range slices.Sorted(maps.Keys(c.Manifest.Entries)) {
		_, _ = digest.Write(c.Manifest.Entries[name].Values[0].JSON)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Manifest.Tensors)) {
		for _, piece := range c.Manifest.Tensors[name].Pieces {
			_ = binary.Write(digest, binary.LittleEndian, []uint32(piece.Checksums))
		}
	}
	return fmt.Sprintf("%016x", digest.Sum64()), nil
}
