package records

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/testkit"
)

// parseWhole is the reference: one byte at a time, in one piece. It also returns a part of the error, if there is one.
func parseWhole(content string, isTable bool) (records []string, fault string) {
	const fieldStart, inField, inQuotes, afterQuote, afterPadding = 0, 1, 2, 3, 4
	state, openedOn := fieldStart, 0
	var record []byte
	for i, line := range strings.Split(content, "\n") {
		for state != inQuotes && strings.HasPrefix(line, utf8Mark) {
			if line = line[len(utf8Mark):]; isTable && slices.Equal(fieldsOf([]byte(strings.TrimRight(line, "\r")), ','), []string{"a", "b"}) {
				line = ""
			}
		}
		line = strings.TrimRight(line, "\r")
		for _, b := range []byte(line) {
			switch closed := state == afterQuote || state == afterPadding; {
			case !isTable, b == ' ' && state == fieldStart:
			case b == '"' && state == fieldStart:
				state, openedOn = inQuotes, i+1
			case b == '"' && state == inQuotes:
				state = afterQuote
			case b == '"' && state == afterQuote, state == inQuotes:
				state = inQuotes
			case b == ',':
				state = fieldStart
			case b == ' ' && closed:
				state = afterPadding
			case closed:
				return nil, fmt.Sprintf("opens on line %d is not closed at a field's end: text follows the next one, on line %d;", openedOn, i+1)
			default:
				state = inField
			}
		}
		if record = append(record, line...); state == inQuotes {
			record = append(record, '\n')
			continue
		}
		if strings.Trim(string(record), " \t\r\v\f") != "" {
			records = append(records, string(record))
		}
		state, record = fieldStart, nil
	}
	if state == inQuotes {
		return nil, fmt.Sprintf("opens on line %d is never closed", openedOn)
	}
	return records, ""
}

func checkAgainstReference(t require.TestingT, node Node, body string, isTable bool, splitBytes int64) {
	content, o := "a,b\n"+body, Options{Format: formatText}
	want, fault := parseWhole(content, isTable)
	if isTable {
		o.Format, want = formatCSV, want[min(1, len(want)):]
	}
	require.NoError(t, os.WriteFile(filepath.Join(node.Workdir, "a"), []byte(content), 0o644))
	got, err := load(node, o, splitBytes, "a")
	if fault != "" {
		require.ErrorContains(t, err, fault)
		return
	}
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%q", want), fmt.Sprintf("%q", got))
}

func TestAnySplitGivesTheSameRecords(t *testing.T) {
	t.Parallel()
	node := nodeWith(t, nil)
	pieces := rapid.SampledFrom([]string{"a", "bcd", " ", ",", `"`, `""`, `,"`, `",`, "\"\n", ",\"a\n\nb\",", utf8Mark, "\n", "\n\"", "\r\n", "\r"})
	testkit.Property(t, 600, func(t *rapid.T) {
		body := strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "body"), "")
		checkAgainstReference(t, node, body, rapid.Bool().Draw(t, "isTable"), rapid.Int64Range(1, 40).Draw(t, "splitBytes"))
	})
}

func TestQuotedRowsAcrossBlocks(t *testing.T) {
	var body strings.Builder
	for i := 0; body.Len() < 3*blockBytes; i++ {
		fmt.Fprintf(&body, "%d,\"a\r\n%s\n\"\"\"\r\nplain,%[1]d\n", i, strings.Repeat("b", i%50))
	}
	checkAgainstReference(t, nodeWith(t, nil), body.String(), true, blockBytes*3/2)
}

func FuzzSplits(f *testing.F) {
	f.Add("1,\"x\r\n\"\"\"\n\n2,y", true, uint8(2))
	node := nodeWith(f, nil)
	f.Fuzz(func(t *testing.T, body string, isTable bool, size uint8) {
		if strings.ContainsFunc(body, func(r rune) bool { return r < '\t' || r > '\r' && r < ' ' }) {
			t.Skip("it may be refused as binary")
		}
		checkAgainstReference(t, node, body, isTable, int64(size)+1)
	})
}

func FuzzAnyFile(f *testing.F) {
	names := []string{"a", "a.csv", "a.tsv", "a.json"}
	for i, content := range []string{gzipped("a\n"), utf8Mark + "sep=;\r\"a\r\";b\r1", zstded("a\tb\n1"), "[{}]\n{"} {
		f.Add([]byte(content), uint8(i))
	}
	node := nodeWith(f, nil)
	f.Fuzz(func(t *testing.T, content []byte, choice uint8) {
		name := names[int(choice)%len(names)]
		require.NoError(t, os.WriteFile(filepath.Join(node.Workdir, name), content, 0o644))
		plan, err := surveyed(node, Options{}, 7, name)
		if err != nil {
			require.ErrorContains(t, err, name+": ")
			return
		}
		_, err = recordsOf(node, plan)
		require.NoError(t, err, "what passed its survey can be read")
	})
}
