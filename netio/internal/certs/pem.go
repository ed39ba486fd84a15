package certs

// Package pem of the standard library passes over a block that it cannot read. An
// authority behind a byte order mark, indented, or cut short would be lost in silence.

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

type block struct{ label, body string }

// findBlocks returns the blocks whose label ends in kind, of which there is at least one.
func findBlocks(text, kind string) (found []block, err error) {
	// PEM is ASCII, so this reads UTF-16 too, and line ends that stayed escaped in JSON.
	text = strings.NewReplacer("\x00", "", `\r`, "\r", `\n`, "\n").Replace(text)
	for i, part := range strings.Split(text, "-----BEGIN ")[1:] {
		label, rest, _ := strings.Cut(part, "-----")
		body, _, whole := strings.Cut(rest, "-----END "+label+"-----")
		if !whole {
			return nil, fmt.Errorf("PEM block %d is cut short", i+1)
		}
		if strings.HasSuffix(label, kind) {
			found = append(found, block{label, body})
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("it holds no %s in PEM form; convert DER or PKCS #12 with openssl", strings.ToLower(kind))
	}
	return found, nil
}

func (b block) decode() ([]byte, error) {
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(b.body), ""))
	if err != nil {
		return nil, errors.New("its base64 is damaged")
	}
	return der, nil
}
