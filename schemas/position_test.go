package schemas

import "testing"

func TestParsePosition(t *testing.T) {
	for text, want := range map[string]string{
		"earliest": "earliest", "Latest": "latest", "2026-01-31T12:00:00+02:00": "2026-01-31T12:00:00+02:00", "1:75, 0:120": "0:120,1:75",
		"2026-01-31T12:00:00": "", "120": "", "0:-1": "", "0:1,0:2": "", "": "",
	} {
		if p, err := ParsePosition(text); p.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q: %v, %v", text, p, err)
		}
	}
}
