package job

import (
	"fmt"
	"maps"
	"math"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// FieldError says which field of a spec is wrong, and how.
type FieldError struct {
	Field   string // such as roles.train.nodes; empty for the whole
	Line    int    // in the job file; 0 if there was none
	Message string
}

func (e *FieldError) Error() string {
	text := e.Message
	if e.Field != "" {
		text = e.Field + ": " + text
	}
	if e.Line > 0 {
		text = fmt.Sprintf("line %d: %s", e.Line, text)
	}
	return text
}

const maxNameLength = 128

var (
	rolePattern   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$`)
	digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Validate returns a *FieldError for the first field that no cluster could run.
func (s Spec) Validate() error {
	var v validator
	v.name("name", s.Name)
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		v.require(key != "" && !strings.Contains(key, "="), "labels."+key, "a label's key must not be empty or hold =")
		v.name("labels."+key, key)
		v.name("labels."+key, s.Labels[key])
	}
	v.between("priority", s.Priority, math.MinInt32, math.MaxInt32)
	v.between("max_restarts", s.MaxRestarts, 0, math.MaxInt32)
	v.require(s.Grace <= MaxGrace, "grace", "must be at most 24h, not %s", s.Grace)
	v.require(s.HangTimeout == 0 || s.HangTimeout >= Duration(time.Second), "hang_timeout", "must be at least 1s, or 0 for none, not %s", s.HangTimeout)
	v.require(s.Store == StoreInRunner || s.Store == StoreInRank0, "store", "must be runner or rank0, not %q", s.Store)
	v.between("master_port", s.MasterPort, 0, math.MaxUint16)
	v.text("python", s.Python)
	v.text("setup", s.Setup)
	v.links(s.Links)
	v.require(!s.Launcher || !s.VirtualLocalRank, "virtual_local_rank", "cannot go with launcher, which numbers its own workers")
	v.text("workdir", s.Workdir)
	v.require(s.Workdir == "" || path.IsAbs(s.Workdir), "workdir", "must be an absolute path, not %q", s.Workdir)
	v.require(s.Bundle == "" || digestPattern.MatchString(s.Bundle), "bundle", "must be a SHA-256 in lower-case hex")
	v.require(!s.Ship && s.Bundle == "" || !s.InPlace && s.Workdir == "", "ship",
		"a job is either shipped (ship, bundle) or run in place (in_place, workdir), not both")
	for _, name := range s.On {
		v.require(name != "", "on", "holds an empty node name")
		v.name("on", name)
	}
	v.gpus("gpus_per_rank", s.GPUsPerRank)
	v.jobEnv("env", s.Env)
	v.env("base_env", s.BaseEnv)
	v.require(len(s.Roles) > 0, "roles", "a job needs at least one role, such as roles: {train: {command: [python, train.py]}}")
	v.require(len(s.Roles) <= MaxRoles, "roles", "a job has at most %d roles, not %d", MaxRoles, len(s.Roles))
	for _, role := range s.Roles {
		v.role(s, role)
	}
	if v.first == nil {
		return nil
	}
	return v.first
}

// GPUsFor returns the role's gpus_per_rank, or else the job's, or else nil.
func (s Spec) GPUsFor(role Role) *int {
	if role.GPUsPerRank != nil {
		return role.GPUsPerRank
	}
	return s.GPUsPerRank
}

// validator keeps the first complaint.
type validator struct{ first *FieldError }

func (v *validator) require(holds bool, field, format string, args ...any) {
	if !holds && v.first == nil {
		v.first = &FieldError{Field: field, Message: fmt.Sprintf(format, args...)}
	}
}

func (v *validator) role(s Spec, role Role) {
	field := "roles." + role.Name
	v.require(rolePattern.MatchString(role.Name), field, "a role's name is up to 63 letters, digits, '_', '.' and '-'")
	v.require(len(role.Command) > 0 && role.Command[0] != "", field+".command", "a role needs a command")
	for _, word := range role.Command {
		v.text(field+".command", word)
	}
	v.require(len(s.On) == 0 || role.Nodes.Min <= len(s.On), field+".nodes",
		"needs %d nodes, but \"on\" allows only %d", role.Nodes.Min, len(s.On))
	v.gpus(field+".gpus_per_rank", role.GPUsPerRank)
	gpus := s.GPUsFor(role)
	v.require(role.RanksPerNode.Per != PerGPU || gpus == nil || *gpus > 0, field+".ranks_per_node",
		"cannot be gpu while gpus_per_rank is 0")
	v.jobEnv(field+".env", role.Env)
}

func (v *validator) links(links map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(links)) {
		field, target := "links."+name, links[name]
		v.text(field, name+target)
		v.require(filepath.IsLocal(name) && path.Clean(name) != ".", field, "a link's name must be a path inside the job's folder, such as data")
		v.require(path.IsAbs(target) || strings.HasPrefix(target, "~/"), field, "must be an absolute path on the nodes, or start with ~/, not %q", target)
		for other := range links {
			v.require(other == name || !strings.HasPrefix(path.Clean(name)+"/", path.Clean(other)+"/"), field, "lies within the link %s", other)
		}
	}
}

func (v *validator) between(field string, value, least, most int) {
	v.require(least <= value && value <= most, field, "must be from %d to %d, not %d", least, most, value)
}

func (v *validator) gpus(field string, count *int) {
	if count != nil {
		v.between(field, *count, 0, MaxGPUsPerRank)
	}
}

// text is anything that both exec and JSON carry unchanged.
func (v *validator) text(field, value string) {
	v.require(utf8.ValidString(value), field, "is not valid UTF-8")
	v.require(!strings.ContainsRune(value, 0), field, "must not hold a NUL character")
}

func (v *validator) name(field, value string) {
	v.text(field, value)
	v.require(!strings.ContainsFunc(value, unicode.IsControl), field, "must not hold control characters")
	v.require(utf8.RuneCountInString(value) <= maxNameLength, field, "must be at most %d characters long", maxNameLength)
}

func (v *validator) env(field string, env map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(env)) {
		v.require(key != "" && !strings.Contains(key, "="), field+"."+key, "a variable's name must not be empty or hold =")
		v.text(field+"."+key, key)
		v.text(field+"."+key, env[key])
	}
}

func (v *validator) jobEnv(field string, env map[string]string) {
	v.env(field, env)
	_, picksGPUs := env["CUDA_VISIBLE_DEVICES"]
	v.require(!picksGPUs, field+".CUDA_VISIBLE_DEVICES",
		"Rankyard sets this, so that no two jobs get the same GPU; ask for GPUs with gpus_per_rank")
}
