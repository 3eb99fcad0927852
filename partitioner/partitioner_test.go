package partitioner

import (
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
)

func TestCredentialsGoOnlyToTheirOwnRegistry(t *testing.T) {
	options := Options{Registry: "https://user:secret@old.example"}
	for planned, want := range map[string]string{
		"https://old.example": options.Registry,
		"https://new.example": "https://new.example",
	} {
		if got := options.registry(&manifest.Settings{Registry: planned}); got != want {
			t.Errorf("the plan names %s, and %s is asked", planned, got)
		}
	}
}
