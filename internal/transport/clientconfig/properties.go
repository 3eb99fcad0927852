package clientconfig

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"

	java "github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// properties are a file's settings, and the options of its JAAS line under
// jaasPrefix. Settings that are not about connecting are never asked for.
type properties map[string]string

const jaasPrefix = "jaas:"

// get returns the first of the keys that has a value.
func (p properties) get(keys ...string) string {
	for _, key := range keys {
		if p[key] != "" {
			return p[key]
		}
	}
	return ""
}

var (
	librdkafkaKey = regexp.MustCompile(
		`(?m)^\s*(sasl\.(username|password|oauthbearer\.client\.secret)|ssl\.(ca|key|certificate)\.location)\s*=`)
	jaasOption = regexp.MustCompile(`([\w.-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

func readProperties(path string) (properties, error) {
	if path == "" {
		return properties{}, nil
	}
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, err
	}
	// Java reads Latin-1 with escapes, and librdkafka's tools take the bytes as they are.
	loader := java.Loader{Encoding: java.ISO_8859_1, DisableExpansion: true}
	if librdkafkaKey.Match(text) && !bytes.Contains(text, []byte("sasl.jaas.config")) {
		loader.Encoding, text = java.UTF8, bytes.ReplaceAll(text, []byte(`\`), []byte(`\\`))
	}
	loaded, err := loader.LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf(`%s is not a properties file: look for a stray backslash, which is written \\`, path)
	}
	p := properties{}
	for key, value := range loaded.Map() {
		p[key] = strings.TrimSpace(value)
	}
	if p["config.providers"] != "" {
		return nil, fmt.Errorf("%s: config.providers is not supported: give secrets in the file or in SHAPELOOM_SASL_PASSWORD", path)
	}
	for _, option := range jaasOption.FindAllStringSubmatch(p["sasl.jaas.config"], -1) {
		p[jaasPrefix+option[1]] = jaasEscape.ReplaceAllString(option[2]+option[3], "$1") + option[4]
	}
	return p, nil
}
