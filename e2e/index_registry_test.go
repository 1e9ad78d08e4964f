//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

// In version N the passage i has the vector (i, N). The trainer switches to the next on each signal.
const steppedIndex = `
import os, time, numpy as np, rankyard as ry
index = ry.Index("passages", dim=2, encoder=np.zeros(1, np.float32), max_stale_steps=10, min_steps_between=100, path="versions")
if ry.role() == "index":
    for build in index.builds():
        ids = np.arange(ry.rank(), 50, ry.world_size())
        build.add(ids, np.stack([ids, np.full(len(ids), build.number)], axis=1).astype(np.float32))
        build.publish()
else:
    for number in range(1, 6):
        index.refresh(20 * number)
        assert index.version == number
        while not os.path.exists(f"past-{number}"):
            time.sleep(0.02)
`

func TestIndexVersionsFromOutside(t *testing.T) {
	u := newUser(t, map[string]string{"ranks.py": steppedIndex, "job.yaml": `
name: retriever
roles:
  train: {command: [python, ranks.py]}
  index: {nodes: 2, command: [python, ranks.py]}
`, "queries.py": `
import numpy as np
np.save("queries.npy", np.array([[-1, 0], [0, 0.5]]))
np.save("nan.npy", np.array([0, np.nan], "float16"))
`, "check.py": `
import numpy as np, safetensors.numpy
for number in 1, 5:
    file = safetensors.numpy.load_file(f"{number}.safetensors")
    assert sorted(file) == ["ids", "vectors"] and sorted(file["ids"]) == list(range(50))
    np.testing.assert_array_equal(file["vectors"], np.array([[i, number] for i in file["ids"]], "float32"), strict=True)
`})
	u.up("--agents", "2", "--slots", "2")
	u.ok("run", "--detach", "-f", "job.yaml")
	indexes := func(verb string, args ...string) []string {
		return append([]string{"indexes", verb, "retriever"}, args...)
	}
	awaitVersions := func(want ...string) {
		t.Helper()
		testkit.Await(t, strings.Join(want, ", "), func() bool {
			var got []string
			for _, v := range fromJSON[[]client.IndexVersion](u, indexes("list", "--all")...) {
				got = append(got, fmt.Sprint(v.Number, " ", v.State))
			}
			return !slices.ContainsFunc(want, func(version string) bool { return !slices.Contains(got, version) })
		})
	}
	u.running("python").ok("queries.py")
	awaitVersions("1 serving")
	assert.Contains(t, u.fails(indexes("delete", "passages@1")...), "in use by job")
	u.ok(indexes("pin", "passages@latest")...)
	assert.Regexp(t, `passages +0\.1 +serving, pinned +20 +\w+ +50 .* 20 .*versions/1`, u.ok(indexes("list")...))

	search := func(args ...string) []string { return indexes("search", append([]string{"passages"}, args...)...) }
	assert.Regexp(t, `^QUERY +ID +SCORE\n0 +49 +49.5\n0 +48 +48.5\n$`, u.ok(search("--vector", "1,0.5", "-k", "2")...))
	hits := fromJSON[client.IndexHits](u, search("--queries", "queries.npy", "-k", "60")...)
	assert.Equal(t, []any{int64(1), 50, []int64{0, 1, 2}}, []any{hits.Number, len(hits.IDs[0]), hits.IDs[1][:3]})
	assert.Contains(t, u.fails(search("--vector", "1,2,3")...), "has 3 numbers")
	assert.Contains(t, u.fails(search("--queries", "nan.npy")...), "NaN")
	assert.Contains(t, u.fails(indexes("search", "nothing", "--vector", "1,2")...), "no index nothing")

	for number := 1; number < 5; number++ {
		u.signal(fmt.Sprint("past-", number))
	}
	awaitVersions("5 serving", "2 deleted", "1 stored")
	assert.NoDirExists(t, filepath.Join(u.folder, "versions/2"))
	assert.NotContains(t, u.ok(indexes("list")...), "deleted")
	assert.Regexp(t, `Index passages +version 0\.5 of step 100, serving; trainers waited \d times`, u.ok("show", "retriever"))
	u.signal("past-5")
	u.ok("wait", "retriever")
	assert.Empty(t, fromJSON[[]client.Checkpoint](u, "checkpoints", "list", "retriever"))
	assert.Contains(t, u.fails(search("--vector", "1,2")...), "is not running")

	u.ok(indexes("export", "passages@0.1", "1.safetensors")...)
	serverless := u.with("RANKYARD_HOME=" + t.TempDir())
	serverless.ok("indexes", "export", "versions", "5.safetensors")
	serverless.ok("checkpoints", "verify", "versions")
	u.running("python").ok("check.py")

	assert.Contains(t, u.fails(indexes("delete", "passages@1")...), "pinned")
	u.ok(indexes("unpin", "passages@1")...)
	u.ok(indexes("delete", "passages@1")...)
	assert.NoDirExists(t, filepath.Join(u.folder, "versions/1"))
	assert.Contains(t, u.fails(indexes("export", "passages@1", "gone.safetensors")...), "it is deleted")
}
