// Package stored is the form that checkpoints have in storage: safetensors files, and
// a manifest that is written last. Without its manifest, a checkpoint does not exist.
//
//	FOLDER/owner/EPOCH                       who may write here; see Claim
//	FOLDER/STEP/ID.common-N.safetensors      a share of what is the same on all ranks
//	FOLDER/STEP/ID.rank-N.safetensors        the rest
//	FOLDER/STEP/ID.manifest.json
//	FOLDER/snapshot/{0,1}/…                  the same
package stored

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"
)

const (
	format = "rankyard-checkpoint"
	// Version is that of the manifest and of the files' names.
	Version = 1
)

// Manifest describes one checkpoint.
type Manifest struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	ID      ID        `json:"id"`
	Step    int64     `json:"step"`
	Ranks   int       `json:"ranks"`
	Job     string    `json:"job,omitempty"`
	Created time.Time `json:"created"`

	Files   []File             `json:"files"`
	Entries map[string]Entry   `json:"entries"`
	Tensors map[string]*Tensor `json:"tensors"`
}

// File is one safetensors file, beside the manifest.
type File struct {
	Name        string    `json:"name"`
	Bytes       int64     `json:"bytes"`
	HeaderBytes int64     `json:"header_bytes"`
	Header      Checksums `json:"header_crc32"`
}

// Entry is one of the state's entries, apart from the bytes of its tensors.
type Entry struct {
	Adapts bool    `json:"adapts,omitempty"` // a rank of another world may take some rank's
	Values []Value `json:"values"`
}

// Value is an entry as some ranks had it. The SDKs define its JSON, which names its tensors.
type Value struct {
	Ranks Holders         `json:"ranks,omitempty"`
	JSON  json.RawMessage `json:"json"`
}

// Holders are ranks in rising order. None means all.
type Holders []int

// Has reports whether the rank is among them.
func (h Holders) Has(rank int) bool {
	_, found := slices.BinarySearch(h, rank)
	return found || len(h) == 0
}

// Tensor is all that the ranks had under one name.
type Tensor struct {
	Form   Form     `json:"form"`
	Adapts bool     `json:"adapts,omitempty"` // as in Entry
	Pieces []*Piece `json:"pieces"`
}

// Form says how a tensor's pieces relate.
type Form string

// The forms of a tensor.
const (
	Common  Form = "common"   // one piece, which every rank had
	Sharded Form = "sharded"  // parts of one whole
	PerRank Form = "per_rank" // each is its holders' own
)

// Array is the type and extent of a rank's tensor.
type Array struct {
	Type      string  `json:"type"` // NumPy's or PyTorch's name for it
	ItemBytes int64   `json:"item_bytes"`
	Shape     []int64 `json:"shape"`
	// A shard has the shape of the whole, and its own start in that.
	Whole  []int64 `json:"whole,omitempty"`
	Offset []int64 `json:"offset,omitempty"`
}

// Piece is an array that is stored once, in C order, for all who had it.
type Piece struct {
	Array
	Ranks     Holders   `json:"ranks,omitempty"`
	File      int       `json:"file"`
	At        int64     `json:"at"`
	Checksums Checksums `json:"crc32"`
}

// Bytes returns the size of all its files, apart from the manifest.
func (m *Manifest) Bytes() (total int64) {
	for _, file := range m.Files {
		total += file.Bytes
	}
	return total
}

// The first member is the checksum of all that follows it, so every byte is covered.
const (
	sealFormat = `{"crc32":"%08x",`
	sealBytes  = len(`{"crc32":"00000000",`)
)

// Encode returns the manifest's file.
func (m *Manifest) Encode() ([]byte, error) {
	object, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return seal(append(object[1:], '\n')), nil
}

func seal(rest []byte) []byte { return append(fmt.Appendf(nil, sealFormat, checksum(rest)), rest...) }

// Decode reads a manifest's file. What it returns is consistent, whatever the input.
func Decode(data []byte) (*Manifest, error) {
	if len(data) < sealBytes || !bytes.Equal(data, seal(data[sealBytes:])) {
		return nil, damagef("it does not match its checksum")
	}
	var head struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	if json.Unmarshal(data, &head) != nil || head.Format != format {
		return nil, damagef("it is not a checkpoint's manifest")
	}
	if head.Version != Version {
		return nil, fmt.Errorf("it has format version %d, and this release of Rankyard reads version %d", head.Version, Version)
	}
	m := &Manifest{}
	err := json.Unmarshal(data, m)
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, damagef("it makes no sense: %v", err)
	}
	return m, nil
}

var mention = regexp.MustCompile(`(` + idPattern + `)\.manifest\.json`)

// Mentions returns the ids of the saves whose manifests its entries name.
func (m *Manifest) Mentions() (ids []string) {
	for _, entry := range m.Entries {
		for _, value := range entry.Values {
			for _, match := range mention.FindAllSubmatch(value.JSON, -1) {
				ids = append(ids, string(match[1]))
			}
		}
	}
	return ids
}
