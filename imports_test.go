package rankyard

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/rankyard/rankyard/"
	for packages, forbidden := range map[string][]string{
		"./agents/...":       {"store", "api", "worker"},
		"./store/...":        {"api", "worker"},
		"./worker/schedule":  {"store", "api", "agents"},
		"./worker/lifecycle": {"store", "api", "agents"},
		"./api/client":       {"store", "worker", "agents", "web"},
		"./sdk/rank":         {"store", "api", "worker", "agents", "internal"},
	} {
		output, err := exec.Command("go", "list", "-deps", packages).Output()
		require.NoError(t, err)
		require.Contains(t, string(output), module)
		for dependency := range strings.FieldsSeq(string(output)) {
			if path, ours := strings.CutPrefix(dependency, module); ours {
				top, _, _ := strings.Cut(path, "/")
				assert.NotContains(t, forbidden, top, "%s depends on %s", packages, path)
			}
		}
	}
}
