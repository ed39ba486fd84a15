package certs

import (
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/testca"
)

func text(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, old, with) }
	}
	for name, save := range map[string]func(string) string{
		"a byte order mark": func(s string) string { return "\ufeff" + s },
		"CRLF":              replace("\n", "\r\n"),
		"CR":                replace("\n", "\r"),
		"indented":          replace("\n", " \n\t  "),
		"blank lines":       replace("\n", "\n\n"),
		"one line":          replace("\n", " "),
		"escaped":           replace("\n", `\n`),
		"glued":             replace("-----\n-----", "----------"),
		"no last newline":   strings.TrimSpace,
		"remarks":           replace("-----BEGIN", "Bag Attributes\n  friendlyName: été\n-----BEGIN"),
		"UTF-16": func(s string) string {
			var saved []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
				saved = append(saved, byte(unit), byte(unit>>8))
			}
			return string(saved)
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := Files(testca.New(t, "ours").Issue(t))
			testca.Write(t, files.CA, testca.New(t, "first").PEM+text(t, files.CA)+testca.New(t, "last").PEM)
			clean, err := Load(files)
			require.NoError(t, err)
			for _, path := range []string{files.Cert, files.Key, files.CA} {
				testca.Write(t, path, save(text(t, path)))
			}
			saved, err := Load(files)
			require.NoError(t, err)
			assert.True(t, clean.Leaf().Equal(saved.Leaf()))
			assert.True(t, clean.current.Load().authorities.Equal(saved.current.Load().authorities))
		})
	}
}

func TestOneFileMayHoldTheChainAndAnOlderFormOfKeyInAnyOrder(t *testing.T) {
	ca := testca.New(t, "ours")
	files := Files(ca.Issue(t))
	key, err := parseKey(text(t, files.Key))
	require.NoError(t, err)
	sec1, err := x509.MarshalECPrivateKey(key.(*ecdsa.PrivateKey))
	require.NoError(t, err)
	testca.Write(t, files.Cert, ca.PEM+
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PARAMETERS", Bytes: []byte{6, 0}}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: sec1}))+text(t, files.Cert))
	w, err := Load(Files{files.Cert, files.Cert, files.CA})
	require.NoError(t, err)
	assert.Equal(t, "worker", w.Leaf().Subject.CommonName)
}

func TestBadFilesAreNamedAndNeverQuoted(t *testing.T) {
	ca := testca.New(t, "ours")
	good := Files(ca.Issue(t))
	key := text(t, good.Key)
	secret := strings.Split(key, "\n")[1]
	holding := func(content string) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		testca.Write(t, path, content)
		return path
	}
	withKey := func(key string) Files { return Files{good.Cert, key, good.CA} }
	for _, c := range []struct {
		files Files
		want  string
	}{
		{withKey(""), "tls.key: it is not set"},
		{withKey(good.Key + ".gone"), "key.pem.gone: no such file"},
		{withKey(t.TempDir()), "not a regular file"},
		{withKey(key), "tls.key: it must be the path of a file"},
		{withKey(secret), "tls.key: it must be the path of a file"},
		{withKey(base64.StdEncoding.EncodeToString([]byte(key))), "tls.key: it must be the path of a file"},
		{withKey(holding("")), "holds no private key"},
		{withKey(holding(key[:len(key)/2])), "block 1 is cut short"},
		{withKey(holding(strings.Replace(key, "KEY-----", "KEY", 1))), "block 1 is cut short"},
		{withKey(holding(strings.Replace(key, secret, secret+"!", 1))), "block 1 is cut short or damaged"},
		{withKey(holding(strings.Replace(key, secret, secret[4:], 1))), "not an RSA, ECDSA or Ed25519 key"},
		{withKey(holding(key + key)), "holds 2 keys"},
		{withKey(holding(strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"))), "has a passphrase"},
		{withKey(holding(key + strings.Repeat(" ", maxFileBytes))), "over the limit"},
		{withKey(ca.Issue(t).Key), "is not the key of a certificate in"},
		{Files{good.Key, good.Cert, good.CA}, "holds no certificate"},
		{Files{good.Cert, good.Key, holding(ca.PEM + ca.PEM[:100])}, "block 2 is cut short"},
		{Files{good.Cert, good.Key, holding(testca.New(t, "theirs").PEM)}, "unknown authority"},
		{Files(ca.Issue(t, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })), "has expired"},
		{Files(ca.Issue(t, func(c *x509.Certificate) { c.ExtKeyUsage = c.ExtKeyUsage[:1] })), "both serverAuth and clientAuth"},
	} {
		_, err := Load(c.files)
		if assert.ErrorContains(t, err, c.want) {
			assert.NotContains(t, err.Error(), secret[20:40], c.want)
			assert.NotContains(t, err.Error(), "LS0t", c.want)
		}
	}
}

// pollTwice gives the Watcher the two equal readings that it needs.
func pollTwice(t *testing.T, w *Watcher) (changed bool, err error) {
	changed, err = w.Poll()
	require.NoError(t, err)
	require.False(t, changed, "one reading is not enough")
	return w.Poll()
}

func TestAHalfWrittenFileChangesNothing(t *testing.T) {
	ca := testca.New(t, "ours")
	files, next := Files(ca.Issue(t)), ca.Issue(t)
	w, err := Load(files)
	require.NoError(t, err)
	first, cert := w.Leaf(), text(t, next.Cert)
	for _, part := range []string{"", cert[:len(cert)/2], cert} { // the last still has the old key
		testca.Write(t, files.Cert, part)
		_, err := pollTwice(t, w)
		assert.Error(t, err)
		assert.Same(t, first, w.Leaf())
	}
	testca.Write(t, files.Key, text(t, next.Key))
	changed, err := pollTwice(t, w)
	require.NoError(t, err)
	assert.True(t, changed)
	assert.False(t, first.Equal(w.Leaf()))
	changed, err = w.Poll()
	assert.NoError(t, err)
	assert.False(t, changed)
}

// Kubernetes links each file to ..data/NAME, and renames a new link over ..data.
func TestASwappedLinkIsFollowed(t *testing.T) {
	mount := t.TempDir()
	publish := func(ca string) {
		require.NoError(t, os.Symlink(filepath.Dir(testca.New(t, ca).Issue(t).Cert), filepath.Join(mount, "..data_tmp")))
		require.NoError(t, os.Rename(filepath.Join(mount, "..data_tmp"), filepath.Join(mount, "..data")))
	}
	link := func(name string) string {
		require.NoError(t, os.Symlink(filepath.Join("..data", name), filepath.Join(mount, name)))
		return filepath.Join(mount, name)
	}
	publish("old")
	w, err := Load(Files{link("cert.pem"), link("key.pem"), link("ca.pem")})
	require.NoError(t, err)
	publish("next")
	_, err = pollTwice(t, w)
	require.NoError(t, err)
	assert.Equal(t, "next", w.Leaf().Issuer.CommonName)
}

func FuzzPEM(f *testing.F) {
	files := testca.New(f, "ours").Issue(f)
	f.Add(text(f, files.Cert) + text(f, files.Key))
	f.Fuzz(func(t *testing.T, text string) {
		if certificates, err := parseCertificates(text); err == nil {
			require.NotEmpty(t, certificates)
		}
		if key, err := parseKey(text); err == nil {
			require.NotNil(t, key.Public())
		}
	})
}
