package words

import "regexp"

// A progress bar's brackets, a date, a time of day, and an address in memory.
var passing = regexp.MustCompile(`\[\d+:\d[^\]]*\]|\d{4}-\d\d-\d\d|\d+:\d\d:\d\d([.,]\d+)?|0x[0-9a-f]{6,}`)

// Timeless removes from a program's output what differs between two runs that do the same.
func Timeless(text string) string { return passing.ReplaceAllString(text, "") }
