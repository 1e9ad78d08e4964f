package doctor

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed probe.py
var probe string

// interpreter is what probe.py prints.
type interpreter struct {
	Python    string `json:"python"`
	Torch     string `json:"torch"`
	CUDA      string `json:"cuda"`      // the version that PyTorch was built for
	Usable    bool   `json:"usable"`    // whether PyTorch can use a GPU
	Complaint string `json:"complaint"` // why not, if it says
}

// checkPython looks at the interpreter that a job would get. The name may be empty, or start with ~/.
func checkPython(ctx context.Context, name string) (Finding, interpreter) {
	var facts interpreter
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		home, _ := os.UserHomeDir()
		name = filepath.Join(home, rest)
	}
	own, _ := exec.LookPath("python")
	if own == "" {
		own, _ = exec.LookPath("python3")
	}
	path, err := exec.LookPath(cmp.Or(name, own))
	if err != nil {
		missing := Python.found(Failed, "there is no interpreter %s", cmp.Or(name, "on PATH"))
		if own != "" {
			return missing.remedy("install one there, or pass one that exists to run and doctor: --python %s", own), facts
		}
		return missing.remedy("install Python 3.10 or later, and pass it to run and doctor with --python"), facts
	}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, path, "-c", probe)
	command.Dir, command.Stderr, command.WaitDelay = "/", &complaints, time.Second
	// The doctor's job holds no GPU, and so is shown none.
	command.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return pair == "CUDA_VISIBLE_DEVICES=" })
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal([]byte(lastLine(string(output))), &facts)
	}
	if err != nil {
		return Python.found(Failed, "%s cannot import PyTorch: %s", path, cmp.Or(lastLine(complaints.String()), cmp.Or(ctx.Err(), err).Error())).
			remedy("see all of it with %s -c 'import torch', and install again what it names", path), facts
	}
	return facts.judge(path), facts
}

func (i interpreter) judge(path string) Finding {
	switch {
	case olderThan(i.Python, 3, 10):
		return Python.found(Warning, "%s is Python %s, on which the SDK does not run", path, i.Python).
			remedy("install Python 3.10 or later, and pass it to run and doctor with --python")
	case i.Torch == "":
		return Python.found(Warning, "%s has no PyTorch", path).remedy("%s -m pip install torch; or have jobs install it with --setup", path)
	case olderThan(i.Torch, 2, 3):
		return Python.found(Warning, "%s has PyTorch %s, which is older than any that is tested", path, i.Torch).
			remedy("%s -m pip install 'torch>=2.3'", path)
	}
	return Python.found(OK, "Python %s with PyTorch %s, at %s", i.Python, i.Torch, path)
}

func olderThan(version string, oldest ...int) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && slices.Compare([]int{major, minor}, oldest) < 0
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return fmt.Sprintf("%.500s", text[strings.LastIndex(text, "\n")+1:])
}
