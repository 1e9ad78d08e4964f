package storage

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"
)

const spellings = "a path, local:PATH, nodes:PATH, s3://BUCKET/KEY or boto3:s3://BUCKET.IP/KEY"

var (
	// A colon alone does not make a scheme, so that "run:1" is a folder. The bare words are InternLM's.
	schemeLike = regexp.MustCompile(`^(?i:(?:[a-z][a-z0-9+.-]*:)+/|(?:s3|boto3|volc|vc|oss2|ali):)`)
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
)

// Parse reads a path, local:PATH, nodes:PATH, s3://BUCKET/KEY or boto3:s3://BUCKET.IP[:PORT]/KEY.
func Parse(text string) (Location, error) {
	location, err := parse(text)
	if err != nil {
		return Location{}, fmt.Errorf("storage location %q: %w", text, err)
	}
	return location, nil
}

func parse(text string) (Location, error) {
	if strings.ContainsRune(text, 0) || !utf8.ValidString(text) {
		return Location{}, errors.New("it must be UTF-8, without NUL")
	}
	if rest, ok := strings.CutPrefix(text, "local:"); ok {
		return parseLocal(rest)
	}
	if rest, ok := strings.CutPrefix(text, "nodes:"); ok {
		return below(Location{kind: onNodes}, rest)
	}
	if rest, ok := strings.CutPrefix(text, "s3://"); ok {
		bucket, key, _ := strings.Cut(rest, "/")
		return inBucket(bucket, "", key)
	}
	if rest, ok := strings.CutPrefix(text, "boto3:s3://"); ok {
		return parseBoto3(rest)
	}
	if scheme := schemeLike.FindString(text); scheme != "" {
		return Location{}, fmt.Errorf("%q is not supported in this form; use %s", strings.TrimSuffix(scheme, "/"), spellings)
	}
	return parseLocal(text)
}

func parseLocal(text string) (Location, error) {
	if text == "" {
		return Location{}, errors.New("it is empty; use " + spellings)
	}
	return Location{kind: onDisk, path: path.Clean(text)}, nil
}

// parseBoto3 reads as InternLM does: the bucket ends at the first dot, and the rest is an IPv4
// address that serves HTTP on port 80. InternLM has no way to name another port.
func parseBoto3(text string) (Location, error) {
	authority, key, _ := strings.Cut(text, "/")
	bucket, host, hasHost := strings.Cut(authority, ".")
	if !hasHost {
		return inBucket(bucket, "", key)
	}
	if !strings.Contains(host, ":") {
		host += ":80"
	}
	address, err := netip.ParseAddrPort(host)
	if err != nil || !address.Addr().Is4() || address.Port() == 0 {
		return Location{}, errors.New("the bucket's dot must be followed by IP or IP:PORT; for a server with a name, use s3://BUCKET/KEY and set AWS_ENDPOINT_URL")
	}
	return inBucket(bucket, strings.TrimSuffix(address.String(), ":80"), key)
}

func inBucket(bucket, host, key string) (Location, error) {
	if bucket == "" {
		return Location{}, errors.New("it names no bucket; use s3://BUCKET/KEY")
	}
	if !bucketName.MatchString(bucket) {
		return Location{}, errors.New("a bucket's name has only letters, digits, dots, hyphens and underscores")
	}
	return below(Location{kind: inS3, bucket: bucket, host: host}, key)
}

func below(top Location, name string) (Location, error) {
	if climbsOut(path.Clean("./" + name)) {
		return Location{}, fmt.Errorf("it leads out of %s", top)
	}
	return top.Join(name), nil
}
