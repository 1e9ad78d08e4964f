//go:build linux

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/testkit"
)

func isPutOf(suffix string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, suffix) }
}

// The proxy has one fault at a time, so these take turns.
func TestCheckpointsOnAFaultyS3(t *testing.T) {
	u, s3 := newDrillUser(t).withS3()
	u.up("--agents", "2")
	for name, test := range map[string]func(user, *storagetest.S3, drillFolder){
		"schedule": scheduleOnS3, "outage": s3Recovers, "refusal": s3StaysDown, "stall": s3Stalls, "lost-answer": leadNeverHearsOfItsCommit,
	} {
		u.sideBySide(map[string]func(user){name: func(u user) {
			defer s3.Heal()
			test(u, s3, u.folderAt("s3://"+s3.Bucket+"/"+name))
		}})
	}
}

func scheduleOnS3(u user, s3 *storagetest.S3, folder drillFolder) {
	s3.IgnoreConditions()
	d := u.drill("--nnodes 2", folder.in(`
for path in FOLDER, "boto3:s3://`+s3.Bucket+"."+s3.Address+`/by-address":
    c = manager(path, every=4, snapshot_every=2)
    c.ping()
    assert c.latest() is None and c.resume() == 0
    assert advance(c, *range(1, 8)) == [2, 4, 6]
    c.wait()
    c = manager(path, every=4, snapshot_every=2)
    assert (c.latest().path, c.latest().step) == (path + "/snapshot/0", 6)
    assert [whole(c.resume()), whole(c.load(path + "/4"))] == [6, 4]
    assert c.load(path + "/snapshot/1", only=["common"]) == 2 and (state["common"][0], state["step"]) == (2, 4)
    state.update(state_at(-1))
    tell("first")
    pause("second")
`))
	d.bothTold("first")
	s3.Heal()
	d.proceed("second")
	assert.Equal(u.t, 1, strings.Count(d.succeeds().log(), "ignores conditional writes"))
	assert.Equal(u.t, []string{"snapshot/0", "4", "snapshot/1"}, folder.saves())
}

func s3Recovers(u user, s3 *storagetest.S3, folder drillFolder) {
	d := u.drill("--nnodes 2", folder.in(`
c = manager(FOLDER, every=1, keep=1)
for step in 1, 2:
    tell(f"before{step}")
    pause(f"go{step}")
    advance(c, step)
    c.wait()
assert whole(manager(FOLDER, read_only=True).resume()) == 2
`))
	d.bothTold("before1")
	s3.Fail(isPutOf(".safetensors"))
	d.proceed("go1")
	testkit.Await(u.t, "the save to be retried", func() bool { return strings.Contains(d.log(), "saving step 1 will be tried again") })
	s3.Heal()

	d.bothTold("before2")
	s3.Stall(isPutOf(".manifest.json"))
	d.proceed("go2")
	testkit.Await(u.t, "the manifest", func() bool { return s3.Matched() > 0 })
	s3.Stop()
	s3.Heal()
	s3.Restart()
	assert.Nil(u.t, d.ends(client.JobStateSucceeded).CheckpointError)
	assert.Equal(u.t, []string{"2"}, folder.saves())
}

func s3StaysDown(u user, s3 *storagetest.S3, folder drillFolder) {
	s3.Answer(func(r *http.Request) bool {
		return isPutOf(".manifest.json")(r) && strings.Contains(r.URL.Path, "/2/") || isPutOf(".safetensors")(r) && strings.Contains(r.URL.Path, "/6/")
	}, http.StatusInsufficientStorage, "StorageFull")
	d := u.drill("--nnodes 2", folder.in(`
c = manager(FOLDER, every=2, retry_for=0.2)
c.save(1)
advance(c, 2)
pause("failed")
tell("raised", raised(c.step, 3))
assert c.latest().step == 1
advance(c, 4)
c.wait()
advance(c, 6)
`))
	j := u.awaitJob(d.id, "the failure to show", func(j client.Job) bool { return j.CheckpointError != nil })
	assert.Contains(u.t, *j.CheckpointError, "StorageFull")
	d.proceed("failed")
	assert.Regexp(u.t, "saving step 2 failed: .*StorageFull", d.bothTold("raised"))
	assert.Contains(u.t, d.ends(client.JobStateFailed).Reason, "saving step 6 failed", "though every rank exited with 0")
	assert.Equal(u.t, []string{"6 failed", "4 durable", "2 failed", "1 durable"}, d.registry())
	assert.Equal(u.t, []string{"4", "1"}, folder.saves(), "nothing is left of those that failed")
}

func s3Stalls(u user, s3 *storagetest.S3, folder drillFolder) {
	s3.Stall(isPutOf(".safetensors"))
	d := u.drill("--nnodes 2", folder.in(`
c = manager(FOLDER, every=2, memory_every=1)
assert advance(c, 2, 4, 5) == [2, 4]
state.update(state_at(6))
tell("third", raised(c.step, 6, timeout=0.3))
assert c.step(6)
c.wait()
assert advance(c, 7) == [7]
assert whole(manager(FOLDER, read_only=True).resume()) == 6
`))
	assert.Regexp(u.t, "^Timeout: .*the save of step 2 is ", d.told("third", 0))
	d.told("third", 1)
	s3.Heal()
	d.succeeds()
	assert.Equal(u.t, []string{"6", "4", "2"}, folder.saves())
}

func leadNeverHearsOfItsCommit(u user, s3 *storagetest.S3, folder drillFolder) {
	s3.LoseAnswers(isPutOf(".manifest.json"))
	d := u.drill("--nnodes 2", folder.in(`advance(manager(FOLDER, snapshot_every=1), 1); pause("never")`))
	testkit.Await(u.t, "the manifest", func() bool { return strings.Join(folder.saves(), " ") == "snapshot/1" })
	_, lead := d.pids(0)
	kill(u.t, lead)
	s3.Heal()
	d.ends(client.JobStateFailed)
	assert.Equal(u.t, []string{"1 durable"}, d.registry())
	assert.Equal(u.t, []string{"snapshot/1"}, folder.saves())
}

func TestAFullDiskFailsTheSaveAndKeepsTheLastCheckpoint(t *testing.T) {
	u := newDrillUser(t)
	require.NoError(t, os.Mkdir(filepath.Join(u.folder, "disk"), 0o755))
	const mount = `mount -t tmpfs -o size=1m tmpfs disk && exec "$@"`
	if r := u.running("unshare").start("--mount", "sh", "-c", mount, "sh", "true").wait(); r.code != 0 {
		t.Skip("making a mount namespace needs root: ", r.stderr)
	}
	u.running("unshare", "--mount", "sh", "-c", mount, "sh", raceBuild).up()
	u.drill("", `
disk = Path("disk")
(disk / "notes.txt").write_text("mine")
c = manager(disk, every=1, keep=1, retry_for=0.2)
advance(c, 1)
c.wait()
free = os.statvfs(disk)
(disk / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - 60_000))
advance(c, 2)
assert "no space left on device" in raised(c.wait)
assert whole(manager(disk, read_only=True).resume()) == 1
assert sorted(os.listdir(disk)) == ["1", "filler", "notes.txt", "owner"], os.listdir(disk)
(disk / "filler").unlink()
advance(c, 3)
c.wait()
assert sorted(os.listdir(disk)) == ["3", "notes.txt", "owner"] and (disk / "notes.txt").read_text() == "mine"
`).succeeds()
}

func damagedCheckpointsArePassedOver(u user) {
	folder := u.localFolder()
	u.drill("--nnodes 2", folder.in(`advance(manager(FOLDER, every=1), *range(1, 7))`)).succeeds()
	fileOf := func(pattern string) string {
		paths, _ := filepath.Glob(filepath.Join(folder.path, pattern))
		require.NotEmpty(u.t, paths, pattern)
		return paths[len(paths)-1]
	}
	flip := func(pattern string, offset int) {
		content, err := os.ReadFile(fileOf(pattern))
		require.NoError(u.t, err)
		content[(offset+len(content))%len(content)] ^= 1
		require.NoError(u.t, os.WriteFile(fileOf(pattern), content, 0o644))
	}
	flip("6/*.rank-*", -100) // in what only the second rank reads
	flip("5/*.common-*", 20)
	flip("4/*.manifest.json", -200)
	require.NoError(u.t, os.Remove(fileOf("3/*.rank-*")))
	require.NoError(u.t, os.Truncate(fileOf("2/*.common-*"), 1000))
	d := u.drill("--nnodes 2", folder.in(`
c = manager(FOLDER, every=1)
tell("resumed", whole(c.resume()))
assert raised(c.load, FOLDER + "/6").startswith("Corrupt")
pause("all damaged")
tell("raised", raised(c.resume))
`))
	assert.Equal(u.t, "1", d.bothTold("resumed"))
	flip("1/*.common-*", -1)
	d.proceed("all damaged")
	assert.Regexp(u.t, "^Corrupt: every checkpoint in .* is damaged", d.bothTold("raised"))
	log := d.succeeds().log()
	for _, step := range []string{"6", "5", "4", "3", "2"} {
		assert.Contains(u.t, log, "WARNING: passing over "+folder.path+"/"+step+", which is damaged")
	}
	assert.Len(u.t, folder.saves(), 6)
}
