package job

import (
	"maps"
	"slices"
)

// DeletionOf returns the built-in job that deletes a checkpoint or an index's version, with the variables
// of the job that saved it. It runs on every node that has a copy, or else on any one.
func DeletionOf(c Checkpoint, saver Spec) Spec {
	spec, role := NewSpec(), NewRole("delete")
	spec.Builtin, spec.Name = true, "delete-checkpoint"
	spec.Labels = map[string]string{"builtin": spec.Name, "checkpoint": c.ID}
	spec.Env, role.Env = saver.Env, saver.Roles.Named(c.Role).Env
	if c.Kind == OfIndex {
		spec.Name = "delete-index-version"
		spec.Labels = map[string]string{"builtin": spec.Name, "version": c.ID}
		role.Env = map[string]string{}
		for _, each := range slices.Backward(saver.Roles) { // the runners stored it, for all roles
			maps.Copy(role.Env, each.Env)
		}
	}
	spec.On = slices.Compact(slices.Sorted(slices.Values(c.Nodes)))
	nodes := max(len(spec.On), 1)
	role.Nodes = NodeRange{Min: nodes, Max: nodes}
	role.Command = []string{"rankyard", "checkpoints", "remove", c.Path, c.ID}
	spec.Roles = Roles{role}
	return spec
}
