package index

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAReaderLinksNoKafkaAndCanLeaveOutS3(t *testing.T) {
	for tags, wantAWS := range map[string]bool{"": true, "shapeloom_noaws": false} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-tags="+tags, "-deps", ".").CombinedOutput()
		if err != nil {
			t.Fatal(err, string(out))
		}
		if imports := string(out); strings.Contains(imports, "franz-go") || strings.Contains(imports, "github.com/aws/") != wantAWS {
			t.Errorf("with the tags %q, index imports:\n%s", tags, imports)
		}
	}
}
