//go:build linux

package warm

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// The variables that may differ in the next attempt, even if all ranks agree on them now.
var rankVariables = []string{
	"RANK", "ROLE_RANK", "LOCAL_RANK", "GROUP_RANK", "WORLD_SIZE", "ROLE_WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_WORLD_SIZE",
	"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_ERROR_FILE",
	"RANKYARD_ATTEMPT", protocol.AddressVariable, protocol.KeyVariable,
}

var (
	pythonName = regexp.MustCompile(`^python(3(\.\d+)?)?$`)
	// Options without a value, then perhaps one that has one.
	optionWord = regexp.MustCompile(`^-([bBdEiIOPqRsSuvx]*)(?:([mWX])(.*))?$`)

	errNoScript = errors.New("not a Python script or module")
)

// command is what a role's ranks have in common. An interpreter serves one command.
type command struct {
	path, dir string
	head      []string // the arguments up to the target, inclusive
	target    string   // the script or module
	isModule  bool
	env       map[string]string // without the varying
	varying   []string
}

func commandOf(launches []Launch) (command, error) {
	if len(launches) == 0 || !pythonName.MatchString(filepath.Base(launches[0].Path)) {
		return command{}, errNoScript
	}
	first := launches[0]
	c := command{path: first.Path, dir: first.Dir, env: maps.Clone(first.Env), varying: slices.Clone(rankVariables)}
	if err := c.parse(first.Args); err != nil {
		return c, err
	}
	if isWrapper(c.path) {
		return c, fmt.Errorf("%s is a script, which may do something else for each rank", c.path)
	}
	for _, other := range launches[1:] {
		if other.Path != c.path || other.Dir != c.dir || len(other.Args) < len(c.head) || !slices.Equal(other.Args[:len(c.head)], c.head) {
			return c, errors.New("the ranks run different scripts")
		}
		c.varying = append(append(c.varying, differing(first.Env, other.Env)...), differing(other.Env, first.Env)...)
	}
	slices.Sort(c.varying)
	c.varying = slices.Compact(c.varying)
	for _, name := range c.varying {
		delete(c.env, name)
	}
	return c, nil
}

func (c *command) parse(args []string) error {
	var flags string
	for at := 1; at < len(args) && c.head == nil; at++ {
		option, value := "", args[at]
		if strings.HasPrefix(value, "-") {
			parts := optionWord.FindStringSubmatch(value)
			if parts == nil || value == "-" {
				return errNoScript
			}
			flags, option, value = flags+parts[1], parts[2], parts[3]
			if option != "" && value == "" && at+1 < len(args) {
				at++
				value = args[at]
			}
			if option != "m" {
				continue
			}
		}
		c.head, c.target, c.isModule = args[:at+1], value, option == "m"
	}
	if c.target == "" {
		return errNoScript
	}
	// With E, I or S, Python would pass our sitecustomize by, and run the script.
	if at := strings.IndexAny(flags, "EISx"); at >= 0 {
		return fmt.Errorf("python's option -%c rules out a warm start", flags[at])
	}
	return nil
}

// isWrapper excepts the shims of pyenv and its like, which only pick an interpreter.
func isWrapper(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false // starting it will say what is wrong
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2))
	return string(start) == "#!" && filepath.Base(filepath.Dir(path)) != "shims"
}

// differing names the variables of one environment that the other lacks or has otherwise.
func differing(one, other map[string]string) (names []string) {
	for name, value := range one {
		if otherValue, ok := other[name]; !ok || otherValue != value {
			names = append(names, name)
		}
	}
	return names
}
