package version

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBuildsOfDifferentCommitsDiffer(t *testing.T) {
	for stamped, suffix := range map[string]string{
		"":                       "",
		"(devel)":                "",
		"v" + Release:            "",
		"v" + Release + "+dirty": "+dirty",
		"v0.0.1-rc.1":            "+v0.0.1-rc.1",

		"v0.0.0-20260102030405-0123456789ab":         "+0123456789ab",
		"v0.1.1-0.20260102030405-0123456789ab+dirty": "+0123456789ab.dirty",
	} {
		assert.Equal(t, Release+suffix, describe(stamped), stamped)
	}
}
