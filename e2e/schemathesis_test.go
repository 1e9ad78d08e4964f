//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	schemathesisSeed     = flag.Int("schemathesis.seed", 1, "picks the requests")
	schemathesisExamples = flag.Int("schemathesis.examples", 10, "random requests for each operation")
)

func TestSchemathesisFindsNoFault(t *testing.T) {
	u := newUser(t, map[string]string{"fit.py": `
import numpy, rankyard as ry
checkpoints = ry.Checkpoints({"w": numpy.zeros(1)})
ry.log(1, loss=0.5)
checkpoints.save(1)
checkpoints.wait()
print("done")
`}).running(plainBuild)
	server := u.start("server", "--listen", "127.0.0.1:0")
	port, token := u.logIn(server)
	url := "http://127.0.0.1:" + port
	agent := u.join("box", url, token)
	u.ok("run", "fit.py")
	kill(t, agent.Process.Pid) // nothing may run the commands that it makes up
	u.write(map[string]string{"schemathesis.toml": fmt.Sprintf(`
[checks]
not_a_server_error.expected-statuses = ["2xx", "3xx", "4xx", 503] # the node is away

[dictionaries]
ids.values = [%q, %q]
nodes.values = ["box"]
names.values = ["box", "loss"]

[parameters]
"path.id" = {dictionary = "ids", probability = 0.8}
"path.node" = {dictionary = "nodes", probability = 0.8}
"name" = {dictionary = "names", probability = 0.5}
`, u.job("fit").ID, u.job("fit").LatestCheckpoint.ID)})

	for tags, secret := range map[string]string{
		"--exclude-tag=agents":            strings.TrimSpace(u.ok("tokens", "create", "schemathesis-itself", "--role", "admin", "--user", "admin")),
		"--include-operation-id=joinNode": token,
	} {
		r := u.running("schemathesis").start("run", url+"/openapi.yaml", tags, "--header", "Authorization: Bearer "+secret,
			"--exclude-operation-id-regex", "^follow(Events|Logs)$", // they never end
			// A schema cannot say all that makes a request wrong, such as a cursor that was made up.
			"--exclude-checks", "positive_data_acceptance",
			"--seed", strconv.Itoa(*schemathesisSeed), "--max-examples", strconv.Itoa(*schemathesisExamples),
			"--generation-database", "none", "--suppress-health-check", "all", "--max-redirects", "0", "--no-color").wait()
		assert.Zero(t, r.code, regexp.MustCompile(`(?m)^(.{300}).+`).ReplaceAllString(r.stdout+r.stderr, "$1…"))
		t.Log(r.stdout[max(strings.LastIndex(r.stdout, "Test cases:"), 0):])
	}
	assert.NotContains(t, server.stderr.String(), "level=ERROR")
	assert.NotContains(t, server.stderr.String(), "panic")
}
