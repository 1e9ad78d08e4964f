// Package jobfile reads a job's spec from what users write: a YAML file, or the
// same fields as JSON. Every error is a *job.FieldError.
package jobfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
)

// FromYAML reads a job file. Its errors carry the line.
func FromYAML(data []byte) (job.Spec, error) { return read(parseYAML(data)) }

// FromJSON reads the body of a submission.
func FromJSON(data []byte) (job.Spec, error) { return submitted(parseJSON(data)) }

// Patched returns a spec with the changes of a JSON merge patch: objects merge, and null removes.
func Patched(spec job.Spec, patch []byte) (job.Spec, error) {
	encoded, err := json.Marshal(spec)
	if err != nil {
		return job.Spec{}, err
	}
	original, err := parseJSON(encoded)
	changes, patchErr := parseJSON(patch)
	if err = cmp.Or(err, patchErr); err != nil {
		return job.Spec{}, err
	}
	return submitted(original.patched(changes), nil)
}

func submitted(root *value, err error) (job.Spec, error) {
	spec, err := read(root, err)
	if err == nil && spec.EnvFiles != nil {
		return job.Spec{}, &job.FieldError{Field: "env_file", Message: "only the command line can read your files; send the variables as env"}
	}
	return spec, err
}

func read(root *value, err error) (job.Spec, error) {
	if err != nil {
		return job.Spec{}, err
	}
	spec := job.NewSpec()
	d := decoder{lines: map[string]int{"": root.line}}
	d.spec(field{value: root}, &spec)
	if d.err != nil {
		return job.Spec{}, d.err
	}
	for i, role := range spec.Roles {
		if _, counted := d.lines["roles."+role.Name+".ranks_per_node"]; !counted {
			spec.Roles[i].RanksPerNode = spec.DefaultRanksPerNode(role)
		}
	}
	if invalid, ok := errors.AsType[*job.FieldError](spec.Validate()); ok {
		invalid.Line = d.lineOf(invalid.Field)
		return job.Spec{}, invalid
	}
	return spec, nil
}

func (d *decoder) spec(f field, spec *job.Spec) {
	d.object(f, keys{
		"name":               d.text(&spec.Name),
		"labels":             d.texts(&spec.Labels),
		"priority":           parsed(d, &spec.Priority, parseInt),
		"max_restarts":       parsed(d, &spec.MaxRestarts, parseInt),
		"grace":              parsed(d, &spec.Grace, job.ParseDuration),
		"restartable":        parsed(d, &spec.Restartable, parseBool),
		"hang_timeout":       parsed(d, &spec.HangTimeout, job.ParseDuration),
		"cold":               parsed(d, &spec.Cold, parseBool),
		"env":                d.texts(&spec.Env),
		"env_file":           d.list(&spec.EnvFiles, func(path string) ([]string, error) { return []string{path}, nil }),
		"setup":              d.text(&spec.Setup),
		"links":              d.texts(&spec.Links),
		"launcher":           parsed(d, &spec.Launcher, parseBool),
		"python":             d.text(&spec.Python),
		"store":              d.text((*string)(&spec.Store)),
		"master_port":        parsed(d, &spec.MasterPort, parseInt),
		"on":                 d.list(&spec.On, SplitNames),
		"gpus_per_rank":      parsed(d, &spec.GPUsPerRank, parseOptionalInt),
		"virtual_local_rank": parsed(d, &spec.VirtualLocalRank, parseBool),
		"ship":               parsed(d, &spec.Ship, parseBool),
		"in_place":           parsed(d, &spec.InPlace, parseBool),
		"bundle":             d.text(&spec.Bundle),
		"workdir":            d.text(&spec.Workdir),
		"base_env":           d.texts(&spec.BaseEnv),
		"roles": func(roles field) {
			d.each(roles, func(name string, f field) {
				role := job.NewRole(name)
				d.object(f, d.roleKeys(&role), nil)
				spec.Roles = append(spec.Roles, role)
			})
		},
	}, d.roleKeys(&job.Role{}))
}

func (d *decoder) roleKeys(role *job.Role) keys {
	return keys{
		"nodes":          parsed(d, &role.Nodes, job.ParseNodeRange),
		"ranks_per_node": parsed(d, &role.RanksPerNode, job.ParseRankCount),
		"command":        d.list(&role.Command, splitCommand),
		"env":            d.texts(&role.Env),
		"gpus_per_rank":  parsed(d, &role.GPUsPerRank, parseOptionalInt),
	}
}

// SplitNames reads "box1, box2".
func SplitNames(text string) ([]string, error) {
	names := strings.Split(text, ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names, nil
}
