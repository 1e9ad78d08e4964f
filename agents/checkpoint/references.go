//go:build linux

package checkpoint

import (
	"context"
	"fmt"
	"time"

	"github.com/rankyard/rankyard/internal/storage"
)

// searchFor looks for the checkpoint that JOB@STEP or JOB@latest means at this moment.
func (l *lead) searchFor(ctx context.Context, reference string) (*search, error) {
	manifest, err := l.desk.lookUp(ctx, reference)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", reference, err)
	}
	l.desk.attempt.readsFromOthers.Store(true)
	s, err := l.searchAt(ctx, manifest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", reference, err)
	}
	return s, nil
}

func (d *desk) lookUp(ctx context.Context, reference string) (storage.Location, error) {
	config := d.folder.vault.config
	slow := time.AfterFunc(config.Patience/5, func() { d.notice("waiting for the server to say which checkpoint %s is", reference) })
	defer slow.Stop()
	return config.LookUp(ctx, reference)
}
