package registry

import (
	"errors"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// CutCredentials splits a registry's address into its URLs and its USER:PASSWORD.
// It does so before anything parses them: errors quote URLs, and secrets often hold a slash.
func CutCredentials(address string) (urls, credentials string, err error) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 {
		return address, "", nil
	}
	scheme, credentials, ok := strings.Cut(address[:at], "://")
	if !ok || strings.Contains(credentials, "://") {
		return "", "", errors.New("give credentials once, as https://USER:PASSWORD@HOST,https://OTHERHOST")
	}
	return scheme + "://" + address[at+1:], credentials, nil
}

// connect takes URLs separated by commas.
func connect(address string) (*sr.Client, error) {
	address, credentials, err := CutCredentials(address)
	if err != nil {
		return nil, err
	}
	var options []sr.ClientOpt
	if user, password, _ := strings.Cut(credentials, ":"); credentials != "" {
		options = append(options, sr.BasicAuth(unescaped(user), unescaped(password)))
	}
	urls := strings.Split(address, ",")
	for i := range urls {
		urls[i] = strings.TrimRight(strings.TrimSpace(urls[i]), "/")
	}
	return sr.NewClient(append(options, sr.URLs(urls...))...)
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
