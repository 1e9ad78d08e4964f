package service

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The units' ExecStart= expands it.
const flagsVariable = "RANKYARD_FLAGS"

// Settings are what a daemon is started with.
type Settings struct {
	Flags []string
	Env   map[string]string
}

var (
	plainWord    = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	inQuotes     = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
)

// file returns the text of an EnvironmentFile=.
func (s Settings) file() (string, error) {
	var flags []string
	for _, flag := range s.Flags {
		if strings.Contains(flag, `\`) { // systemd's releases differ on what one means there
			return "", fmt.Errorf("a service's flags cannot hold a backslash, as %s does", flag)
		}
		if !plainWord.MatchString(flag) {
			flag = "'" + strings.ReplaceAll(flag, "'", `'"'"'`) + "'"
		}
		flags = append(flags, flag)
	}
	lines := []string{assignment(flagsVariable, strings.Join(flags, " "))}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if !variableName.MatchString(name) || name == flagsVariable {
			return "", fmt.Errorf("a service cannot have a variable named %q", name)
		}
		lines = append(lines, assignment(name, s.Env[name]))
	}
	return strings.Join(lines, ""), nil
}

func assignment(name, value string) string { return name + `="` + inQuotes.Replace(value) + "\"\n" }
