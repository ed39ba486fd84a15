package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A guard decides who may use the API. Besides checking the token, it keeps out web
// pages that would use a visitor's browser to reach a private address.
type guard struct {
	// tokenHash is nil if the API is read-only. Hashes have one length, so comparing
	// them does not give away the token's.
	tokenHash []byte
	hosts     []string
	origins   http.CrossOriginProtection
}

func (g *guard) setToken(token string) {
	g.tokenHash = nil
	if strings.TrimSpace(token) != "" {
		g.tokenHash = hash(token)
	}
}

func hash(token string) []byte {
	sum := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return sum[:]
}

func (g *guard) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(hash(token), g.tokenHash) == 1
}

// read lets through all but the pages of other sites.
func (g *guard) read(next endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		// CrossOriginProtection passes every GET, so it is asked as if this were a POST.
		asPost := *r
		asPost.Method = http.MethodPost
		if g.origins.Check(&asPost) != nil {
			return refuse(http.StatusForbidden, "requests from the pages of other sites are refused")
		}
		if g.mayBeRebound(r) {
			return refuse(http.StatusForbidden, "the host name %q is refused over plain HTTP; use HTTPS or an IP address, or allow it with admin.Hosts", hostName(r.Host))
		}
		return next(w, r)
	}
}

// change also demands the token.
func (g *guard) change(next endpoint) endpoint {
	return g.read(func(w http.ResponseWriter, r *http.Request) error {
		if g.tokenHash == nil {
			return refuse(http.StatusForbidden, "the API is read-only; to allow changes, give its handler an admin.Token")
		}
		if !g.hasToken(r) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="reprise"`)
			return refuse(http.StatusUnauthorized, "the token is missing or wrong; send it as \"Authorization: Bearer TOKEN\"")
		}
		return next(w, r)
	})
}

// privateSuffixes end the names that nobody can register.
var privateSuffixes = []string{".localhost", ".local", ".internal", ".svc"}

// mayBeRebound says whether r could come from a page whose owner has pointed its name
// at this process (DNS rebinding), which makes it same-origin to the browser. Such a
// page has a public name, no token, and no certificate that this process would show.
//
// Browsers send Sec-Fetch-Site only to HTTPS and localhost, and scripts cannot set it.
// So it vouches for HTTPS where a proxy has ended that, and for clients that are not
// browsers.
func (g *guard) mayBeRebound(r *http.Request) bool {
	if r.TLS != nil || r.Header.Get("Sec-Fetch-Site") != "" || g.hasToken(r) {
		return false
	}
	name := hostName(r.Host)
	if _, err := netip.ParseAddr(name); err == nil || !strings.Contains(name, ".") || slices.Contains(g.hosts, name) {
		return false
	}
	return !slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func hostName(hostAndPort string) string {
	name := (&url.URL{Host: strings.TrimSpace(hostAndPort)}).Hostname()
	return strings.ToLower(strings.TrimSuffix(name, "."))
}
