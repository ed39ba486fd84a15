package configure

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/settings/keyname"
)

const maxFileBytes = 1 << 20

// An entry is a key of a file, with the keys above it joined by dots.
type entry struct {
	line       int
	key, value string
	// list says that the value was a list, whose items now have commas between them.
	list bool
	// fault says why there is no value. It counts only if the key is ours.
	fault error
}

// A lineError is a fault that ends the reading of a file.
type lineError struct {
	line   int
	reason string
}

func (e *lineError) Error() string { return e.reason }

func (l *loader) applyFile(path string) {
	at := func(line int) string { return fmt.Sprintf("%s:%d", path, line) }
	text, err := readText(path)
	if err != nil {
		l.problems = append(l.problems, fmt.Errorf("read the settings: %w", err))
		return
	}
	entries, fault := readYAML(text)
	if fault != nil {
		var flat bool
		entries, flat = readFlat(text)
		if !flat || !isFlinks(path, entries) {
			l.refuse(at(fault.line), fault)
			return
		}
	}
	flinks := isFlinks(path, entries)
	for _, e := range entries {
		name, known := l.names.Find(e.key)
		switch place := at(e.line); {
		case known && flinks:
			l.applyAmongFlinks(place, name, e)
		case known && l.Places[name.Key] != "":
			l.refuse(place, fmt.Errorf("%s is set a second time; the first is at %s", name.Key, l.Places[name.Key]))
		case known:
			l.applyEntry(place, name, e)
		case e.value == "" && e.fault == nil && l.isSection(e.key):
			// All that was below it has become a comment.
		case flinks:
			l.skipFlinks(place, e.key)
		case counterparts[e.key] != "":
			l.refuse(place, fmt.Errorf("%q is a setting of Flink; did you mean %q?", e.key, counterparts[e.key]))
		default:
			l.refuse(place, l.names.Unknown(e.key))
		}
	}
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

func (l *loader) applyEntry(place string, name keyname.Name, e entry) {
	switch {
	case e.fault != nil:
	case e.list && !settings.TakesList(name.Key):
		e.fault = errors.New("it takes one value, not a list")
	case strings.ContainsRune(e.value, utf8.RuneError):
		e.fault = errors.New("the value is not valid text; save the file as UTF-8")
	case strings.HasPrefix(e.value, "“") || strings.HasPrefix(e.value, "‘"):
		e.fault = errors.New(`the value is in typographic quotes; write " instead`)
	default:
		l.set(place, name, e.value)
		return
	}
	l.refuse(place, fmt.Errorf("%s: %w", name.Spelling, e.fault))
}

func (l *loader) isSection(key string) bool {
	section := keyname.Fold(key) + "."
	return slices.ContainsFunc(l.names, func(name keyname.Name) bool { return strings.HasPrefix(keyname.Fold(name.Spelling), section) })
}
