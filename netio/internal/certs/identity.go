package certs

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An identity is who this process is, and whom it trusts.
type identity struct {
	own         tls.Certificate
	authorities *x509.CertPool
}

func newIdentity(files Files, read contents) (*identity, error) {
	chain, err := parseCertificates(read.cert)
	if err != nil {
		return nil, fmt.Errorf("tls.cert: %s: %w", files.Cert, err)
	}
	key, err := parseKey(read.key)
	if err != nil {
		return nil, fmt.Errorf("tls.key: %s: %w", files.Key, err)
	}
	authorities, err := parseCertificates(read.ca)
	if err != nil {
		return nil, fmt.Errorf("tls.ca: %s: %w", files.CA, err)
	}
	// People join a chain in either order, so the key picks the leaf.
	leaf := slices.IndexFunc(chain, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(key.Public())
	})
	if leaf < 0 {
		return nil, fmt.Errorf("tls.key: %s is not the key of a certificate in %s", files.Key, files.Cert)
	}
	chain[0], chain[leaf] = chain[leaf], chain[0]

	id := &identity{own: tls.Certificate{PrivateKey: key, Leaf: chain[0]}, authorities: poolOf(authorities)}
	for _, c := range chain {
		id.own.Certificate = append(id.own.Certificate, c.Raw)
	}
	// Peers trust the same authorities, so this finds at once what they would refuse.
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		_, err := chain[0].Verify(x509.VerifyOptions{Roots: id.authorities, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}})
		if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.IncompatibleUsage {
			return nil, fmt.Errorf("tls.cert: %s must allow both serverAuth and clientAuth, since every process dials and is dialled", files.Cert)
		} else if err != nil {
			return nil, fmt.Errorf("tls.cert: %s is not valid under the authorities in %s: %w", files.Cert, files.CA, err)
		}
	}
	return id, nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}

func parseCertificates(text string) ([]*x509.Certificate, error) {
	blocks, err := findBlocks(text, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	certificates := make([]*x509.Certificate, len(blocks))
	for i, b := range blocks {
		if certificates[i], err = x509.ParseCertificate(b.Bytes); err != nil {
			return nil, fmt.Errorf("certificate %d: %w", i+1, err)
		}
	}
	return certificates, nil
}

func parseKey(text string) (crypto.Signer, error) {
	blocks, err := findBlocks(text, "PRIVATE KEY")
	switch {
	case err != nil:
		return nil, err
	case len(blocks) > 1:
		return nil, fmt.Errorf("it holds %d keys, and must hold one", len(blocks))
	case strings.Contains(blocks[0].Type, "ENCRYPTED") || strings.Contains(blocks[0].Headers["Proc-Type"], ",ENCRYPTED"):
		return nil, errors.New("the key has a passphrase; write it without one, as with openssl pkey")
	}
	der := blocks[0].Bytes
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("it is not an RSA, ECDSA or Ed25519 key in PKCS #8, PKCS #1 or SEC 1 form")
}

var boundary = regexp.MustCompile(`\s*(-----(?:BEGIN|END) [^-]*-----)\s*`)

// findBlocks returns the blocks whose type ends in kind, of which there is at least one.
func findBlocks(text, kind string) (found []*pem.Block, err error) {
	text, _, err = transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	// Package pem needs each boundary on a line of its own, and passes over a block that it
	// cannot read. So it gets one at a time, or an authority could be lost in silence.
	text = strings.NewReplacer(`\r`, "\r", `\n`, "\n").Replace(text) // as pasted from JSON
	for i, part := range strings.Split(text, "-----BEGIN ")[1:] {
		block, _ := pem.Decode([]byte(boundary.ReplaceAllString("-----BEGIN "+part, "\n$1\n")))
		if block == nil {
			return nil, fmt.Errorf("PEM block %d is cut short or damaged", i+1)
		}
		if strings.HasSuffix(block.Type, kind) {
			found = append(found, block)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("it holds no %s in PEM form; convert DER or PKCS #12 with openssl", strings.ToLower(kind))
	}
	return found, nil
}
