package main

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/shapeloom/shapeloom/bench/dataset"
)

// launchArgument makes this program measure the command that follows.
const launchArgument = "launch"

// command returns a process that is interrupted, not killed, when ctx ends.
func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

// output runs cmd and returns what it prints. If it fails, the error ends with its last words.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		said := bytes.TrimSpace(append(out, stderr.Bytes()...))
		return nil, fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, said[max(len(said)-3000, 0):])
	}
	return out, nil
}

func quietly(ctx context.Context, args ...string) error {
	_, err := output(command(ctx, args...))
	return err
}

// launched is what the launcher saw of a process.
type launched struct {
	Seconds float64
	Peak    int64
	Output  []byte
}

// launch runs a command and prints its time and peak memory. It is a process of
// its own because Linux counts the parent's memory in a child's peak.
func launch(ctx context.Context, args []string) error {
	cmd, start := command(ctx, args...), time.Now()
	out, err := output(cmd)
	if err != nil {
		return err
	}
	return json.MarshalWrite(os.Stdout, launched{time.Since(start).Seconds(), peakMemory(cmd.ProcessState), out})
}

func measure(ctx context.Context, environment []string, args ...string) (l launched, err error) {
	self, err := os.Executable()
	if err != nil {
		return l, err
	}
	cmd := command(ctx, append([]string{self, launchArgument}, args...)...)
	cmd.Env = append(os.Environ(), environment...)
	out, err := output(cmd)
	if err == nil {
		err = json.Unmarshal(out, &l)
	}
	return l, err
}

// job is what a script in peersFolder is asked to do.
type job struct {
	Action    string      `json:"action"`
	Set       dataset.Set `json:"set"`
	Input     string      `json:"input"`
	Output    string      `json:"output"`
	GroupRows int         `json:"groupRows"`
	Home      string      `json:"home"`
	Brokers   string      `json:"brokers"`
	Files     []string    `json:"files"`
	Windows   windows     `json:"windows"`
}

// ask has a peer do a job.
func (b *bench) ask(ctx context.Context, peer string, j job) (result, error) {
	j.Home = b.home
	argument, err := json.Marshal(j)
	if err != nil {
		return result{}, err
	}
	python := filepath.Join(b.home, "python", "bin", "python")
	args, environment := []string{python}, []string{"HOME=" + b.home, "PYTHONDONTWRITEBYTECODE=1", "PROJ_NETWORK=OFF"}
	switch peer {
	case "gdal", "flatgeobuf":
		peer, args = "gdal", []string{filepath.Join(b.home, "gdal", "bin", "python")}
		environment = append(environment, "PROJ_DATA="+filepath.Join(b.home, "gdal", "share", "proj"))
	case "spark":
		jars, _ := filepath.Glob(filepath.Join(b.home, "jars", "*.jar"))
		args = []string{
			filepath.Join(b.home, "python", "bin", "spark-submit"), "--master", "local[*]", "--driver-memory", "6g",
			"--driver-java-options", "-XX:+UseParallelGC", "--driver-class-path", strings.Join(jars, ":"),
			"--conf", "spark.ui.enabled=false", "--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.local.dir=" + b.scratch,
			"--conf", "spark.sql.warehouse.dir=" + b.scratch,
		}
		environment = append(environment, "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON="+python, "PYSPARK_DRIVER_PYTHON="+python,
			"JAVA_HOME="+filepath.Join(b.home, "jdk", "lib", "jvm"))
	}
	l, err := measure(ctx, environment, append(args, filepath.Join(peersFolder, "peer_"+peer+".py"), string(argument))...)
	if err != nil {
		return result{}, err
	}
	r := result{Peak: l.Peak}
	if j.Action == "build" {
		r.Process = l.Seconds
	}
	printed := bytes.TrimSpace(l.Output)
	err = json.Unmarshal(printed[bytes.LastIndexByte(printed, '\n')+1:], &r)
	return r, err
}
