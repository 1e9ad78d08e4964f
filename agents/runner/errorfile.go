//go:build linux

package runner

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/rankyard/rankyard/agents/runner/ranklog"
)

// readErrorFile reads what torch.distributed.elastic's @record wrote. As in
// PyTorch's own reader, the message is either text or an object with a traceback.
func readErrorFile(path string) (exception ranklog.Exception, ok bool) {
	file, err := os.Open(path)
	if err != nil {
		return exception, false
	}
	defer file.Close()
	info, err := file.Stat()
	var content struct{ Message json.RawMessage }
	if err != nil || json.NewDecoder(io.LimitReader(file, 4<<20)).Decode(&content) != nil {
		return exception, false
	}
	var detail struct {
		Message   string
		ExtraInfo struct {
			Callstack string `json:"py_callstack"`
		}
	}
	if json.Unmarshal(content.Message, &detail) != nil && json.Unmarshal(content.Message, &detail.Message) != nil {
		return exception, false
	}
	firstLine, _, _ := strings.Cut(detail.Message, "\n")
	return ranklog.Exception{
		Message:   firstLine[:min(len(firstLine), ranklog.MaxMessageBytes)],
		Traceback: string(bytes.TrimSpace(ranklog.LastBytes([]byte(detail.ExtraInfo.Callstack)))),
		At:        info.ModTime(), // the timestamp inside has whole seconds only
	}, firstLine != ""
}
