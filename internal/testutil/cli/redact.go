package cli

import "regexp"

// A URL that was taken for a path has lost one of its two slashes.
var (
	urlUser  = regexp.MustCompile(`(\w:/{1,2})\S*@`)
	urlQuery = regexp.MustCompile(`(\w:/[^\s?]*)\?[^\s"]+`)
)

// Redact takes the users, passwords and queries out of the URLs in a text.
func Redact(text string) string {
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "${1}xxxxx@"), "${1}?xxxxx")
}
