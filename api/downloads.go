package api

import (
	"bufio"
	"context"
	"encoding/csv"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/store"
)

const (
	rowsPerRead = 10_000
	instant     = "2006-01-02T15:04:05.000Z"
)

// download calls turn until no more follows. A failure breaks the connection, or part of a file would pass for the whole.
func download(name, contentType, head string, turn func(w *bufio.Writer) (more bool, err error)) direct {
	return func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", contentType+"; charset=utf-8")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		out := bufio.NewWriterSize(w, 64<<10)
		_, err := out.WriteString(head)
		for more := true; more && err == nil; {
			if more, err = turn(out); err == nil {
				err = out.Flush()
			}
		}
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		return nil
	}
}

func (s *server) DownloadLogs(ctx context.Context, request openapi.DownloadLogsRequestObject) (openapi.DownloadLogsResponseObject, error) {
	params, after := request.Params, int64(0)
	filter := store.LogFilter{Job: request.ID, Attempt: params.Attempt, Role: params.Role, Rank: params.Rank, Search: valueOr(params.Search, "")}
	return download(request.ID+".log", "text/plain", "", func(w *bufio.Writer) (bool, error) {
		lines, more, err := s.Store.Logs(ctx, filter, after, rowsPerRead)
		for _, line := range lines {
			fmt.Fprintf(w, "%s %d %s/%d %s\n", line.At.UTC().Format(instant), line.Attempt, line.Role, line.Rank, words.Printable(line.Text))
			after = line.ID
		}
		return more, err
	}), s.checkJob(ctx, request.ID)
}

func (s *server) DownloadMetrics(ctx context.Context, request openapi.DownloadMetricsRequestObject) (openapi.DownloadMetricsResponseObject, error) {
	const head = "\ufeffname,step,value,time,attempt,role,rank\r\n" // without the mark, Excel takes it for the system's code page
	params, after := request.Params, int64(0)
	source := store.LogFilter{Job: request.ID, Attempt: params.Attempt, Role: params.Role, Rank: params.Rank}
	return download(request.ID+".csv", "text/csv", head, func(w *bufio.Writer) (bool, error) {
		points, more, err := s.Store.Metrics(ctx, store.MetricFilter{LogFilter: source, Name: params.Name}, after, rowsPerRead)
		table := csv.NewWriter(w) // which writes through, so the flush tells of any error
		table.UseCRLF = true
		for _, p := range points {
			_ = table.Write([]string{
				textCell(p.Name), strconv.FormatInt(p.Step, 10), numberCell(p.Value), p.At.UTC().Format(instant),
				strconv.Itoa(p.Attempt), textCell(p.Role), strconv.Itoa(p.Rank),
			})
			after = p.ID
		}
		return more, err
	}), s.checkJob(ctx, request.ID)
}

// Where the list separator is not the comma, a cell may also begin after one of these.
var otherSeparators = strings.NewReplacer(";=", ";'=", ";+", ";'+", ";-", ";'-", ";@", ";'@", "\t", " ", "\n", " ")

// textCell keeps a spreadsheet from taking text for a formula.
func textCell(text string) string {
	text = otherSeparators.Replace(words.Printable(text))
	if strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}

func numberCell(value float64) string {
	return strings.TrimPrefix(strconv.FormatFloat(value, 'g', -1, 64), "+")
}
