//go:build linux

package process

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
)

func TestInstalledBinary(t *testing.T) {
	begin(t)
	tryOut(t, filepath.Join(bin, "shapeloom"), "")
}

func TestReleasedBinary(t *testing.T) {
	slow(t)
	begin(t)
	version, folder := "v0.0.0-"+manifest.NewID(), t.TempDir()
	name := filepath.Join(testenv.Root(), "dist", "shapeloom-"+version)
	t.Cleanup(func() {
		for _, file := range must(filepath.Glob(name + "*")) {
			check(t, os.Remove(file))
		}
	})
	if out, err := exec.Command(filepath.Join(testenv.Root(), "scripts", "release"), version, "linux/"+runtime.GOARCH).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run(t, 0, command("tar", "-C", folder, "--strip-components=1", "-xf", name+"-linux-"+runtime.GOARCH+".tar.gz"))
	binary := filepath.Join(folder, "shapeloom")
	tryOut(t, binary, version)
	file := must(elf.Open(binary))
	defer file.Close()
	if libraries := must(file.ImportedLibraries()); len(libraries) > 0 {
		t.Errorf("it is not static: %v", libraries)
	}
}

// tryOut uses a binary as someone would who has nothing else.
func tryOut(t *testing.T, binary, version string) {
	folder := t.TempDir()
	output := func(args ...string) string {
		cmd := command(binary, args...)
		cmd.Dir = folder
		return run(t, 0, cmd).stdout.String()
	}
	if words := strings.Fields(output("--version")); len(words) != 3 || !strings.HasPrefix(words[2], version) {
		t.Errorf("--version printed %q", words)
	}
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		wantIn(t, output("completion", shell), "__complete")
	}
	wantIn(t, output("__complete", "run", "--bro"), "--brokers")
	commands := 0
	for line := range strings.Lines(output("__complete", "")) {
		if name, _, ok := strings.Cut(line, "\t"); ok && name != "help" && name != "completion" {
			commands++
			if _, examples, _ := strings.Cut(output(name, "--help"), "\nExamples:\n"); !strings.Contains(examples, "shapeloom "+name+" ") {
				t.Errorf("the help of %s has no example", name)
			}
		}
	}
	if commands < 13 {
		t.Errorf("completion offers %d commands", commands)
	}
	output("build", writeFile(t, "towns.csv", "name,lon,lat\nOslo,10.75,59.91\nLima,-77.04,-12.05\n"), "-o", "towns")
	wantIn(t, output("query", "towns", "--nearest", "0,50"), "Oslo")
}
