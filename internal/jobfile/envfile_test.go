package jobfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVariables(t *testing.T) {
	const file = "\ufeff# keys\r\nA=1\r\n\n  export B = two words  # why\nC='$x # \\n'\nD=\"a\\n\\\"b\\\"\nc\" # d\nE=\nF= # none\nG=a#b=$c\nPASSED\n \t"
	pairs, err := Variables([]byte(file))
	require.NoError(t, err)
	assert.Equal(t, []string{"A=1", "B=two words", `C=$x # \n`, "D=a\n\"b\"\nc", "E=", "F=", "G=a#b=$c", "PASSED"}, pairs)

	for file, wanted := range map[string]string{
		"A=1\nB=\"secret\nC=2": "line 2: the quote in the value of B is not closed",
		"A: secret":            "line 1: must be KEY=VALUE, with any quotes around the whole value",
		"A='se'cret":           "line 1: must be KEY=VALUE, with any quotes around the whole value",
		"\n=secret":            "line 2: must be KEY=VALUE",
	} {
		_, err := Variables([]byte(file))
		assert.EqualError(t, err, wanted)
	}
}
