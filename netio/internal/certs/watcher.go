// Package certs keeps a process's certificate, key and authorities as their files
// have them, and makes the settings for mutual TLS from them. No error quotes a file.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
)

// maxFileBytes is some ten times a bundle of all public authorities.
const maxFileBytes = 2 << 20

// Files names PEM files. One file may serve in several places.
type Files struct{ Cert, Key, CA string }

// contents holds what those files say.
type contents struct{ cert, key, ca string }

// A Watcher follows the files by reading them. Unlike events or times of change,
// that works however they are replaced: in place, by a rename, or by swapping a link
// to their folder as Kubernetes does.
type Watcher struct {
	files   Files
	current atomic.Pointer[identity]
	// Only Poll uses these.
	inUse, lastRead contents
}

// Load reads the files for the first time.
func Load(files Files) (*Watcher, error) {
	read, err := files.read()
	if err != nil {
		return nil, err
	}
	w := &Watcher{files: files, lastRead: read}
	return w, w.use(read)
}

// Poll takes up new contents once it has read them twice in a row, since a file that
// is half written can look whole. After an error the earlier ones stay in use. Only
// one goroutine may call it.
func (w *Watcher) Poll() (changed bool, err error) {
	read, err := w.files.read()
	stable := read == w.lastRead
	w.lastRead = read
	if !stable || read == w.inUse {
		return false, nil
	}
	if err == nil {
		err = w.use(read)
	}
	return err == nil, err
}

func (w *Watcher) use(read contents) error {
	id, err := newIdentity(w.files, read)
	if err == nil {
		w.inUse = read
		w.current.Store(id)
	}
	return err
}

// Leaf returns the process's certificate.
func (w *Watcher) Leaf() *x509.Certificate { return w.current.Load().own.Leaf }

// ServerConfig returns the settings for one peer that has dialled.
func (w *Watcher) ServerConfig() *tls.Config {
	id := w.current.Load()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.own},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: id.authorities,
		// A resumed session would not show its certificate again.
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
}

// ClientConfig returns the settings for one dial, whose peer's certificate must name host.
func (w *Watcher) ClientConfig(host string) *tls.Config {
	id := w.current.Load()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: host, RootCAs: id.authorities, DynamicRecordSizingDisabled: true,
		// Show it even to a peer that asks for another authority's, so that its log names it.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.own, nil },
	}
}

func (f Files) read() (contents, error) {
	cert, certErr := readFile("tls.cert", f.Cert)
	key, keyErr := readFile("tls.key", f.Key)
	ca, caErr := readFile("tls.ca", f.CA)
	if err := errors.Join(certErr, keyErr, caErr); err != nil {
		return contents{}, err
	}
	return contents{cert, key, ca}, nil
}

func readFile(setting, path string) (string, error) {
	text, err := readRegular(path)
	if err == nil {
		return text, nil
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	switch {
	case path == "":
		return "", fmt.Errorf("%s: it is not set; TLS needs tls.cert, tls.key and tls.ca", setting)
	case mayBeSecret(path):
		return "", fmt.Errorf("%s: it must be the path of a file, not what the file holds: %w", setting, err)
	}
	return "", fmt.Errorf("%s: %s: %w", setting, path, err)
}

// mayBeSecret reports a key, as PEM or base64, that was given in place of its path.
func mayBeSecret(path string) bool {
	const shortestKey = 64 // Ed25519's, in base64
	return strings.Contains(path, "-----") || strings.Contains(path, "\n") || len(path) >= shortestKey && !strings.ContainsAny(path, "._-")
}

func readRegular(path string) (string, error) {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		err = fmt.Errorf("it is over the limit of %d bytes", maxFileBytes)
	}
	return string(data), errors.Join(err, file.Close())
}
