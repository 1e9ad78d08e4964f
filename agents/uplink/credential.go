package uplink

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"

	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/secret"
)

// credential is stored before the server hears of it, so that no crash loses a name.
type credential struct {
	Version int    `json:"version"`
	Node    string `json:"node"`
	Secret  string `json:"secret"`
	// JoinedWith is the hash of the join token, so that a node which was removed does not come back by merely being restarted.
	JoinedWith []byte `json:"joined_with,omitempty"`
}

// CredentialPath returns the file in an agent's folder that speaks for its node.
func CredentialPath(dir string) string { return filepath.Join(dir, "credential.json") }

func (l *Link) secret() string { return l.credential.Load().Secret }

func (l *Link) loadCredential() error {
	var kept credential
	switch err := atomicfile.ReadJSON(CredentialPath(l.config.Dir), &kept); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case kept.Node == l.config.Node:
		l.credential.Store(&kept)
		l.joined = true
		return nil
	case l.config.JoinToken == "":
		return fmt.Errorf("%s has not joined a cluster yet, so it needs --token; this prints the whole command: rankyard nodes add", l.config.Node)
	default:
		return l.renewCredential()
	}
}

func (l *Link) tokenHash() []byte {
	hash := sha256.Sum256([]byte(l.config.JoinToken))
	return hash[:]
}

func (l *Link) hasNewToken() bool { return !bytes.Equal(l.credential.Load().JoinedWith, l.tokenHash()) }

func (l *Link) renewCredential() error { return l.keep(secret.New()) }

func (l *Link) keep(secret string) error {
	fresh := credential{Version: 1, Node: l.config.Node, Secret: secret, JoinedWith: l.tokenHash()}
	l.credential.Store(&fresh)
	return atomicfile.WriteJSON(CredentialPath(l.config.Dir), fresh)
}

func (l *Link) join(ctx context.Context) error {
	body, _ := json.Marshal(map[string]string{"node": l.config.Node, "secret": l.secret()}) // plain data
	err := l.tell(ctx, http.MethodPost, "/agent/v1/node", l.config.JoinToken, body)
	if l.joined = err == nil; l.joined && l.hasNewToken() {
		_ = l.keep(l.secret()) // it may have given up root, and then comes back once after a removal
	}
	return err
}
