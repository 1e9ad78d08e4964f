// Package version says which build this is.
package version

import (
	"regexp"
	"runtime/debug"
	"strings"
)

// Release is the one place that has the version. pyproject.toml reads it from here.
const Release = "0.1.0"

// String returns Release, and after a + the commit, unless that is the release's tag or is not known.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return describe(info.Main.Version)
	}
	return Release
}

// How the toolchain ends the version of a commit that has no tag.
var untagged = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

// describe takes the module's version, as the Go toolchain stamped it.
func describe(stamped string) string {
	var build []string
	stamped, dirty := strings.CutSuffix(stamped, "+dirty")
	if commit := untagged.FindStringSubmatch(stamped); commit != nil {
		build = append(build, commit[1])
	} else if strings.HasPrefix(stamped, "v") && stamped != "v"+Release {
		build = append(build, stamped)
	}
	if dirty {
		build = append(build, "dirty")
	}
	return strings.TrimSuffix(Release+"+"+strings.Join(build, "."), "+")
}
