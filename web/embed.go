// Package web holds the dashboard's build, which is committed so that go install
// alone gives the whole product.
package web

import "embed"

// Files holds dist/index.html and dist/assets.
//
//go:embed dist
var Files embed.FS
