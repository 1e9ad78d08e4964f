// Package secret makes tokens' secrets.
package secret

import "crypto/rand"

// New returns 130 random bits, with a prefix that secret scanners can look for.
func New() string { return "ry_" + rand.Text() }
