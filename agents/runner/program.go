//go:build linux

package runner

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
)

// program is a role's command, as found on this node.
type program struct {
	path string
	args []string          // with the program's name first
	env  map[string]string // all but the variables that describe the rank
}

var namesPython = regexp.MustCompile(`(^|[\s;&|(])python3?($|\s)`)

// resolve finds a role's interpreter, program and script, or says which is missing.
func resolve(spec job.Spec, role job.Role, folder string) (program, error) {
	p := program{args: slices.Clone(role.Command), env: variablesOf(spec, role)}
	if p.args[0] == "rankyard" {
		p.path = "/proc/self/exe" // this very build, even if the file has been replaced
		return p, nil
	}
	python, err := findPython(spec.Python, p.env["PATH"], folder)
	if err != nil && slices.ContainsFunc(p.args, namesPython.MatchString) {
		return p, err
	}
	if first, _, _ := strings.Cut(p.env["PATH"], ":"); err == nil && spec.Python != "" && first != filepath.Dir(python) {
		p.env["PATH"] = filepath.Dir(python) + ":" + p.env["PATH"]
	}
	if !job.IsPython(p.args[0]) {
		p.path, err = findProgram("program", p.args[0], p.env["PATH"], folder)
		return p, err
	}
	p.path, p.args[0] = python, python // Python finds its virtual environment from its own name
	if script := role.Script(); script != "" && !localRankMacro.MatchString(script) {
		if _, err := os.Stat(absolute(script, folder)); err != nil {
			return p, fmt.Errorf("the script %s does not exist in %s", script, folder)
		}
	}
	return p, nil
}

func variablesOf(spec job.Spec, role job.Role) map[string]string {
	env := maps.Clone(spec.BaseEnv)
	if env == nil {
		env = environ.Parse(os.Environ())
	}
	maps.Copy(env, spec.Env)
	maps.Copy(env, role.Env)
	env["PATH"] = cmp.Or(env["PATH"], "/usr/local/bin:/usr/bin:/bin")
	return env
}

func findPython(named, searchPath, folder string) (string, error) {
	if named == "" {
		if python, err := findProgram("interpreter", "python", searchPath, folder); err == nil {
			return python, nil
		}
	}
	python, err := findProgram("interpreter", cmp.Or(named, "python3"), searchPath, folder)
	if err != nil {
		return "", fmt.Errorf("%w; name one that the node has with --python", err)
	}
	return python, nil
}

// findProgram is exec.LookPath for the ranks' PATH and folder, not the runner's.
func findProgram(noun, name, searchPath, folder string) (string, error) {
	if strings.Contains(name, "/") {
		path := absolute(name, folder)
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("the %s %s does not exist", noun, path)
		}
		if !isExecutable(path) {
			return "", fmt.Errorf("the %s %s is not executable", noun, path)
		}
		return path, nil
	}
	for _, directory := range filepath.SplitList(searchPath) {
		if path := absolute(filepath.Join(directory, name), folder); isExecutable(path) {
			return path, nil
		}
	}
	if _, err := os.Stat(absolute(name, folder)); err == nil {
		return findProgram(noun, "./"+name, searchPath, folder)
	}
	return "", fmt.Errorf("the %s %s is neither on PATH nor in %s", noun, name, folder)
}

func isExecutable(path string) bool { return !isFolder(path) && unix.Access(path, unix.X_OK) == nil }

func absolute(path, folder string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	return filepath.Join(folder, path)
}
