package migrations

import (
	"strconv"
	"strings"
)

// Newest returns the schema that this build migrates to.
func Newest() int {
	entries, _ := steps.ReadDir(".") // embedded, and sorted
	digits, _, _ := strings.Cut(entries[len(entries)-1].Name(), "_")
	number, _ := strconv.Atoi(digits)
	return number
}
