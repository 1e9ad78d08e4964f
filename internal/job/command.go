package job

import (
	"path"
	"strings"
)

// IsPython reports whether a command's first word stands for the job's interpreter.
func IsPython(word string) bool { return word == "python" || word == "python3" }

// Script returns the file that a Python command runs, or "" if it runs none.
func (r Role) Script() string {
	if at := r.ScriptIndex(); at > 0 {
		return r.Command[at]
	}
	return ""
}

// ScriptIndex returns where in the command its script stands, or 0.
func (r Role) ScriptIndex() int {
	if len(r.Command) == 0 || !IsPython(r.Command[0]) {
		return 0
	}
	for i := 1; i < len(r.Command); i++ {
		switch word := r.Command[i]; {
		case !strings.HasPrefix(word, "-"):
			return i
		case word == "-W" || word == "-X":
			i++
		case word == "-" || strings.Trim(word[1:], "bBdEiIOPqsSuvx") != "":
			return 0 // -c, -m, or an option whose arguments we cannot tell from a script
		}
	}
	return 0
}

// DefaultName names a job after what its first role runs.
func (s Spec) DefaultName() string {
	role := s.Roles[0]
	name := path.Base(role.Command[role.ScriptIndex()])
	if len(role.Command) > 2 && IsPython(role.Command[0]) && role.Command[1] == "-m" {
		name = role.Command[2]
	}
	var v validator
	if v.name("name", name); v.first != nil {
		return "job"
	}
	return strings.TrimSuffix(name, ".py")
}
