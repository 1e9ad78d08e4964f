package stored

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ID names a save, and begins the name of each of its files. So nothing is ever overwritten.
type ID struct {
	Epoch    int64  // of the claim on the folder under which it was made; 0 for an import
	Sequence int64  // within the epoch
	Token    string // the claim's, which tells apart two that could not see each other
}

const idPattern = `(\d{6})-(\d{9})-([a-z0-9]{8})`

var idText = regexp.MustCompile(`^` + idPattern + `$`)

// NewToken returns a token for a claim.
func NewToken() string { return strings.ToLower(rand.Text()[:8]) }

// ParseID reads what String writes.
func ParseID(text string) (ID, error) {
	match := idText.FindStringSubmatch(text)
	if match == nil {
		return ID{}, fmt.Errorf("%.60q is not a checkpoint's id", text)
	}
	epoch, _ := strconv.ParseInt(match[1], 10, 64) // they are digits
	sequence, _ := strconv.ParseInt(match[2], 10, 64)
	return ID{epoch, sequence, match[3]}, nil
}

// String returns text that sorts as Compare does.
func (id ID) String() string { return fmt.Sprintf("%06d-%09d-%s", id.Epoch, id.Sequence, id.Token) }

// Compare puts the older first.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.Sequence, other.Sequence), cmp.Compare(id.Token, other.Token))
}

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// ManifestName returns the name of its manifest, within its folder.
func (id ID) ManifestName() string { return id.String() + "." + manifestSuffix }
