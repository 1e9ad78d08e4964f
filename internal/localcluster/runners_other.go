//go:build !linux

package localcluster

import "context"

// killRunners has nothing to do where no agent can run.
func killRunners(context.Context, string) error { return nil }
