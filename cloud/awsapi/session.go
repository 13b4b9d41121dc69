// Package awsapi is what the clients of AWS's services share: credentials, a deadline for each call, and errors in
// the terms of package cloud. What only one service needs belongs in that service's package.
//
// Of this project's packages it may import only cloud.
package awsapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"

	"aws-ec2/cloud"
)

// Config says where to connect and as whom. Every field is optional.
type Config struct {
	Region string
	// Without these keys, the SDK's default chain finds the credentials.
	AccessKeyID     string
	SecretAccessKey string
	SessionToken    string
	// RoleARN is a role to assume with those credentials.
	RoleARN string
	// InstanceRole takes the credentials of the instance that the plugin runs on, unless keys are given.
	InstanceRole bool
}

// Session is one region and one identity, from which each service's client is made.
type Session struct{ aws.Config }

// ErrNoRegion says that neither the config, the SDK's settings nor the metadata service names a region.
var ErrNoRegion = errors.New("no AWS region is set")

// Open makes a Session. It uses the network only if no region is set, to ask the instance's metadata service.
func Open(ctx context.Context, c Config) (Session, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Region),
		config.WithAPIOptions([]func(*middleware.Stack) error{addDeadline}),
	}
	if c.AccessKeyID != "" || c.SecretAccessKey != "" {
		keys := credentials.NewStaticCredentialsProvider(c.AccessKeyID, c.SecretAccessKey, c.SessionToken)
		options = append(options, config.WithCredentialsProvider(keys))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		cause := &cloud.Error{Class: cloud.Configuration, Message: err.Error()}
		return Session{}, fmt.Errorf("loading the AWS SDK's settings: %w", cause)
	}
	if loaded.Region == "" {
		own, err := imds.NewFromConfig(loaded).GetRegion(ctx, nil)
		if err != nil {
			return Session{}, ErrNoRegion
		}
		loaded.Region = own.Region
	}
	if c.InstanceRole && c.AccessKeyID == "" {
		loaded.Credentials = instanceRoleCredentials(loaded)
	}
	if c.RoleARN != "" {
		loaded.Credentials = assumedRoleCredentials(loaded, c.RoleARN)
	}
	loaded.Credentials = classifiedCredentials{loaded.Credentials}
	return Session{loaded}, nil
}

func instanceRoleCredentials(loaded aws.Config) aws.CredentialsProvider {
	role := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = imds.NewFromConfig(loaded) })
	return aws.NewCredentialsCache(role)
}

// assumedRoleCredentials assumes a role with the config's credentials, and again a minute before the role's expire.
func assumedRoleCredentials(loaded aws.Config, roleARN string) aws.CredentialsProvider {
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), roleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = "nomad-autoscaler"
	})
	return aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
}

// classifiedCredentials gives a failure to get credentials the class Access. The failure would otherwise have
// the class Unknown, as if the request might have reached AWS.
type classifiedCredentials struct{ source aws.CredentialsProvider }

func (c classifiedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.source.Retrieve(ctx)
	if err != nil {
		return found, &cloud.Error{Class: cloud.Access, Message: "no AWS credentials: " + err.Error()}
	}
	return found, nil
}
