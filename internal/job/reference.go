package job

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// CheckpointReference is JOB@STEP or JOB@latest.
type CheckpointReference struct {
	Job  string // an id or a name
	Step *int64 // nil for the latest
}

var pathPrefixes = []string{"/", "./", "../", "~/", "local:", "nodes:", "s3:", "boto3:"}

// ParseCheckpointReference reports false for any other text, and for one that starts as only a path does.
func ParseCheckpointReference(text string) (CheckpointReference, bool) {
	at := strings.LastIndex(text, "@")
	if at < 1 || slices.ContainsFunc(pathPrefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) {
		return CheckpointReference{}, false
	}
	name, suffix := text[:at], text[at+1:]
	if step, err := strconv.ParseInt(suffix, 10, 64); err == nil {
		return CheckpointReference{name, &step}, true
	}
	return CheckpointReference{Job: name}, suffix == "latest"
}

// RefersToCheckpoint tells JOB@STEP from a path that has an @. A file of that name in the working folder wins.
func RefersToCheckpoint(text, workdir string) bool {
	if _, is := ParseCheckpointReference(text); !is {
		return false
	}
	_, err := os.Lstat(filepath.Join(workdir, text))
	return err != nil
}

// NotAFolder is the error for a reference that is given where a folder belongs.
func NotAFolder(reference string) error {
	return fmt.Errorf("%[1]s means a checkpoint that a job has saved, which can only be loaded; for a folder of that name, write ./%[1]s", reference)
}
