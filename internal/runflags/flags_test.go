package runflags

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
	"github.com/rankyard/rankyard/internal/testkit"
)

func parse(line string) (job.Spec, []string, error) {
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags := Register(set)
	if err := set.Parse(strings.Fields(line)); err != nil {
		return job.Spec{}, nil, err
	}
	return flags.Spec(set.Args())
}

func TestFlagsMeanWhatTheJobFileSays(t *testing.T) {
	t.Setenv("MINE", "a=b")
	t.Chdir(t.TempDir())
	testkit.WriteFiles(t, ".", map[string]string{"job.yaml": "{name: old, ship: true, env: {A: 1}, roles: {default: {nodes: 3, command: x}}}"})
	const wide = "roles: {default: {nodes: '2:3', ranks_per_node: 8, command: python t.py}}"
	for line, file := range map[string]string{
		"--nnodes 2:3 --nproc-per-node 8 t.py":                   wide,
		"--nnodes=2:3 --nproc_per_node=8 t.py":                   wide,
		"--nnode 2:3 --nproc 8 t.py":                             wide,
		"t.py --nnodes 2 -m --help":                              "roles: {default: {command: python t.py --nnodes 2 -m --help}}",
		"--role fit -m pkg.main -x":                              "roles: {fit: {command: python -m pkg.main -x}}",
		"--no_python --max_restarts 2 ./go":                      "max_restarts: 2, roles: {default: {command: ./go}}",
		"--run-path --no-python /t.py":                           "roles: {default: {command: python /t.py}}",
		"--shutdown-timeout 5 --rdzv_id x t":                     "grace: 5s, env: {TORCHELASTIC_RUN_ID: x}, roles: {default: {command: python t}}",
		"-f job.yaml --name new --env B=2 --nnodes 1 --in-place": "name: new, in_place: true, env: {A: 1, B: 2}, roles: {default: {command: x}}",
		"--label a=1,2 --priority -3 --grace 2m --env MINE --env E= --python py --on x,y --gpus-per-rank 0 --store rank0 --ship t": "" +
			"labels: {a: '1,2'}, priority: -3, grace: 2m, env: {MINE: a=b, E: ''}, python: py, on: [x, y], gpus_per_rank: 0, " +
			"store: rank0, ship: true, roles: {default: {command: python t}}",
	} {
		got, _, err := parse(line)
		require.NoError(t, err, line)
		want, err := jobfile.FromYAML([]byte("{" + file + "}"))
		require.NoError(t, err, file)
		assert.Equal(t, want, got, line)
	}
}

func TestNeedlessFlagsGetANotice(t *testing.T) {
	_, notices, err := parse("--standalone --rdzv_backend=c10d --master_port 29500 --node_rank 0 -r 3 --monitor-interval 5 t.py")
	require.NoError(t, err)
	assert.Equal(t, []string{
		"--standalone, --rdzv-backend, --master-port, --node-rank: not needed: Rankyard brings the ranks together itself",
		"--redirects: not needed: every rank's output is kept, and rankyard logs shows it",
		"--monitor-interval: accepted, with no effect",
	}, notices)
}

func TestDefaultsFromTheEnvironment(t *testing.T) {
	t.Setenv("PET_NPROC_PER_NODE", "4")
	t.Setenv("PET_NNODES", "9")
	spec, _, err := parse("--nnodes 2 t.py")
	require.NoError(t, err)
	assert.Equal(t, []int{2, 4}, []int{spec.Roles[0].Nodes.Min, spec.Roles[0].RanksPerNode.Exactly})
}

func TestMistakes(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.WriteFiles(t, ".", map[string]string{"two.yaml": "roles: {a: {command: x}, b: {command: y}}", "bad.yaml": "\nnam: x"})
	for line, want := range map[string]string{
		"":                       "name a script",
		"--node-rank 1 t.py":     "one submission starts the ranks on all nodes",
		"--nnodes 0 t.py":        "--nnodes: must be from 1 to 16384, not 0",
		"--nproc-per-node x t":   `--nproc-per-node: must be a number of ranks, auto, cpu or gpu, not "x"`,
		"--n 2 t.py":             "unknown flag: --n",
		"-m --no-python t":       "exclude each other",
		"--env NOT_SET_HERE t":   "--env: NOT_SET_HERE is not set here",
		"--label team t":         `--label: must be KEY=VALUE, not "team"`,
		"--store redis t":        `store: must be runner or rank0, not "redis"`,
		"--ship --in-place t":    "not both",
		"-f two.yaml --nnodes 2": "--nnodes: the job has several roles",
		"-f two.yaml t.py":       "cannot follow -f",
		"-f bad.yaml":            `bad.yaml: line 2: nam: unknown key; the nearest valid one is "name"`,
		"t.py caf\xe9":           "is not valid UTF-8",
	} {
		_, _, err := parse(line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestWhatAJobTakesFromItsSubmitter(t *testing.T) {
	bin := t.TempDir()
	require.NoError(t, os.Symlink("/bin/sh", filepath.Join(bin, "python3")))
	for key, value := range map[string]string{"PATH": bin, "PYTHON_EXEC": "", "RANKYARD_TOKEN": "secret", "CUDA_VISIBLE_DEVICES": "2,5"} {
		t.Setenv(key, value)
	}
	submitted := func(line string, local bool) job.Spec {
		spec, _, err := parse(line)
		require.NoError(t, err)
		AddSubmitter(&spec, "/work", local)
		return spec
	}

	local := submitted("--nproc-per-node gpu t.py", true)
	assert.Equal(t, filepath.Join(bin, "python3"), local.Python, "a virtual environment's link must not be followed")
	assert.Equal(t, "/work", local.Workdir)
	assert.Equal(t, bin, local.BaseEnv["PATH"])
	assert.Equal(t, job.RankCount{Exactly: 2}, local.Roles[0].RanksPerNode)
	encoded, err := json.Marshal(local)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "RANKYARD_TOKEN")

	for _, shipped := range []job.Spec{submitted("t.py", false), submitted("--ship t.py", true)} {
		assert.True(t, shipped.Ship)
		assert.Empty(t, shipped.Workdir)
		assert.Empty(t, shipped.BaseEnv)
	}
	inPlace := submitted("--in-place t.py", false)
	assert.Equal(t, "/work", inPlace.Workdir)
	assert.Empty(t, inPlace.BaseEnv)
}
