// Package target works out which cluster a command is meant for.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/trust"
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
	URL         string   // the first of URLs
	URLs        []string // of its replicas
	Fingerprint trust.Fingerprint
	Token       string
	Local       bool
	Down        bool // it is the local cluster, and that is not up
}

// Resolve picks the cluster that RANKYARD_SERVER names, or else the one logged in
// to, or else the local one.
func Resolve(home string, forceLocal bool) (Target, error) {
	state, err := localcluster.Read(home)
	if err != nil {
		return Target{}, err
	}
	local := Target{URL: state.URL, URLs: []string{state.URL}, Token: state.Token, Local: true, Down: !state.Up}
	if forceLocal {
		return local, nil
	}
	var saved login
	if err := atomicfile.ReadJSON(loginPath(home), &saved); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Target{}, err
	}
	fingerprint, err := trust.ParseFingerprint(os.Getenv(environ.Fingerprint))
	if err != nil {
		return Target{}, fmt.Errorf("%s: %w", environ.Fingerprint, err)
	}
	chosen := local
	if named := cmp.Or(os.Getenv("RANKYARD_SERVER"), saved.URL); named != "" {
		urls, err := CleanURLs(named, fingerprint != "")
		if err != nil {
			return Target{}, fmt.Errorf("RANKYARD_SERVER: %w", err)
		}
		if !state.Up || !slices.Equal(urls, local.URLs) {
			chosen = Target{URL: urls[0], URLs: urls}
		}
	}
	// A remembered token goes only to the servers that it belongs to.
	known := strings.Split(saved.URL, ",")
	if !slices.ContainsFunc(chosen.URLs, func(url string) bool { return !slices.Contains(known, url) }) {
		chosen.Token, chosen.Fingerprint = cmp.Or(saved.Token, chosen.Token), saved.Fingerprint
	}
	token, err := environ.Secret(environ.Token)
	if err != nil {
		return Target{}, err
	}
	chosen.Token, chosen.Fingerprint = cmp.Or(token, chosen.Token), cmp.Or(fingerprint, chosen.Fingerprint)
	if chosen.Token == "" && !chosen.Local {
		return Target{}, fmt.Errorf("there is no token for %s; set RANKYARD_TOKEN, or run: rankyard login %s", chosen.URL, chosen.URL)
	}
	return chosen, nil
}

// Connect returns a client for it.
func (t Target) Connect() (*client.Client, error) {
	return client.ConnectTo(t.URLs, t.Token, t.Fingerprint)
}

// CleanURLs reads the addresses of a server's replicas as people type them, with commas between. Without a scheme, only
// loopback means plain HTTP, so that no token is sent unencrypted by mistake. If a fingerprint is pinned, none may be plain.
func CleanURLs(list string, pinned bool) (urls []string, err error) {
	for text := range strings.SplitSeq(strings.Trim(list, ", "), ",") {
		text = strings.TrimSpace(text)
		bare := !strings.Contains(text, "://")
		if bare {
			text = "https://" + text
		}
		parsed, err := url.Parse(text)
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, fmt.Errorf("%q is not a server's address, such as https://10.0.0.5:%d", text, localcluster.DefaultPort)
		}
		if host := parsed.Hostname(); bare && !pinned && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
			parsed.Scheme = "http"
		}
		if pinned && parsed.Scheme == "http" {
			return nil, fmt.Errorf("%s has no TLS, so its fingerprint cannot be checked; start it with https://", text)
		}
		urls = append(urls, strings.TrimRight(parsed.String(), "/"))
	}
	return urls, nil
}

type login struct {
	Version     int               `json:"version"`
	URL         string            `json:"url"` // or several, with commas between
	Token       string            `json:"token"`
	Fingerprint trust.Fingerprint `json:"fingerprint,omitempty"`
}

func loginPath(home string) string { return filepath.Join(home, "login.json") }

// Remember makes a cluster the one that commands go to.
func Remember(home string, t Target) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSON(loginPath(home), login{Version: 1, URL: strings.Join(t.URLs, ","), Token: t.Token, Fingerprint: t.Fingerprint})
}

// Forget undoes Remember.
func Forget(home string) error { return os.RemoveAll(loginPath(home)) }
