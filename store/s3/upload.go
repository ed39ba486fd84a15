package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// An object has at most 10,000 pieces, so their size doubles now and then.
const (
	firstPieceBytes   = 8 << 20
	piecesPerDoubling = 2000
	abortTimeout      = 2 * time.Second
)

// An upload holds one piece in memory, so that it can send that piece again.
type upload struct {
	objects *objects
	name    string
	piece   []byte
	id      string // empty until the object outgrows one piece
	sent    []minio.CompletePart
}

func (o *objects) Put(name string, write func(io.Writer) error) error {
	u := &upload{objects: o, name: name}
	err := write(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil && u.id != "" {
		// One short try: if the server is down, a later sweep cleans up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(o.ctx), abortTimeout)
		defer cancel()
		_ = o.core.AbortMultipartUpload(ctx, o.bucket, o.prefix+name, u.id)
	}
	return err
}

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		room := firstPieceBytes<<(len(u.sent)/piecesPerDoubling) - len(u.piece)
		if room == 0 {
			if err := u.sendPiece(); err != nil {
				return len(p) - len(rest), err
			}
			continue
		}
		n := min(room, len(rest))
		u.piece, rest = append(u.piece, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (u *upload) sendPiece() error {
	o, key := u.objects, u.objects.prefix+u.name
	if u.id == "" {
		o.sweep()
	}
	options := minio.PutObjectPartOptions{DisableContentSha256: true}
	options.Md5Base64, options.Sha256Hex = digests(u.piece)
	return o.request("upload", u.name, func(ctx context.Context) (err error) {
		if u.id == "" {
			if u.id, err = o.core.NewMultipartUpload(ctx, o.bucket, key, minio.PutObjectOptions{}); err != nil {
				return err
			}
		}
		number := len(u.sent) + 1
		stored, err := o.core.PutObjectPart(ctx, o.bucket, key, u.id, number, bytes.NewReader(u.piece), int64(len(u.piece)), options)
		if err == nil {
			// The transport may still be reading for a failed try, so no piece is reused.
			u.sent, u.piece = append(u.sent, minio.CompletePart{PartNumber: number, ETag: stored.ETag}), nil
		}
		return err
	})
}

func (u *upload) finish() error {
	o, key := u.objects, u.objects.prefix+u.name
	if u.id == "" {
		return o.putWhole(u.name, u.piece, minio.PutObjectOptions{})
	}
	if err := u.sendPiece(); err != nil {
		return err
	}
	return o.request("upload", u.name, func(ctx context.Context) error {
		_, err := o.core.CompleteMultipartUpload(ctx, o.bucket, key, u.id, u.sent, minio.PutObjectOptions{})
		return err
	})
}

func (o *objects) putWhole(name string, data []byte, options minio.PutObjectOptions) error {
	options.DisableContentSha256 = true // the digest below replaces a signature for each chunk
	md5Base64, sha256Hex := digests(data)
	return o.request("upload", name, func(ctx context.Context) error {
		_, err := o.core.PutObject(ctx, o.bucket, o.prefix+name, bytes.NewReader(data), int64(len(data)), md5Base64, sha256Hex, options)
		return err
	})
}

// digests let the server refuse what was garbled on the way.
func digests(data []byte) (md5Base64, sha256Hex string) {
	short, long := md5.Sum(data), sha256.Sum256(data)
	return base64.StdEncoding.EncodeToString(short[:]), hex.EncodeToString(long[:])
}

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
