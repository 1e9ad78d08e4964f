// Package systemd holds the units of the server and the agent.
package systemd

import "embed"

// Units has rankyard-agent.service and rankyard-server.service.
//
//go:embed *.service
var Units embed.FS
