//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestALiveTensorIsListedAndRead(t *testing.T) {
	const name = "words/of 100%"
	u := newUser(t, map[string]string{"serve.py": `
import os, sys, time, numpy as np, rankyard as ry
words = ry.DistTensor((3000, 512), "float32", sys.argv[1])
dots = ry.DistTensor((4, 2), "int64", "..")
if ry.rank() == 0:
    words[0:3000] = np.arange(3000 * 512, dtype="float32").reshape(3000, 512)
    dots[[3, 0]] = np.array([[2**62 + 1, -1], [1, 2]])
for step in range(20):
    ry.DistTensor((step + 1, 4), "float32").close()
ry.group().barrier()
with open("ready", "a") as file:
    print(file=file)
while not os.path.exists("done"):
    time.sleep(0.02)
`, "check.py": `
import numpy as np
words = np.arange(3000 * 512, dtype="float32").reshape(3000, 512)
for file, rows in {"all": words, "ids": words[[2999, 5, 5]], "tail": words[1499:], "none": words[:0]}.items():
    np.testing.assert_array_equal(np.load(file + ".npy"), rows, strict=True)
`})
	local := u.up("--agents", "2")
	run := u.start("run", "--name", "served", "--nnodes", "2", "serve.py", name)
	u.awaitFile("ready", 2)
	var tensors []client.Tensor
	testkit.Await(t, "the registry to catch up", func() bool {
		tensors = fromJSON[[]client.Tensor](u, "tensors", "list", "served")
		return len(tensors) == 2 && tensors[0].WrittenBytes == 3000*512*4
	})
	assert.Equal(t, []int64{3000, 512}, tensors[0].Shape)
	assert.Regexp(t, name+` +float32 +3000x512 +no +5.9 MiB .* local-. 0:1500, local-. 1500:3000`, u.ok("tensors", "list", "served"))

	read := func(args ...string) []string { return append([]string{"tensors", "read", "served"}, args...) }
	const dots = `{"name":"..","type":"int64","shape":[3,2],"values":[[4611686018427387905,-1],[1,2],[1,2]]}` + "\n"
	assert.Equal(t, dots, u.ok(read("..", "--rows", "3,0,0")...))
	for file, rows := range map[string]string{"all": ":", "ids": "2999,5,5", "tail": "1499:9999", "none": "7:7"} {
		u.ok(read(name, "--rows", rows, "--out", file+".npy")...)
	}
	u.running("python").ok("check.py")

	before, err := os.ReadDir(u.folder)
	require.NoError(t, err)
	assert.Contains(t, u.fails(read(name, "--rows", "1,3000", "--out", "bad.npy")...), "3000")
	assert.NoFileExists(t, filepath.Join(u.folder, "bad.npy"))
	after, _ := os.ReadDir(u.folder)
	assert.Len(t, after, len(before))
	assert.Contains(t, u.fails(read(name)...), "one request may read")
	assert.Contains(t, u.fails(read("nothing")...), `no live tensor named "nothing"`)
	assert.Contains(t, u.fails(read(name, "--rows", "1-3")...), "--rows takes")

	// The runner of a dead agent still serves its shard to the other, and answers the next agent.
	for _, pid := range local.AgentPIDs {
		kill(t, pid)
		testkit.Await(t, "rows without it", func() bool { return u.start(read("..", "--rows", "3,0,0")...).wait().stdout == dots })
		u.up()
	}

	u.signal("done")
	require.Zero(t, run.wait().code)
	assert.Empty(t, fromJSON[[]client.Tensor](u, "tensors", "list", "served"))
	assert.Contains(t, u.fails(read(name)...), "is not running")
}
