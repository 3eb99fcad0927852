package crs

import (
	"regexp"
	"strings"
	"sync"

	"github.com/shapeloom/shapeloom/schemas"
)

var (
	wktStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^\s*[A-Z_]+(?:CS|CRS)\s*[\[(]`) })
	// wktToken matches an identifier up to its code, a quoted text, or a bracket.
	wktToken = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(?:ID|AUTHORITY)\s*[\[(]\s*"(\w+)"\s*,\s*(?:"(\w+)"|(\w+))|"[^"]*"|[\[\]()]`)
	})
)

// IsWKT reports whether text starts as a system does in WKT 1 or WKT 2.
func IsWKT(text string) bool { return wktStart().MatchString(text) }

// fromWKT names a system by its own code. The codes further in are those of its
// parts, such as the geographic system under a projection.
func fromWKT(text string) (c schemas.CRS, ok bool) {
	depth := 0
	for _, token := range wktToken().FindAllStringSubmatch(text, -1) {
		switch {
		case token[1] != "":
			if depth == 1 && !ok {
				c, ok = named(strings.ToUpper(token[1]), strings.ToUpper(token[2]+token[3]))
			}
			depth++
		case token[0] == "[", token[0] == "(":
			depth++
		case token[0] == "]", token[0] == ")":
			depth--
		}
	}
	return c, ok && depth == 0
}
