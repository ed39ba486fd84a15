// Package manual_test holds the manual to the code: its links lead somewhere, its names exist,
// its Go blocks are quotations of code that compiles, and its tutorial prints what it shows.
package manual_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// A page is a Markdown file, split at its fences.
type page struct {
	path   string
	prose  string
	blocks []block
}

type block struct {
	language, text string
	// before is the page's prose up to the block.
	before string
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func readPage(t *testing.T, path string) page {
	p, text, from := page{path: path}, read(t, path), 0
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		p.prose += text[from:at[0]]
		p.blocks = append(p.blocks, block{language: text[at[2]:at[3]], text: text[at[4]:at[5]], before: p.prose})
		from = at[1]
	}
	p.prose += text[from:]
	return p
}

func pages(t *testing.T) (all []page) {
	for _, path := range files(t, ".md") {
		all = append(all, readPage(t, path))
	}
	return all
}

// manual leaves out pages such as the changelog, which may name what no longer exists.
func manual(t *testing.T) (all []page) {
	for _, p := range pages(t) {
		if strings.HasPrefix(p.path, "docs/") || p.path == "README.md" || p.path == "CONTRIBUTING.md" {
			all = append(all, p)
		}
	}
	return all
}

// files lists the module's own files with an extension, by their paths from its root.
func files(t *testing.T, extension string) (paths []string) {
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata" || path == "out"):
			return fs.SkipDir
		case strings.HasSuffix(path, extension):
			paths = append(paths, path)
		}
		return nil
	})
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func read(t *testing.T, path string) string {
	text, err := fs.ReadFile(os.DirFS(root), path)
	require.NoError(t, err)
	return string(text)
}

var indentation = regexp.MustCompile(`(?m)^\t+`)

// wholeLines prepares code so that one text contains another only as a run of whole lines.
func wholeLines(code string) string { return "\n" + indentation.ReplaceAllString(code, "") }
