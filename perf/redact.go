package main

import "regexp"

// A URL that was taken for a path has lost one of its two slashes.
var (
	urlUser  = regexp.MustCompile(`(\w:/{1,2})\S*@`)
	urlQuery = regexp.MustCompile(`(\w:/[^\s?]*)\?[^\s"]+`)
)

// redact takes the users, passwords and queries out of the URLs in a text.
func redact(text string) string {
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "${1}xxxxx@"), "${1}?xxxxx")
}
