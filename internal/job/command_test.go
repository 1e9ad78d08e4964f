package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestScriptAndDefaultName(t *testing.T) {
	for command, want := range map[string][2]string{
		"python train.py --lr 1":         {"train.py", "train"},
		"python3 -u -X dev src/fit.py":   {"src/fit.py", "fit"},
		"python -m package.main data.py": {"", "package.main"},
		"python -c print(1)":             {"", "python"},
		"python -um package":             {"", "python"},
		"/bin/bash run.sh":               {"", "bash"},
		"python line\x01.py":             {"line\x01.py", "job"},
	} {
		role := Role{Command: strings.Fields(command)}
		assert.Equal(t, want, [2]string{role.Script(), Spec{Roles: Roles{role}}.DefaultName()}, command)
	}
}
