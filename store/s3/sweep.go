package s3

import (
	"context"
	"strings"
	"time"
)

const (
	// abandonedAfter is far longer than a living worker takes for an upload.
	abandonedAfter = 24 * time.Hour
	sweepUploads   = 1000
)

// sweep aborts the uploads that killed workers left, whose pieces the server would keep
// for ever. It runs at most once an hour. Nothing depends on it, so it tries only once.
func (o *objects) sweep() {
	now := time.Now()
	hour := now.Unix() / int64(time.Hour/time.Second)
	last := o.swept.Swap(hour)
	if last == hour {
		return
	}
	ctx, cancel := context.WithTimeout(o.ctx, o.timeout)
	defer cancel()
	listed, err := o.core.ListMultipartUploads(ctx, o.bucket, o.prefix, "", "", "/", sweepUploads)
	if err != nil {
		return
	}
	for _, upload := range listed.Uploads {
		name, within := strings.CutPrefix(upload.Key, o.prefix)
		// Folders belong to other jobs, and some servers give no time.
		if within && !strings.Contains(name, "/") && !upload.Initiated.IsZero() && now.Sub(upload.Initiated) > abandonedAfter {
			_ = o.core.AbortMultipartUpload(ctx, o.bucket, upload.Key, upload.UploadID)
		}
	}
}
