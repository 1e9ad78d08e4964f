package localpg

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Exists reports whether the instance has ever been started.
func (p Postgres) Exists() bool {
	major, err := p.dataVersion()
	return major != 0 || err != nil
}

// Dump writes the running instance's database as of one moment, in pg_dump's custom format.
func (p Postgres) Dump(ctx context.Context, to io.Writer) error {
	return p.client(ctx, nil, to, "pg_dump", "--format=custom")
}

// Load reads what pg_dump has written into the running instance, whole or not at all.
func (p Postgres) Load(ctx context.Context, from io.Reader) error {
	return p.client(ctx, from, nil, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges")
}

// client runs a program of the instance's own version, which the one on PATH need not be.
func (p Postgres) client(ctx context.Context, input io.Reader, output io.Writer, program string, args ...string) error {
	major, err := p.dataVersion()
	if err != nil {
		return err
	}
	binaries, err := findBinaries(ctx, major, p.dataDir())
	if err != nil {
		return err
	}
	password, err := os.ReadFile(p.passwordPath())
	if err != nil {
		return err
	}
	var complaint strings.Builder
	args = append(args, "--host", p.socketDir(), "--port", port, "--username", role, "--dbname", "postgres")
	command := exec.CommandContext(ctx, filepath.Join(binaries, program), args...)
	command.Stdin, command.Stdout, command.Stderr = input, output, &complaint
	command.Env = append(plainEnvironment(), "PGPASSWORD="+string(password))
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s of Postgres %d: %w\n%s", program, major, err, strings.TrimSpace(complaint.String()))
	}
	return nil
}
