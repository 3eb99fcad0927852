package storetest

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
)

const (
	accessKey = "shapeloom"
	secretKey = "shapeloom-test-secret"
	region    = "us-east-1"
)

// S3 starts a MinIO server on loopback for one test, and returns an empty location
// in it. It calls UseEndpoint, so neither the test nor its parents can be parallel.
func S3(t testing.TB) (location string) {
	t.Helper()
	program, dir, address := testenv.Program(t, "minio"), t.TempDir(), FreeAddress(t)
	server := exec.Command(program, "server", "--quiet", "--address", address, filepath.Join(dir, "data"))
	server.Env = []string{
		"HOME=" + dir, "MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + secretKey,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on",
	}
	var output bytes.Buffer
	server.Stdout, server.Stderr = &output, &output
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = server.Process.Kill()
		<-exited
	})

	UseEndpoint(t, "http://"+address)
	client := s3.New(s3.Options{
		BaseEndpoint: aws.String("http://" + address), Region: region, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	for giveUp := time.After(time.Minute); ; {
		_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("shapes")})
		if _, ours := errors.AsType[*types.BucketAlreadyOwnedByYou](err); err == nil || ours {
			return "s3://shapes/index"
		}
		select {
		case <-exited:
			t.Fatalf("minio exited:\n%s", &output)
		case <-giveUp:
			t.Fatalf("minio did not start: %v", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// UseEndpoint points this process's AWS configuration, and its children's, at one
// server with static keys, and away from the user's own and from instance metadata.
func UseEndpoint(t testing.TB, url string) {
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": url, "AWS_REGION": region,
		"AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_DEFAULT_PROFILE": "", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	return listener.Addr().String()
}
