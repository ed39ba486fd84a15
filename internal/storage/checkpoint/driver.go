package checkpoint

import (
	"context"
	"path/filepath"

	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// A Driver stands for a place for checkpoints in a configuration. It has no
// methods, so users can pass one on without anything here being promised to them.
type Driver struct {
	place   string
	connect ConnectFunc
}

// A ConnectFunc returns Objects that fail at once, also in calls under way, when
// ctx has ended or after disconnect.
type ConnectFunc func(ctx context.Context) (objects Objects, disconnect func(), err error)

// NewDriver wraps the ConnectFunc of a place, such as a bucket's address.
func NewDriver(place string, connect ConnectFunc) *Driver { return &Driver{place, connect} }

// Place names where a driver, or else a folder, keeps checkpoints. It is empty for neither.
func Place(d *Driver, dir string) string {
	if d != nil && d.connect != nil {
		return d.place
	}
	if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
		return absolute
	}
	return dir
}

// Connect returns a driver's Objects. A nil or zero Driver is the folder dir.
func Connect(ctx context.Context, d *Driver, dir string) (objects Objects, disconnect func(), err error) {
	if d == nil || d.connect == nil {
		return Folder(disk.OS, dir), func() {}, nil
	}
	return d.connect(ctx)
}
