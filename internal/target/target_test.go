package target

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

func at(token string, urls ...string) Target { return Target{URL: urls[0], URLs: urls, Token: token} }

func TestOnlyLoopbackIsPlainUnlessAsked(t *testing.T) {
	urls, err := CleanURLs("a:1, localhost:2,[::1]:3,http://b/,", false)
	require.NoError(t, err)
	assert.Equal(t, []string{"https://a:1", "http://localhost:2", "http://[::1]:3", "http://b"}, urls)
	urls, err = CleanURLs("localhost:2", true)
	require.NoError(t, err)
	assert.Equal(t, []string{"https://localhost:2"}, urls)
	_, err = CleanURLs("a,http://b", true)
	assert.ErrorContains(t, err, "http://b has no TLS")
}

func TestResolve(t *testing.T) {
	home := t.TempDir()
	resolve := func(server, token string, forceLocal bool) Target {
		t.Setenv("RANKYARD_SERVER", server)
		t.Setenv("RANKYARD_TOKEN", token)
		chosen, err := Resolve(home, forceLocal)
		require.NoError(t, err)
		return chosen
	}
	assert.Equal(t, Target{URLs: []string{""}, Local: true, Down: true}, resolve("", "", false))

	testkit.WriteFiles(t, home, map[string]string{"local/cluster.json": `{"version": 1, "up": true, "url": "http://127.0.0.1:1", "token": "mine"}`})
	local := at("mine", "http://127.0.0.1:1")
	local.Local = true
	assert.Equal(t, local, resolve("", "", false))

	require.NoError(t, Remember(home, at("saved", "https://team")))
	assert.Equal(t, at("saved", "https://team"), resolve("", "", false))
	assert.Equal(t, at("given", "https://team"), resolve("", "given\n", false))
	assert.Equal(t, at("given", "https://other:7420"), resolve("other:7420/", "given", false))
	assert.Equal(t, local, resolve("127.0.0.1:1", "", false))
	assert.Equal(t, local, resolve("other", "given", true))

	t.Setenv("RANKYARD_SERVER", "http://other")
	t.Setenv("RANKYARD_FINGERPRINT", strings.Repeat("ab", 32))
	_, err := Resolve(home, false)
	assert.ErrorContains(t, err, "has no TLS")

	t.Setenv("RANKYARD_SERVER", "other")
	t.Setenv("RANKYARD_TOKEN", "")
	_, err = Resolve(home, false)
	assert.ErrorContains(t, err, "there is no token for https://other", "a saved token must not go to another server")

	t.Setenv("RANKYARD_FINGERPRINT", "")
	require.NoError(t, Forget(home))
	assert.Equal(t, local, resolve("", "", false))
}
