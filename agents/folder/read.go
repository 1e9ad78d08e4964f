//go:build linux

package folder

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// send takes the file's length at the start, so one that grows still has an end.
func (f *folder) send(w http.ResponseWriter, r *http.Request, name string) error {
	file, err := f.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (f *folder) digest(w http.ResponseWriter, r *http.Request, name string) error {
	offset, badOffset := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
	length, badLength := strconv.ParseInt(r.URL.Query().Get("length"), 10, 64)
	if err := cmp.Or(badOffset, badLength); err != nil {
		return err
	}
	hash, err := f.hash(name, offset, length)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{"xxh64": fmt.Sprintf("%016x", hash)}) // the server notices by itself
	return nil
}

func (f *folder) hash(name string, offset, length int64) (uint64, error) {
	file, err := f.open(name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	hash := xxhash.New()
	_, err = io.Copy(hash, io.NewSectionReader(file, offset, length))
	return hash.Sum64(), err
}
