package jobfile

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rankyard/rankyard/internal/job"
)

const retriever = `name: retriever
max_restarts: 3
grace: 1m
env: {TOKENIZERS_PARALLELISM: "false"}
roles:
  train: {nodes: "1:4", ranks_per_node: gpu, command: [python, train.py]}
  index:
    nodes: 2
    command:
      - python
      - build.py
`

func retrieverSpec() job.Spec {
	spec := job.NewSpec()
	spec.Name, spec.MaxRestarts, spec.Grace = "retriever", 3, job.Duration(time.Minute)
	spec.Env = map[string]string{"TOKENIZERS_PARALLELISM": "false"}
	spec.Roles = job.Roles{
		{Name: "train", Nodes: job.NodeRange{Min: 1, Max: 4}, RanksPerNode: job.RankCount{Per: job.PerGPU}, Command: []string{"python", "train.py"}},
		{Name: "index", Nodes: job.NodeRange{Min: 2, Max: 2}, RanksPerNode: job.RankCount{Exactly: 1}, Command: []string{"python", "build.py"}},
	}
	return spec
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(retriever)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":             retriever,
		"byte-order mark":   "\uFEFF" + retriever,
		"CRLF":              strings.ReplaceAll(retriever, "\n", "\r\n"),
		"both":              "\uFEFF" + strings.ReplaceAll(retriever, "\n", "\r\n"),
		"UTF-16":            utf16,
		"no final newline":  strings.TrimSpace(retriever),
		"document markers":  "%YAML 1.2\n---\n" + retriever + "...\n",
		"comments":          "# a job\n---\n" + strings.ReplaceAll(retriever, "\n", "  # note\n") + "---\n",
		"unquoted range":    strings.Replace(retriever, `"1:4"`, "1:4", 1),
		"quoted number":     strings.Replace(retriever, "restarts: 3", `restarts: "3"`, 1),
		"seconds":           strings.Replace(retriever, "1m", "60", 1),
		"keys left empty":   retriever + "labels:\npython:\n",
		"command as string": strings.Replace(retriever, "[python, train.py]", "python train.py", 1),
	} {
		t.Run(name, func(t *testing.T) {
			spec, err := FromYAML([]byte(text))
			require.NoError(t, err)
			assert.Equal(t, retrieverSpec(), spec)
		})
	}
}

func TestValuesStayAsTheyWereWritten(t *testing.T) {
	spec, err := FromYAML([]byte(`
env: {A: 1.10, B: 007, C: true, D: 1e-4, E: 0x1F, F: .inf, G: "", H: no, 8: 12345678901234567890123, I: !!str 5, J: 1_000}
roles: {a: {command: [python, x.py, --lr, 3.0e-4, -1]}}`))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"A": "1.10", "B": "007", "C": "true", "D": "1e-4", "E": "0x1F", "F": ".inf", "G": "", "H": "no",
		"8": "12345678901234567890123", "I": "5", "J": "1_000",
	}, spec.Env)
	assert.Equal(t, []string{"python", "x.py", "--lr", "3.0e-4", "-1"}, spec.Roles[0].Command)
}

func TestAnchorsAndMerges(t *testing.T) {
	spec, err := FromYAML([]byte(`
x-wide: &wide {nodes: 4, ranks_per_node: 8}
env: &env {SEED: 1}
roles:
  train: &train
    <<: *wide
    command: &command [python, main.py]
    env: {<<: *env, MODE: train}
  index:
    nodes: 1
    <<: [*train]
    command: *command
`))
	require.NoError(t, err)
	train, index := spec.Roles[0], spec.Roles[1]
	assert.Equal(t, map[string]string{"SEED": "1", "MODE": "train"}, train.Env)
	assert.Equal(t, []int{4, 8, 1, 8}, []int{train.Nodes.Min, train.RanksPerNode.Exactly, index.Nodes.Min, index.RanksPerNode.Exactly})
	assert.Equal(t, []string{"python", "main.py"}, index.Command)
}

func TestCommandAsOneString(t *testing.T) {
	for text, want := range map[string][]string{
		`python train.py --name "two words" --lr=1`: {"python", "train.py", "--name", "two words", "--lr=1"},
		"python a.py && python b.py":                {"sh", "-c", "python a.py && python b.py"},
		"SEED=1 python a.py":                        {"sh", "-c", "SEED=1 python a.py"},
		"python a.py $RANK":                         {"sh", "-c", "python a.py $RANK"},
		"|\n      cd src\n      python a.py\n":      {"sh", "-c", "cd src\npython a.py"},
		">\n      python a.py\n      --fast\n":      {"python", "a.py", "--fast"},
	} {
		spec, err := FromYAML([]byte("roles:\n  a:\n    command: " + text))
		require.NoError(t, err, text)
		assert.Equal(t, want, spec.Roles[0].Command)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for _, c := range []struct{ replace, with, want string }{
		{"max_restarts", "max_restart", `line 2: max_restart: unknown key; the nearest valid one is "max_restarts"`},
		{"max_restarts", "max-restarts", `line 2: max-restarts: unknown key; the nearest valid one is "max_restarts"`},
		{"env:", "environment:", `line 4: environment: unknown key; the nearest valid one is "env"`},
		{"grace", "command", `line 3: command: unknown key; the nearest valid one is "command", which belongs inside a role, under "roles"`},
		{"ranks_per_node", "nproc_per_node", `line 6: roles.train.nproc_per_node: unknown key; the nearest valid one is "ranks_per_node"`},
		{"nodes: 2", "nnodes: 2", `line 8: roles.index.nnodes: unknown key; the nearest valid one is "nodes"`},
		{"restarts: 3", "restarts: many", `line 2: max_restarts: must be a whole number, not "many"`},
		{"restarts: 3", "restarts: [3]", "line 2: max_restarts: must be a single value, not a list"},
		{"restarts: 3", "restarts: -1", "line 2: max_restarts: must be from 0 to 2147483647, not -1"},
		{"1m", "soon", `line 3: grace: must be a duration such as 30s or 2m, not "soon"`},
		{`{TOKENIZERS_PARALLELISM: "false"}`, "[A=1]", "line 4: env: must be a mapping of keys to values, not a list"},
		{`"false"`, "null", `line 4: env.TOKENIZERS_PARALLELISM: must be a single value, not empty (write "" for an empty string)`},
		{"TOKENIZERS_PARALLELISM", "CUDA_VISIBLE_DEVICES", "line 4: env.CUDA_VISIBLE_DEVICES: Rankyard sets this"},
		{"nodes: 2", "nodes: 0", "line 8: roles.index.nodes: must be from 1 to 16384, not 0"},
		{"nodes: 2", "nodes: 1.5", `line 8: roles.index.nodes: must be a number of nodes or MIN:MAX, not "1.5"`},
		{`"1:4"`, `"4:1"`, "line 6: roles.train.nodes: the minimum, 4, is above the maximum, 1"},
		{"gpu", "100000", "line 6: roles.train.ranks_per_node: must be from 1 to 1024, not 100000"},
		{"grace: 1m", "on: box1", `line 8: roles.index.nodes: needs 2 nodes, but "on" allows only 1`},
		{", command: [python, train.py]", "", "line 6: roles.train.command: a role needs a command"},
		{"[python, train.py]", `"python 'train.py"`, "line 6: roles.train.command: a quote is not closed"},
		{"- build.py", "- [build.py]", "line 11: roles.index.command[1]: must be a single value, not a list"},
		{"index:", "in/dex:", "line 7: roles.in/dex: a role's name is"},
		{"index:", "train:", `line 7: mapping key "train" already defined`},
		{"nodes: 2", "nodes: *two", "line 8: *two refers to no anchor above it"},
		{"    nodes: 2", "\tnodes: 2", "line 8: found character '\t' that cannot start any token; indent with spaces"},
		{"name: ", "name:\u00a0", "line 1: unexpected key name; the line has a no-break space"},
		{"retriever", "caf\xe9", "line 1: this is not UTF-8 text"},
		{"roles:", "---\nroles:", "line 6: a second document starts here"},
		{retriever, "", "line 1: roles: a job needs at least one role"},
		{retriever, "- a\n", "line 1: must be a mapping of keys to values, not a list"},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			_, err := FromYAML([]byte(strings.ReplaceAll(strings.Replace(retriever, c.replace, c.with, 1), "\n", newline)))
			require.Error(t, err, c.with)
			assert.Equal(t, c.want, err.Error()[:min(len(c.want), len(err.Error()))])
		}
	}
}

func TestJSONKeepsTheOrderOfRoles(t *testing.T) {
	encoded, err := json.Marshal(retrieverSpec())
	require.NoError(t, err)
	submitted, err := FromJSON(encoded)
	require.NoError(t, err)
	assert.Equal(t, retrieverSpec(), submitted)

	var stored job.Spec
	require.NoError(t, json.Unmarshal(encoded, &stored))
	assert.Equal(t, retrieverSpec(), stored)
}

func TestBadJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": "a", "name": "b"}`:                  `the key "name" is given twice`,
		`{"roles": {"a": {"command": ["x"]}}} {}`:     "text follows the job",
		`{"roles": {"a": {"command": ["x\u0000y"]}}}`: "roles.a.command: must not hold a NUL character",
		strings.Repeat("[", 1000):                     "nested too deeply",
		`{"roles": `:                                  "the JSON cannot be read",
	} {
		_, err := FromJSON([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

// Whatever a file says, it is either refused or survives the trip to the server.
func FuzzJobFile(f *testing.F) {
	f.Add(retriever)
	f.Add("a: &a [*a]\n? [x]\n: !!map\n<<: 1")
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := FromYAML([]byte(text))
		if err != nil {
			require.IsType(t, &job.FieldError{}, err)
			return
		}
		encoded, err := json.Marshal(spec)
		require.NoError(t, err)
		received, err := FromJSON(encoded)
		require.NoError(t, err)
		again, err := json.Marshal(received)
		require.NoError(t, err)
		require.Equal(t, string(encoded), string(again))
	})
}
