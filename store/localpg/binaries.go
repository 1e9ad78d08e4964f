package localpg

import (
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const oldestMajor = 15

// BinVariable names the one folder to take Postgres's programs from.
const BinVariable = "RANKYARD_POSTGRES_BIN"

// findBinaries returns the folder of a Postgres of the given major version, or of
// any that is new enough if that is 0.
func findBinaries(ctx context.Context, major int, dataDir string) (string, error) {
	var others []string
	for folder := range installations(ctx) {
		found := majorOf(ctx, folder)
		if found != 0 && found == major || major == 0 && found >= oldestMajor {
			return folder, nil
		}
		if note := fmt.Sprintf("%d in %s", found, folder); found != 0 && !slices.Contains(others, note) {
			others = append(others, note)
		}
	}
	installed := "none was found"
	if len(others) > 0 {
		installed = "found only " + strings.Join(others, ", ")
	}
	if only := os.Getenv(BinVariable); only != "" {
		installed += fmt.Sprintf(" (%s is %s)", BinVariable, only)
	}
	if major == 0 {
		return "", fmt.Errorf("the server needs Postgres %d or later, and %s. Install it with\n\n%s\n\nor pass --database-url",
			oldestMajor, installed, installCommands(0))
	}
	return "", fmt.Errorf("the data in %s needs Postgres %d, and %s. The data has not been touched. Install that version with\n\n%s\n\n"+
		"or convert the data with pg_upgrade", dataDir, major, installed, installCommands(major))
}

// installations yields folders that hold both postgres and initdb, the preferred first.
func installations(ctx context.Context) iter.Seq[string] {
	return func(yield func(string) bool) {
		for folder := range likelyFolders(ctx) {
			program, err := filepath.EvalSymlinks(filepath.Join(folder, "postgres"))
			if err != nil || !filepath.IsAbs(program) {
				continue
			}
			folder = filepath.Dir(program)
			if _, err := os.Stat(filepath.Join(folder, "initdb")); err == nil && !yield(folder) {
				return
			}
		}
	}
}

func likelyFolders(ctx context.Context) iter.Seq[string] {
	if only := os.Getenv(BinVariable); only != "" {
		only, _ = filepath.Abs(only)
		return slices.Values([]string{only})
	}
	folders := filepath.SplitList(os.Getenv("PATH"))
	if bindir, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		folders = append(folders, strings.TrimSpace(string(bindir)))
	}
	patterns := []string{
		"/usr/lib/postgresql/*/bin", // Debian
		"/usr/pgsql-*/bin",          // the Postgres project's RPMs
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin", "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	}
	home, _ := os.UserHomeDir()
	condaRoots := []string{os.Getenv("CONDA_PREFIX"), os.Getenv("MAMBA_ROOT_PREFIX"), "/opt/conda"}
	for _, name := range []string{"miniforge3", "miniconda3", "anaconda3", "micromamba", ".conda", ".local/share/mamba"} {
		condaRoots = append(condaRoots, filepath.Join(home, name))
	}
	for _, root := range condaRoots {
		if filepath.IsAbs(root) {
			patterns = append(patterns, filepath.Join(root, "bin"), filepath.Join(root, "envs/*/bin"))
		}
	}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches) // the newest version first
		folders = append(folders, matches...)
	}
	return slices.Values(folders)
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// majorOf returns 0 if the program does not run.
func majorOf(ctx context.Context, folder string) int {
	output, _ := exec.CommandContext(ctx, filepath.Join(folder, "postgres"), "--version").Output()
	match := versionLine.FindSubmatch(output)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}

// installCommands words the commands for this system; major 0 means any version.
func installCommands(major int) string {
	versioned := func(separator string) string {
		if major == 0 {
			return "postgresql"
		}
		return fmt.Sprint("postgresql", separator, major)
	}
	system := "sudo apt-get install " + versioned("-")
	if runtime.GOOS == "darwin" {
		system = "brew install " + versioned("@")
	} else if _, err := exec.LookPath("dnf"); err == nil {
		system = "sudo dnf install " + versioned("") + "-server"
	}
	return fmt.Sprintf("    %s\n    conda install -c conda-forge %s    # or this, without root", system, versioned("="))
}
