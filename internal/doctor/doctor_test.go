package doctor

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

func expect(t *testing.T, f Finding, status Status, detail, remedy string) {
	t.Helper()
	assert.Equal(t, status, f.Status, f.Detail)
	assert.Contains(t, f.Detail, detail)
	assert.Contains(t, f.Remedy, remedy)
	assert.Equal(t, status == OK, f.Remedy == "", "all but ok have a remedy")
}

func TestDelayIsNeverTakenForAWrongClock(t *testing.T) {
	now := time.Now()
	server := offsetOf(now.Add(time.Hour), now, now.Add(10*time.Millisecond)) // this machine is the one that is an hour behind
	node := func(ahead, took time.Duration) Finding {
		return offsetOf(now.Add(time.Hour+ahead), now, now.Add(took)).from(server).judge("its")
	}
	expect(t, node(0, time.Second), OK, "within 2s", "")
	expect(t, node(0, time.Minute), OK, "within 1m0s", "")
	expect(t, node(time.Minute, time.Minute), OK, "within 1m1s", "")
	expect(t, node(10*time.Second, time.Second), Failed, "at least 9s ahead", "timedatectl set-ntp true")
	expect(t, node(-10*time.Second, time.Second), Failed, "at least 9s behind", "timedatectl set-ntp true")
}

func TestDatabase(t *testing.T) {
	expect(t, checkDatabase(t.Context(), storetest.EmptyURL(t)), OK, "is ready", "")
	expect(t, checkDatabase(t.Context(), "postgres:///x?host="+t.TempDir()), Failed, "no such file", "that Postgres runs")

	address := storetest.URL(t)
	admin := storetest.Connect(t, address)
	change := func(sql string) {
		_, err := admin.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
	expect(t, checkDatabase(t.Context(), address), OK, "is ready", "")
	expect(t, checkDatabase(t.Context(), address+"&default_transaction_read_only=on"), Failed, "read-only", "primary")

	change(`CREATE ROLE guest LOGIN PASSWORD 'guest'`)
	asGuest, err := url.Parse(address)
	require.NoError(t, err)
	asGuest.User = url.UserPassword("guest", "hunter2")
	refused := checkDatabase(t.Context(), asGuest.String())
	expect(t, refused, Failed, "password authentication failed", "check the URL")
	assert.NotContains(t, refused.Detail, "hunter2")
	asGuest.User = url.UserPassword("guest", "guest")
	expect(t, checkDatabase(t.Context(), asGuest.String()), Failed, "guest may not create tables", "GRANT ALL ON SCHEMA public TO guest")

	change(`UPDATE schema_migrations SET version = version + 1`)
	expect(t, checkDatabase(t.Context(), address), Failed, "this program knows only", "newer release")
}

func TestStorageOnDisk(t *testing.T) {
	folder := t.TempDir()
	assert.NotEqual(t, Failed, checkStorage(t.Context(), "it", folder).Status) // the disk may be nearly full
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)

	testkit.WriteFiles(t, folder, map[string]string{"file": ""})
	blocked := checkStorage(t.Context(), "it", filepath.Join(folder, "file/below"))
	expect(t, blocked, Failed, "it cannot be written", "create or mount")
	assert.NotContains(t, blocked.Detail, ".doctor-")
}

func TestStorageInS3(t *testing.T) {
	s3 := storagetest.StartS3(t)
	for name, value := range s3.Variables() {
		t.Setenv(name, value)
	}
	location := "s3://" + s3.Bucket + "/runs"
	expect(t, checkStorage(t.Context(), "it", location), OK, "can be written", "")
	expect(t, checkStorage(t.Context(), "it", "s3://missing/runs"), Failed, "no such bucket", "AWS_ENDPOINT_URL")
	s3.IgnoreConditions()
	expect(t, checkStorage(t.Context(), "it", location), Failed, "created again", "If-None-Match")
	s3.Heal()
	left, err := s3.Open(t, "runs").List(t.Context(), "", 1)
	require.NoError(t, err)
	assert.Empty(t, left)

	t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
	refused := checkStorage(t.Context(), "it", location)
	expect(t, refused, Failed, "refused the keys", "--env")
	assert.NotContains(t, refused.Detail, ".doctor-")
}

func TestPython(t *testing.T) {
	python, folder := testkit.Python(t, "torch"), t.TempDir()
	found, facts := checkPython(t.Context(), python)
	expect(t, found, OK, "with PyTorch "+facts.Torch, "")
	assert.Regexp(t, `^\d+\.\d+`, facts.Torch)

	t.Setenv("HOME", folder)
	testkit.WriteFiles(t, folder, map[string]string{
		"bare":            "#!/bin/sh\nexec " + python + ` -S "$@"`,
		"broken/torch.py": "raise ImportError('libcudnn.so.9: cannot open shared object file')",
	})
	found, _ = checkPython(t.Context(), "~/bare")
	expect(t, found, Warning, "has no PyTorch", "/bare -m pip install torch")
	t.Setenv("PYTHONPATH", filepath.Join(folder, "broken"))
	found, _ = checkPython(t.Context(), python)
	expect(t, found, Failed, "ImportError: libcudnn.so.9", "-c 'import torch'")

	t.Setenv("PATH", filepath.Join(folder, "bin"))
	found, _ = checkPython(t.Context(), "")
	expect(t, found, Failed, "no interpreter on PATH", "install Python")
	testkit.WriteFiles(t, folder, map[string]string{"bin/python3": "#!/bin/sh"})
	found, _ = checkPython(t.Context(), "/elsewhere/python")
	expect(t, found, Failed, "no interpreter /elsewhere/python", "--python "+folder+"/bin/python3")

	expect(t, interpreter{Python: "3.9.2", Torch: "2.3.0"}.judge("python"), Warning, "the SDK does not run", "3.10")
	expect(t, interpreter{Python: "3.10.0", Torch: "2.2.1+cu121"}.judge("python"), Warning, "older than any", "torch>=2.3")
	expect(t, interpreter{Python: "3.10.0", Torch: "2.10.0"}.judge("python"), OK, "2.10.0", "")
}

func TestGPUs(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	check := func(class string, python interpreter) Finding {
		found, _ := checkGPUs(t.Context(), fstest.MapFS{
			"bus/pci/devices/0000:17:00.0/vendor": {Data: []byte("0x10de\n")},
			"bus/pci/devices/0000:17:00.0/class":  {Data: []byte(class)},
		}, python)
		return found
	}
	const card, bridge = "0x030200\n", "0x060400\n"
	expect(t, check(bridge, interpreter{}), OK, "no GPUs", "")
	expect(t, check(card, interpreter{}), Warning, "there is an NVIDIA card", "driver")

	testkit.WriteFiles(t, bin, map[string]string{"nvidia-smi": "#!/bin/sh\necho 'Failed to initialize NVML: Driver/library version mismatch'; exit 18"})
	expect(t, check(card, interpreter{}), Failed, "version mismatch", "reboot")

	testkit.WriteFiles(t, bin, map[string]string{"nvidia-smi": "#!/bin/sh\necho '0, GPU-0, 81559, NVIDIA H100'"})
	expect(t, check(card, interpreter{Torch: "2.9.0", CUDA: "12.8", Usable: true}), OK, "1 x NVIDIA H100", "")
	expect(t, check(card, interpreter{Torch: "2.9.0+cpu"}), Failed, "without CUDA", "a build for CUDA")
	expect(t, check(card, interpreter{Torch: "2.9.0", CUDA: "13.0", Complaint: "too old"}), Failed, "finds no GPU. too old", "CUDA 13.0 or later")
}

func TestOnlyNodesThatCanTakeAJobAreExamined(t *testing.T) {
	ready := client.NodeStateReady
	nodes := []client.Node{
		{Name: "lost", State: client.NodeStateLost},
		{Name: "cordoned", State: ready, Version: "1", FreeSlots: 1, Restriction: &client.Restriction{Kind: "cordoned", Reason: "fan"}},
		{Name: "busy", State: ready, Version: "1"},
		{Name: "busy-gpus", State: ready, Version: "0", GPUs: []client.GPU{{}}},
	}
	free, findings := judgeNodes(nodes, nil, "1")
	assert.Equal(t, nodes[3:], free)
	require.Len(t, findings, 5)
	expect(t, findings[0], Failed, "lost", "rankyard nodes remove")
	expect(t, findings[1], Warning, "cordoned: fan", "uncordon")
	expect(t, findings[2], Skipped, "busy", "ask again")
	expect(t, findings[3], OK, "ready", "")
	expect(t, findings[4], Warning, "the agent is 0, and the server 1", "upgrade")

	free, findings = judgeNodes(nodes, []string{"typo"}, "1")
	assert.Empty(t, free)
	require.Len(t, findings, 1)
	expect(t, findings[0], Failed, "no such node", "rankyard nodes")
}

func TestNodesAreComparedAndEqualFindingsSaidOnce(t *testing.T) {
	own := []Finding{Storage.found(OK, "fine")}
	report := newReport(judgeNotes([]client.Node{{Name: "b", GPUs: make([]client.GPU, 8)}, {Name: "a"}, {Name: "silent"}}, map[string]hearing{
		"a": {note: note{Findings: own, Torch: "2.8.0+cpu", GPUs: 2}},
		"b": {note: note{Findings: own, Torch: "2.9.0+cu128", GPUs: 7}},
	}, offset{}))
	assert.False(t, report.Healthy)
	var text strings.Builder
	report.Print(&text)
	assert.Equal(t, `ok       clocks        a, b: the node's clock is within 2s of the server's
ok       storage       a, b: fine
warning  python        PyTorch differs: 2.8.0 on a; 2.9.0 on b
                       -> install one release on all nodes that share jobs
FAILED   gpus          b: the agent offers 8 GPUs, but nvidia-smi now lists 7
                       -> look for Xid errors with sudo dmesg; reboot, or restart the agent to go on with fewer
warning  gpus          a: the agent offers no GPU, but nvidia-smi lists 2
                       -> restart the agent, without CUDA_VISIBLE_DEVICES
`, text.String())
}
