package storage

import "fmt"

// The first two are S3's limits (docs.aws.amazon.com/AmazonS3/latest/userguide/qfacts.html), whose
// product is its largest object, 48.8 TiB. All parts but the last must also have 5 MiB.
const (
	maxParts      = 10_000
	maxPartSize   = 5 << 30
	usualPartSize = 16 << 20
	partsAtOnce   = 8
)

var pageSize = 1000 // of listings; S3 gives no more

type part struct{ offset, length int64 }

// planParts cuts a file into equal parts and a remainder. A small file is one part.
func planParts(size int64) ([]part, error) {
	if size < 0 || size > maxParts*maxPartSize {
		return nil, fmt.Errorf("S3 holds files of up to 48.8 TiB, and this one has %d bytes", size)
	}
	const mib = 1 << 20
	length := max(usualPartSize, (size+maxParts*mib-1)/(maxParts*mib)*mib)
	var parts []part
	for offset := int64(0); offset == 0 || offset < size; offset += length {
		parts = append(parts, part{offset, min(length, size-offset)})
	}
	return parts, nil
}
