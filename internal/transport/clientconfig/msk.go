//go:build !shapeloom_noaws

package clientconfig

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/twmb/franz-go/pkg/sasl"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"
)

// mskIAM logs in to Amazon MSK with the AWS SDK's usual credentials, or with the
// profile and the role that the options of Java's IAMLoginModule name.
func mskIAM(file properties) (sasl.Mechanism, error) {
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithSharedConfigProfile(file.get(jaasPrefix+"awsProfileName")))
	if err != nil {
		return nil, fmt.Errorf("SASL AWS_MSK_IAM: reading the AWS settings: %w", err)
	}
	provider := settings.Credentials
	if role := file.get(jaasPrefix + "awsRoleArn"); role != "" {
		settings.Region = cmp.Or(file.get(jaasPrefix+"awsStsRegion"), settings.Region, "aws-global")
		provider = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(settings), role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(file.get(jaasPrefix+"awsRoleSessionName"), "shapeloom")
			if id := file.get(jaasPrefix + "awsRoleExternalId"); id != "" {
				o.ExternalID = &id
			}
		}))
	}
	// The provider is asked at each login, since temporary credentials expire.
	return msk.ManagedStreamingIAM(func(ctx context.Context) (msk.Auth, error) {
		keys, err := provider.Retrieve(ctx)
		if err != nil {
			return msk.Auth{}, fmt.Errorf("SASL AWS_MSK_IAM found no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: %w", err)
		}
		return msk.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, UserAgent: "shapeloom"}, nil
	}), nil
}
