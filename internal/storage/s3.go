package storage

import (
	"errors"
	"fmt"
)

func openS3(at Location, _ map[string]string) (Store, error) {
	return nil, fmt.Errorf("%s: %w", at, errors.ErrUnsupported)
}
