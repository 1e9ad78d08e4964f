// Package target works out which cluster a command is meant for.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/localcluster"
)

// Home returns the absolute path of the folder with all local state.
func Home() (string, error) {
	if home := os.Getenv("RANKYARD_HOME"); home != "" {
		return filepath.Abs(home)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set RANKYARD_HOME", err)
	}
	return filepath.Join(home, ".rankyard"), nil
}

// Target is a cluster and the token to call it with.
type Target struct {
	URL   string
	Token string
	Local bool
	Down  bool // it is the local cluster, and that is not up
}

// Resolve picks the cluster that RANKYARD_SERVER names, or else the one logged in
// to, or else the local one.
func Resolve(home string, forceLocal bool) (Target, error) {
	state, err := localcluster.Read(home)
	if err != nil {
		return Target{}, err
	}
	local := Target{URL: state.URL, Token: state.Token, Local: true, Down: !state.Up}
	if forceLocal {
		return local, nil
	}
	var saved login
	if err := atomicfile.ReadJSON(loginPath(home), &saved); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Target{}, err
	}
	chosen := Target{URL: cmp.Or(os.Getenv("RANKYARD_SERVER"), saved.URL)}
	if chosen.URL == "" {
		chosen = local
	} else if chosen.URL, err = CleanURL(chosen.URL); err != nil {
		return Target{}, fmt.Errorf("RANKYARD_SERVER: %w", err)
	}
	// A remembered token goes only to the server that it belongs to.
	if chosen.URL == local.URL && state.Up {
		chosen = local
	}
	if chosen.URL == saved.URL {
		chosen.Token = cmp.Or(saved.Token, chosen.Token)
	}
	chosen.Token = cmp.Or(strings.TrimSpace(os.Getenv(environ.Token)), chosen.Token)
	if chosen.Token == "" && !chosen.Local {
		return Target{}, fmt.Errorf("there is no token for %s; set RANKYARD_TOKEN, or run: rankyard login %s", chosen.URL, chosen.URL)
	}
	return chosen, nil
}

// CleanURL reads a server's address as people type it.
func CleanURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", fmt.Errorf("%q is not a server's address, such as http://10.0.0.5:%d", text, localcluster.DefaultPort)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

type login struct {
	Version int    `json:"version"`
	URL     string `json:"url"`
	Token   string `json:"token"`
}

func loginPath(home string) string { return filepath.Join(home, "login.json") }

// Remember makes a cluster the one that commands go to.
func Remember(home, url, token string) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSON(loginPath(home), login{Version: 1, URL: url, Token: token})
}

// Forget undoes Remember.
func Forget(home string) error { return os.RemoveAll(loginPath(home)) }
