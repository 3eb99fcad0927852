//go:build shapeloom_noaws

package clientconfig

import (
	"errors"

	"github.com/twmb/franz-go/pkg/sasl"
)

func mskIAM(properties) (sasl.Mechanism, error) {
	return nil, errors.New("SASL AWS_MSK_IAM needs the AWS SDK: build this program again without the tag shapeloom_noaws")
}
