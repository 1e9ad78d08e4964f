package console

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
)

func TestProgressBarsInAPipe(t *testing.T) {
	line := func(rank, second int, text string, partial bool) client.LogLine {
		return client.LogLine{Rank: rank, At: time.Unix(int64(second), 0), Text: text, Partial: partial, Stream: client.LogLineStreamStderr}
	}
	lines := []client.LogLine{
		line(0, 0, "1%", true), line(1, 0, "waiting", true), line(0, 5, "40%", true), line(0, 11, "80%", true),
		line(0, 12, "90%", true), line(0, 13, "100%", false),
		{Text: "result", Stream: client.LogLineStreamStdout}, {Text: "dropped 3 lines", Stream: client.LogLineStreamRankyard},
	}
	for live, want := range map[bool]string{
		true:  "[0] 80%\n[0] 100%\n[0] rankyard: dropped 3 lines\n[1] waiting\n",
		false: "[0] 100%\n[0] rankyard: dropped 3 lines\n[1] waiting\n",
	} {
		var stdout, stderr strings.Builder
		printer := LogPrinter{Console: &Console{Out: &stdout, Err: &stderr}, Prefix: RankPrefix(client.Job{}), Live: live}
		printer.Print(lines)
		printer.Close()
		assert.Equal(t, "[0] result\n", stdout.String())
		assert.Equal(t, want, stderr.String())
	}
}

func TestTablesKeepTextFromCommandingTheTerminal(t *testing.T) {
	var out strings.Builder
	(&Console{Out: &out}).Table([][]string{{"A", "B"}, {"\x1b[31mred\x1b[0m\x1b]0;title\a", "two\nlines\t!"}, {"x", ""}})
	assert.Equal(t, "A              B\nred\uFFFD]0;title\uFFFD  two lines !\nx\n", out.String())
}
