package stored

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/wake"
)

// OwnerDir holds the claims on a folder.
const OwnerDir = "owner"

const (
	released = "released\n"
	// An owner is dead after so many beats' silence. No two machines' clocks are compared.
	missedBeats = 5
)

// Owner is the record of a claim.
type Owner struct {
	Version int    `json:"version"`
	Epoch   int64  `json:"epoch"`
	Token   string `json:"token"`
	Job     string `json:"job"`
	Attempt int    `json:"attempt"`
	Role    string `json:"role"`
	Runners []Peer `json:"runners"` // whose memory a later attempt may resume from
}

// Peer is a job's runner on a node.
type Peer struct {
	Node    string `json:"node"`
	Address string `json:"address"`
}

// ErrReplaced is wrapped by the error of an owner that another has followed.
var ErrReplaced = errors.New("may no longer save there")

// Claim is the right to write to a folder. An attempt that is cut off cannot know that it was
// replaced, so the folder decides: it belongs to whoever created the highest owner/EPOCH.
// Beside that record, owner/EPOCH.alive changes for as long as its owner lives.
type Claim struct {
	Owner
	Beat time.Duration
	// Former are the same job's earlier claims that this one follows.
	Former []Owner
}

// Terms say what Acquire may do.
type Terms struct {
	After    int64 // an epoch to exceed, in case the folder has checkpoints from elsewhere
	Continue bool  // only follow a claim of the same job's
	Notify   func(string)
}

func recordName(epoch int64) string { return fmt.Sprintf("%s/%06d", OwnerDir, epoch) }
func beatName(epoch int64) string   { return recordName(epoch) + ".alive" }
func savedName(epoch int64) string  { return recordName(epoch) + ".saved" }

// Supersedes reports whether a file, finished or not, is part of an earlier claim.
func (c *Claim) Supersedes(name string) bool {
	var epoch int64
	_, err := fmt.Sscanf(name, OwnerDir+"/%d", &epoch)
	return err == nil && epoch < c.Epoch
}

// Acquire claims all the places, unless another live job has one. It sets Epoch, Token and Former.
func (c *Claim) Acquire(ctx context.Context, places []Place, terms Terms) error {
	var lost int64 // the epoch that another was quicker to create
	for c.Version = Version; ; {
		c.Epoch, c.Token, c.Former = terms.After+1, NewToken(), nil
		for _, place := range places {
			last, err := latestOwner(ctx, place)
			if err == nil && last.Epoch > 0 {
				err = c.mayFollow(ctx, place, last, terms)
			}
			if err != nil {
				return err
			}
			if c.Epoch = max(c.Epoch, last.Epoch+1); last.Job == c.Job {
				c.Former = append(c.Former, last)
			}
		}
		var err error
		for _, place := range places {
			if err = c.create(ctx, place); err != nil {
				break
			}
		}
		if err == nil {
			return c.Check(ctx, places)
		} else if !errors.Is(err, fs.ErrExist) || c.Epoch == lost { // then what is in the way is no record
			return err
		}
		lost = c.Epoch
	}
}

func (c *Claim) mayFollow(ctx context.Context, place Place, last Owner, terms Terms) error {
	switch {
	case last.Job == c.Job && last.Attempt > c.Attempt, last.Job != c.Job && terms.Continue:
		return c.replacedBy(place, last)
	case last.Job == c.Job && last.Role != c.Role:
		return fmt.Errorf("the role %s saves to %s; each role needs a folder of its own", last.Role, place.Describe(""))
	case last.Job == c.Job:
		return nil
	}
	var seen []byte
	// One change could be the last beat of a job that is leaving.
	for looks, changes := 0, -1; looks < 8*missedBeats; looks++ {
		beat, err := place.Store.Get(ctx, beatName(last.Epoch))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if string(beat) == released {
			return nil
		}
		if changes < 0 || !bytes.Equal(beat, seen) {
			seen, looks, changes = beat, 0, changes+1
		}
		if changes == 2 {
			return fmt.Errorf("the job %s is running, and saves to %s; stop it first, or use another folder", last.Job, place.Describe(""))
		}
		if looks == 12 && terms.Notify != nil {
			terms.Notify(fmt.Sprintf("the job %s never let go of %s; making sure that it is dead", last.Job, place.Describe("")))
		}
		if !wake.Sleep(ctx, c.Beat/8) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (c *Claim) create(ctx context.Context, place Place) error {
	record, _ := json.Marshal(c.Owner) // plain data
	err := place.Store.Create(ctx, recordName(c.Epoch), record)
	if errors.Is(err, fs.ErrExist) {
		if there, _ := place.Store.Get(ctx, recordName(c.Epoch)); bytes.Equal(there, record) {
			return nil // two places are one folder
		}
	}
	return err
}

// latestOwner returns epoch 0 if there has been none, and only the epoch of a record that is damaged.
func latestOwner(ctx context.Context, place Place) (last Owner, err error) {
	files, err := place.Store.List(ctx, OwnerDir, 1)
	var epoch int64
	for _, file := range files {
		if number, _ := strconv.ParseInt(path.Base(file.Name), 10, 64); file.Name == recordName(number) {
			epoch = max(epoch, number)
		}
	}
	if epoch == 0 {
		return last, err
	}
	record, err := place.Store.Get(ctx, recordName(epoch))
	if json.Unmarshal(record, &last) != nil {
		last = Owner{Job: "(unreadable)"}
	}
	last.Epoch = epoch
	return last, err
}

func (c *Claim) replacedBy(place Place, last Owner) error {
	return fmt.Errorf("attempt %d of the job %s has taken over %s, so attempt %d of %s %w",
		last.Attempt, last.Job, place.Describe(""), c.Attempt, c.Job, ErrReplaced)
}

// Check makes sure that the claim still holds in all the places, and extends it to those that lack it.
// It compares the token, so that on an S3 server that ignores conditions, only the last to write an epoch keeps it.
func (c *Claim) Check(ctx context.Context, places []Place) error {
	for _, place := range places {
		switch last, err := latestOwner(ctx, place); {
		case err != nil:
			return err
		case last.Epoch < c.Epoch:
			if err := c.create(ctx, place); err != nil {
				return err
			}
		case last.Token != c.Token:
			return c.replacedBy(place, last)
		}
	}
	return nil
}

// Hold shows that the owner lives, until ctx ends.
func (c *Claim) Hold(ctx context.Context, place Place) {
	for beat, alive := 0, true; alive; beat, alive = beat+1, wake.Sleep(ctx, c.Beat) {
		_ = place.Store.Put(ctx, beatName(c.Epoch), storage.Bytes(fmt.Appendln(nil, beat))) // saves will tell of trouble
	}
}

// Release lets another job claim the place at once. Hold must have returned.
func (c *Claim) Release(ctx context.Context, place Place) error {
	return place.Store.Put(ctx, beatName(c.Epoch), storage.Bytes(released))
}

// MarkSaved notes that a checkpoint has been committed under this claim.
func (c *Claim) MarkSaved(ctx context.Context, place Place) error {
	return place.Store.Put(ctx, savedName(c.Epoch), storage.Bytes(nil))
}

// NeverFinished reports whether files with no manifest, in a folder with no checkpoint, are
// what a crash in the first save leaves. Otherwise manifests have been lost.
func (f Found) NeverFinished(ctx context.Context) (bool, error) {
	files, err := f.Copies[0].Place.Store.List(ctx, OwnerDir, 1)
	has := func(name string) bool {
		return slices.ContainsFunc(files, func(file storage.File) bool { return file.Name == name })
	}
	return has(recordName(f.ID.Epoch)) && !has(savedName(f.ID.Epoch)), err
}
