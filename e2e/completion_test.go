//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCompletion(t *testing.T) {
	u := newUser(t, nil).running(plainBuild)
	offers := func(line string) (words []string) {
		for offer := range strings.Lines(u.ok(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)) {
			if !strings.HasPrefix(offer, ":") { // the last line is for the shell
				words = append(words, strings.TrimSpace(offer))
			}
		}
		return words
	}
	assert.Empty(t, offers("logs "), "with no cluster")

	u.up("--agents", "2")
	first, second := u.submit("--name digits", "true"), u.submit("--name digits", "true")
	u.ok("tokens", "create", "colleague")
	for line, want := range map[string][]string{
		"logs ":                  {"digits", second, first},
		"cancel dig":             {"digits"},
		"checkpoints list dig":   {"digits"},
		"checkpoints pin dig":    {"digits@"},
		"cp dig":                 {"digits:"},
		"show " + first:          {first},
		"show digits ":           nil,
		"nodes drain ":           {"local-0", "local-1"},
		"run --on local-1,loc":   {"local-1,local-0", "local-1,local-1"},
		"files digits --node lo": {"local-0", "local-1"},
		"tokens revoke col":      {"colleague"},
		"service install a":      {"agent"},
	} {
		assert.Equal(t, want, offers(line), line)
	}

	for _, shell := range []struct{ command, load string }{
		{"bash --norc", "source /usr/share/bash-completion/bash_completion; source <(rankyard completion bash)"},
		{"zsh --no-rcs --emacs", "autoload compinit; compinit -u; source <(rankyard completion zsh)"},
		{"fish --no-config", "set fish_autosuggestion_enabled 0; rankyard completion fish | source"},
	} {
		program := strings.Fields(shell.command)
		t.Run(program[0], func(t *testing.T) {
			if _, err := exec.LookPath(program[0]); err != nil {
				t.Skip("SKIPPED: ", err)
			}
			if _, err := os.Stat("/usr/share/bash-completion/bash_completion"); err != nil && program[0] == "bash" {
				t.Skip("SKIPPED: ", err)
			}
			u := u.with("PATH=" + filepath.Dir(plainBuild) + ":" + os.Getenv("PATH"))
			u.t = t
			// A dumb terminal is asked no questions. Each word is echoed as the shell has completed it.
			u.running(append([]string{"env", "TERM=dumb"}, program...)...).onTerminal().
				answer("", shell.load+"; printf '%s!\\n' loaded\n").
				answer("loaded!", "rankyard show dig\t\x01printf %s/ \n").
				answer("show/digits/", "rankyard nodes cordon l\t1\x01printf %s/ \n").
				answer("cordon/local-1/", "rankyard tokens revoke col\t\x01printf %s/ \n").
				awaitOutput("revoke/colleague/")
		})
	}
}
