package target

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

func TestResolve(t *testing.T) {
	home := t.TempDir()
	resolve := func(server, token string, forceLocal bool) Target {
		t.Setenv("RANKYARD_SERVER", server)
		t.Setenv("RANKYARD_TOKEN", token)
		chosen, err := Resolve(home, forceLocal)
		require.NoError(t, err)
		return chosen
	}
	assert.Equal(t, Target{Local: true, Down: true}, resolve("", "", false))

	testkit.WriteFiles(t, home, map[string]string{"local/cluster.json": `{"version": 1, "up": true, "url": "http://127.0.0.1:1", "token": "mine"}`})
	local := Target{URL: "http://127.0.0.1:1", Token: "mine", Local: true}
	assert.Equal(t, local, resolve("", "", false))

	require.NoError(t, Remember(home, "https://team", "saved"))
	assert.Equal(t, Target{URL: "https://team", Token: "saved"}, resolve("", "", false))
	assert.Equal(t, Target{URL: "https://team", Token: "given"}, resolve("", "given\n", false))
	assert.Equal(t, Target{URL: "http://other:7420", Token: "given"}, resolve("other:7420/", "given", false))
	assert.Equal(t, local, resolve("127.0.0.1:1", "", false))
	assert.Equal(t, local, resolve("other", "given", true))

	t.Setenv("RANKYARD_TOKEN", "")
	_, err := Resolve(home, false)
	assert.ErrorContains(t, err, "there is no token for http://other", "a saved token must not go to another server")

	require.NoError(t, Forget(home))
	assert.Equal(t, local, resolve("", "", false))
}
