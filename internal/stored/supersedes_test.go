package stored_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/stored"
)

func TestAClaimSupersedesOnlyEarlierOnesFiles(t *testing.T) {
	claim := stored.Claim{Owner: stored.Owner{Epoch: 10}}
	for name, want := range map[string]bool{"owner/000009.alive.2dba.tmp": true, "owner/000010.alive": false, "owner/notes": false, "9/000001": false} {
		assert.Equal(t, want, claim.Supersedes(name), name)
	}
}
