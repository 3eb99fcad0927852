//go:build !shapeloom_noaws

package clientconfig_test

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// mskBroker lets in those whose signature is the one that AWS's own signer makes with keys.
func mskBroker(t *testing.T, p pki, keys aws.Credentials) []string {
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), p.serverTLS("server", tls.NoClientCert)))
	t.Cleanup(cluster.Close)
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		switch response := request.ResponseKind().(type) {
		case *kmsg.SASLHandshakeResponse:
			if request.(*kmsg.SASLHandshakeRequest).Mechanism != "AWS_MSK_IAM" {
				response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
			}
			return response, nil, true
		case *kmsg.SASLAuthenticateResponse:
			var login map[string]string
			must(0, json.Unmarshal(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, &login))
			connect := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://127.0.0.1/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil)
			signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, connect, fmt.Sprintf("%x", sha256.Sum256(nil)),
				"kafka-cluster", "eu-west-1", must(time.Parse("20060102T150405Z", login["x-amz-date"])))
			if must(url.Parse(must(signed, err))).Query().Get("X-Amz-Signature") != login["x-amz-signature"] {
				response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
			return response, nil, true
		}
		return nil, nil, false
	})
	return cluster.ListenAddrs()
}

func TestMSKLogin(t *testing.T) {
	p := newPKI(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
			<SessionToken>%s</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			secret, r.FormValue("RoleArn"))
	}))
	defer sts.Close()
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL_STS": sts.URL, "AWS_REGION": "eu-west-1", "AWS_CONFIG_FILE": p.write("config", ""),
		"AWS_SHARED_CREDENTIALS_FILE": p.write("credentials", "[maps]\naws_access_key_id=MAPS\naws_secret_access_key="+secret),
		"AWS_ACCESS_KEY_ID":           "ANN", "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_WEB_IDENTITY_TOKEN_FILE": "", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "", "AWS_CONTAINER_CREDENTIALS_FULL_URI": "",
	} {
		t.Setenv(name, value)
	}
	ann := mskBroker(t, p, aws.Credentials{AccessKeyID: "ANN", SecretAccessKey: secret})
	maps := mskBroker(t, p, aws.Credentials{AccessKeyID: "MAPS", SecretAccessKey: secret})
	const arn = "arn:aws:iam::123456789012:role/maps"
	role := mskBroker(t, p, aws.Credentials{AccessKeyID: "ROLE", SecretAccessKey: secret, SessionToken: arn})

	flags := config{Mechanism: "aws_msk_iam", CA: p.path("ca.pem")}
	expect(t, flags, ann, "")
	expect(t, flags, maps, "SASL_AUTHENTICATION_FAILED")
	expect(t, config{Mechanism: "AWS_MSK_IAM"}, ann, "certificate") // so it implies TLS
	const java = "security.protocol=SASL_SSL\nssl.truststore.location=DIR/ca.pem\nsasl.mechanism=AWS_MSK_IAM\n" +
		"sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required"
	expect(t, p.properties(java+";"), ann, "")
	expect(t, p.properties(java+` awsProfileName="maps";`), maps, "")
	expect(t, p.properties(java+` awsRoleArn="`+arn+`";`), role, "")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	expect(t, flags, ann, "found no AWS credentials")
}
