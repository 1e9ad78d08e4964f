// Package serverdir lays out a server's folder: its private Postgres, if it has
// one, and a note of where the running server can be reached.
package serverdir

import (
	"path/filepath"
	"time"

	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/store/localpg"
)

// Dir is the path of a server's folder.
type Dir string

// Running describes the server that last started in the folder.
type Running struct {
	Version     int       `json:"version"`
	PID         int       `json:"pid"`
	URL         string    `json:"url"`
	DatabaseURL string    `json:"database_url"`
	StartedAt   time.Time `json:"started_at"`
}

// Postgres returns the private Postgres.
func (d Dir) Postgres() (localpg.Postgres, error) {
	return localpg.In(d.postgresPath())
}

func (d Dir) postgresPath() string { return filepath.Join(string(d), "postgres") }

func (d Dir) notePath() string { return filepath.Join(string(d), "server.json") }

// Announce says that the server is listening.
func (d Dir) Announce(running Running) error {
	running.Version = 1
	return atomicfile.WriteJSONUnsynced(d.notePath(), running)
}

// Announced returns what the last server said; it may have died since.
func (d Dir) Announced() (running Running, err error) {
	err = atomicfile.ReadJSON(d.notePath(), &running)
	return running, err
}
