//go:build linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The two halves of one job, which make the same calls.
const goHalf = `package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/rankyard/rankyard/sdk/rank"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	ctx := context.Background()
	s, err := rank.Connect(ctx)
	check(err)
	x := make([]float32, 100_000)
	x[99_999] = 1
	check(rank.AllReduce(ctx, s.Everyone(), x, rank.Sum))
	g, err := s.Everyone().Subgroup(ctx, []int{1, 0})
	check(err)
	parts, _, err := rank.AllToAllUneven(ctx, g, []int{1, 2, 3}, []int{1, 2})
	check(err)
	g.Flag("stop").Set(7)
	for range 2 {
		_, err = g.Flag("stop").Poll(ctx)
		check(err)
	}
	s.Handle("upper", func(_ context.Context, text []byte) ([]byte, error) { return bytes.ToUpper(text), nil })
	check(s.Join(ctx, "gopher", "go", "py"))
	_, err = s.Call(ctx, "snake", "any", nil)
	fmt.Println("go:", x[99_999], parts, err)
	check(s.Shutdown(ctx))
	check(s.Close())
}
`

const pythonHalf = `import numpy, rankyard
from rankyard import rpc

x = rankyard.everyone().all_reduce(numpy.full(100_000, 2, "float32"))
g = rankyard.everyone().subgroup([1, 0])
parts = g.all_to_all(numpy.array([4, 5, 6]), [2, 1])
flag = g.flag("stop")
print("py:", x[-1], parts.tolist(), flag.poll(), flag.poll())
rpc.init_rpc("snake", roles=["go", "py"])
print("reply:", rpc.rpc_sync("gopher", "upper", [b"ab" * 300_000]) == b"AB" * 300_000)
try:
    rpc.rpc_sync("gopher", len, ["pickled"])
except rankyard.Error as error:
    print("refused:", str(error).split(";")[0])
rpc.shutdown()
`

func (u user) buildGo(program, source string) {
	build := exec.Command("go", "build", "-race", "-o", filepath.Join(u.folder, program), source)
	build.Dir = repository
	output, err := build.CombinedOutput()
	require.NoError(u.t, err, "%s", output)
}

func TestGoRanksWorkAloneAndWithPython(t *testing.T) {
	u := newUser(t, map[string]string{
		"half.go": goHalf, "half.py": pythonHalf,
		"job.yaml": "roles: {go: {command: ./half}, py: {command: python half.py}}",
	})
	u.buildGo("gorank", "./examples/gorank")
	u.buildGo("half", filepath.Join(u.folder, "half.go"))
	u.up("--agents", "2", "--slots", "1")

	printed := u.ok("run", "--nnodes", "2", "--no-python", "./gorank")
	for _, want := range []string{"rank 0 of 2: pi is about 3.14\n", "rank 1 of 2: pi is about 3.14\n", "thrower1 hit "} {
		assert.Contains(t, printed, want)
	}
	assert.Equal(t, []string{
		"go: 3 [6 2 3] snake runs Python, and has no named handlers",
		"py: 3.0 [4, 5, 1] 0 7",
		"refused: gopher runs Go, and cannot run a Python function",
		"reply: True",
	}, sortedLines(u.ok("run", "-f", "job.yaml")))
}
