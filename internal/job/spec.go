// Package job holds the types that describe a job: what was asked for, where it
// was placed, and what became of it. Their JSON forms are stored in Postgres and
// sent to agents, so fields may be added but never renamed.
package job

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

// DefaultGrace is the time from SIGTERM to SIGKILL, as under torchrun.
const DefaultGrace = Duration(30 * time.Second)

// Spec is what a user submits. Package jobfile reads one from untrusted text.
type Spec struct {
	Name             string            `json:"name,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	Priority         int               `json:"priority"`
	MaxRestarts      int               `json:"max_restarts"`
	Grace            Duration          `json:"grace"`
	Restartable      bool              `json:"restartable,omitempty"`
	HangTimeout      Duration          `json:"hang_timeout,omitempty"`
	Cold             bool              `json:"cold,omitempty"`
	Env              map[string]string `json:"env,omitempty"`
	EnvFiles         []string          `json:"-"` // the command line reads them into Env
	Python           string            `json:"python,omitempty"`
	Setup            string            `json:"setup,omitempty"`
	Links            map[string]string `json:"links,omitempty"` // from a name in the job's folder to a path on each node
	Launcher         bool              `json:"launcher,omitempty"`
	Store            StoreHost         `json:"store"`
	MasterPort       int               `json:"master_port,omitempty"`
	On               []string          `json:"on,omitempty"`
	GPUsPerRank      *int              `json:"gpus_per_rank,omitempty"`
	VirtualLocalRank bool              `json:"virtual_local_rank,omitempty"`
	Ship             bool              `json:"ship,omitempty"`
	InPlace          bool              `json:"in_place,omitempty"`
	Bundle           string            `json:"bundle,omitempty"`
	Workdir          string            `json:"workdir,omitempty"`
	BaseEnv          map[string]string `json:"base_env,omitempty"`
	Roles            Roles             `json:"roles"`
	// Builtin marks a job that the server made itself. It runs the runner's own binary, and takes no slot.
	Builtin bool `json:"builtin,omitempty"`
}

// NewSpec returns a spec with the defaults and no roles.
func NewSpec() Spec {
	return Spec{Grace: DefaultGrace, Store: StoreInRunner}
}

// DefaultRanksPerNode is one, but a launcher that says nothing of its size gets whole nodes.
func (s Spec) DefaultRanksPerNode(role Role) RankCount {
	if s.Launcher && s.GPUsFor(role) == nil {
		return RankCount{Per: PerGPUOrCPU}
	}
	return RankCount{Exactly: 1}
}

// Hidden stands for the value of another user's variable.
const Hidden = "(hidden)"

// WithoutValues returns a copy that has only its variables' names.
func (s Spec) WithoutValues() Spec {
	hide := func(env map[string]string) map[string]string {
		env = maps.Clone(env)
		for name := range env {
			env[name] = Hidden
		}
		return env
	}
	s.Env, s.BaseEnv, s.Roles = hide(s.Env), nil, slices.Clone(s.Roles)
	for i, role := range s.Roles {
		s.Roles[i].Env = hide(role.Env)
	}
	return s
}

// StoreHost says who hosts PyTorch's store.
type StoreHost string

// The hosts of PyTorch's store.
const (
	StoreInRunner StoreHost = "runner"
	StoreInRank0  StoreHost = "rank0"
)

// Role is a command and how many ranks run it. Each role is its own PyTorch world.
type Role struct {
	Name         string            `json:"-"`
	Nodes        NodeRange         `json:"nodes"`
	RanksPerNode RankCount         `json:"ranks_per_node"`
	Command      []string          `json:"command"`
	Env          map[string]string `json:"env,omitempty"`
	GPUsPerRank  *int              `json:"gpus_per_rank,omitempty"`
}

// NewRole returns a role of one rank on one node, with no command.
func NewRole(name string) Role {
	return Role{Name: name, Nodes: NodeRange{Min: 1, Max: 1}, RanksPerNode: RankCount{Exactly: 1}}
}

// Roles is a JSON object whose order matters.
type Roles []Role

// Named returns the role of that name, or the zero Role.
func (roles Roles) Named(name string) Role {
	for _, role := range roles {
		if role.Name == name {
			return role
		}
	}
	return Role{}
}

// MarshalJSON writes the roles as an object, in order.
func (roles Roles) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(roles))
	for i, role := range roles {
		object, err := json.Marshal(map[string]Role{role.Name: role})
		if err != nil {
			return nil, err
		}
		members[i] = object[1 : len(object)-1]
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (roles *Roles) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	*roles = nil
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		role := Role{Name: fmt.Sprint(name)}
		if err := decoder.Decode(&role); err != nil {
			return err
		}
		*roles = append(*roles, role)
	}
	return nil
}
