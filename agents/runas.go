//go:build linux

package agents

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/internal/account"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/wake"
)

// RunAs is the user that an agent which starts as root becomes, once it has read its credential.
type RunAs struct {
	User    string   // empty to stay the user that it is
	KeepEnv []string // patterns for more variables that jobs may see
	Secrets []string // files that the user must not be able to read

	account account.Account
}

// The variables that describe the machine, and hold no secret.
var machineVariables = []string{
	"PATH", "LD_LIBRARY_PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "CUDA_*", "NVIDIA_*", "NCCL_*", "GLOO_*", "UCX_*", "FI_*", "OMP_*",
}

// prepare readies the node's folder for the user, or says what is in the way.
func (r *RunAs) prepare(ctx context.Context, dir nodedir.Node) (err error) {
	switch isRoot := os.Geteuid() == 0; {
	case r.User == "" && isRoot:
		return checkNoOtherUser(dir, 0)
	case r.User == "":
		return nil // the kernel keeps it out of others' folders
	case !isRoot:
		return errors.New("--run-as needs an agent that starts as root; without it, jobs run as the agent's own user")
	}
	if r.account, err = account.Find(ctx, r.User); err == nil {
		err = r.checkFiles()
	}
	if err == nil {
		err = handOver(dir, r.account)
	}
	if err != nil {
		return fmt.Errorf("--run-as: %w", err)
	}
	return nil
}

// stepDown gives up root. With a join token it first waits for the server, whose answer may call for a new credential.
func (a *agent) stepDown(ctx context.Context) error {
	if a.RunAs.User == "" {
		return nil
	}
	for pauses, warned := newBackOff(), false; a.JoinToken != "" && ctx.Err() == nil; wake.Sleep(ctx, pauses.NextBackOff()) {
		socket, err := a.link.Connect(ctx)
		if err == nil {
			_ = socket.Close()
			break
		} else if errors.Is(err, uplink.ErrRefused) {
			return err
		} else if a.link.MoveOn(); !warned {
			warned = true
			a.Log.Warn("no connection to the server; jobs keep running, and the agent keeps trying", "error", err)
		}
	}
	_, _ = x509.SystemCertPool() // is loaded once, by variables and from files that are about to be out of reach
	environ.Replace(a.RunAs.variables())
	return a.RunAs.account.Become()
}

func (r *RunAs) checkFiles() error {
	jobs := r.account
	if jobs.UID == 0 {
		return fmt.Errorf("%s is root itself; name an unprivileged user", jobs.Name)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if !jobs.May("/proc/self/exe", unix.R_OK|unix.X_OK) { // runners start by that name, so the folders above do not matter
		return fmt.Errorf("%s may not run this program; allow it with: chmod 755 %s", jobs.Name, program)
	}
	if err := jobs.CheckCannotReplace(program); err != nil {
		return fmt.Errorf("%w, so a job could replace this program, which root starts; install it in /usr/local/bin", err)
	}
	for _, secret := range r.Secrets {
		if secret, err = filepath.Abs(secret); err != nil {
			return err
		}
		if err := jobs.CheckCannotReplace(secret); err != nil {
			return fmt.Errorf("%w, so a job could replace %s", err, secret)
		}
		if jobs.May(secret, unix.R_OK) {
			return fmt.Errorf("%s may read the token in %s; forbid it with: chmod 600 %s", jobs.Name, secret, secret)
		}
	}
	return nil
}

// handOver gives the user the parts of the node's folder. The folder itself stays root's, and so does the credential in it.
func handOver(dir nodedir.Node, jobs account.Account) error {
	top := string(dir)
	const remedy = "choose a --dir such as /var/lib/rankyard/node"
	if err := makeFolder(top); err != nil {
		return err
	}
	if err := jobs.CheckCannotReplace(top); err != nil {
		return fmt.Errorf("%w, so a job could replace the node's credential; %s", err, remedy)
	}
	if isForANode(top) {
		if err := os.Chmod(top, 0o755); err != nil {
			return err
		}
	}
	if err := jobs.CheckEnters(top); err != nil {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	if err := checkNoOtherUser(dir, jobs.UID); err != nil {
		return err
	}
	for _, part := range dir.Parts() {
		if err := os.MkdirAll(part, 0o700); err != nil {
			return err
		}
		if err := os.Lchown(part, jobs.UID, jobs.GID); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder lets everyone through the folders that it makes, whatever the umask.
func makeFolder(path string) error {
	defer syscall.Umask(syscall.Umask(0o022))
	return os.MkdirAll(path, 0o755)
}

// isForANode is false for a folder with other things in it, whose permissions are not the agent's to loosen.
func isForANode(folder string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && (len(entries) == 0 || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lock" }))
}

// checkNoOtherUser keeps an agent from following one user's links with another's rights.
func checkNoOtherUser(dir nodedir.Node, uid int) error {
	for _, part := range dir.Parts() {
		info, err := os.Stat(part)
		if err != nil || account.OwnerOf(info) == uid {
			continue
		}
		owner := account.OwnerOf(info)
		if owner == 0 && isEmptyFolder(part) {
			continue // such as a disk that has just been mounted there
		}
		return fmt.Errorf("%s has been used for jobs that ran as %s; run them as that user again, choose another --dir, "+
			"or, when none of them runs, hand it over with: chown -hR %s: %s/*/", dir, nameOf(owner), nameOf(uid), dir)
	}
	return nil
}

func isEmptyFolder(path string) bool {
	info, err := os.Lstat(path)
	entries, unreadable := os.ReadDir(path)
	return err == nil && info.IsDir() && unreadable == nil && len(entries) == 0
}

func nameOf(uid int) string {
	found, _ := user.LookupId(strconv.Itoa(uid))
	return cmp.Or(found, &user.User{Username: strconv.Itoa(uid)}).Username
}

func (r *RunAs) variables() map[string]string {
	env, kept := environ.Parse(os.Environ()), slices.Concat(machineVariables, r.KeepEnv)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return !slices.ContainsFunc(kept, func(pattern string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		})
	})
	maps.Copy(env, r.account.Variables())
	return env
}
