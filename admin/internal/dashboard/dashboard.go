// Package dashboard holds the page that shows the admin API's answers. Its scripts are
// plain modules, served as they are written. All its URLs are relative, so it works
// under any prefix.
package dashboard

import (
	"embed"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// Policy is the content security policy. The page may load only its own files, and
// the browser refuses to parse any string that a script gives it as markup.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed index.html
	page []byte
	//go:embed assets
	assets embed.FS
)

// contentTypes does not depend on the machine's table, as package mime's answers do.
var contentTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// File returns a handler for the file at a path below the mount point, if there is one.
func File(name string) (http.Handler, bool) {
	if name == "/" {
		return http.HandlerFunc(servePage), true
	}
	content, err := assets.ReadFile(strings.TrimPrefix(name, "/"))
	if err != nil {
		return nil, false
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { send(w, contentTypes[path.Ext(name)], content) }), true
}

func servePage(w http.ResponseWriter, r *http.Request) {
	// Relative URLs need the slash after the prefix. Only RequestURI still has the prefix,
	// and the redirect is relative since a proxy may have taken off another.
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil && asked.Path != "" && !strings.HasSuffix(asked.Path, "/") {
		target := url.URL{Path: "./" + path.Base(asked.Path) + "/", RawQuery: asked.RawQuery}
		w.Header().Set("Location", target.String())
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	send(w, "text/html; charset=utf-8", page)
}

func send(w http.ResponseWriter, contentType string, content []byte) {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(content) // If the browser has gone, there is nobody to tell.
}
