// Package rankyard holds the definition of the HTTP API, from which the server's
// routes and every client are generated.
package rankyard

import _ "embed"

// OpenAPI is the text of openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
