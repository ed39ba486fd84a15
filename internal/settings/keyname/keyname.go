// Package keyname finds the setting that someone meant by a name.
package keyname

import (
	"fmt"
	"strings"
	"unicode"

	edlib "github.com/hbollon/go-edlib"
)

// A Name is one way to spell a setting's key.
type Name struct{ Spelling, Key string }

// IsClonos reports whether the spelling is that of Clonos.
func (n Name) IsClonos() bool { return n.Spelling != n.Key }

// Names holds every spelling, with the keys first.
type Names []Name

// Fold removes the differences of spelling that do not count.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return '.'
		}
		return unicode.ToLower(r)
	}, name)
}

// Find returns the name that was typed.
func (names Names) Find(typed string) (Name, bool) { return names.nearest(typed, 0) }

// Mistyped returns a name so close that nothing else can have been meant. It is for
// places that hold the keys of others too.
func (names Names) Mistyped(typed string) (Name, bool) {
	return names.nearest(typed, min(len(typed)/5, 2))
}

// Similar returns the closest name within a few typing errors.
func (names Names) Similar(typed string) (Name, bool) {
	return names.nearest(typed, min(len(typed)/3, 5))
}

// Suggest returns a similar name, or else the first key that holds what was typed.
func (names Names) Suggest(typed string) (Name, bool) {
	if name, found := names.Similar(typed); found || len(typed) < 4 {
		return name, found
	}
	typed = Fold(typed)
	for _, name := range names {
		if !name.IsClonos() && strings.Contains(Fold(name.Key), typed) {
			return name, true
		}
	}
	return Name{}, false
}

// Unknown returns the error for a name that Find does not know.
func (names Names) Unknown(typed string) error {
	if name, found := names.Suggest(typed); found {
		return fmt.Errorf("unknown setting %.100q; did you mean %q?", typed, name.Spelling)
	}
	return fmt.Errorf("unknown setting %.100q", typed)
}

func (names Names) nearest(typed string, most int) (nearest Name, found bool) {
	typed = Fold(typed)
	for _, name := range names {
		if longer := len(typed) - len(name.Spelling); longer > most || -longer > most {
			continue
		}
		if d := edlib.OSADamerauLevenshteinDistance(typed, Fold(name.Spelling)); d <= most {
			nearest, found, most = name, true, d-1
		}
	}
	return nearest, found
}
