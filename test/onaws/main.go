// Command onaws tests the plugin's assumptions on a real AWS account. It is run by "make test-aws".
// The tests themselves belong in test/assumptions. Of the project, it imports only that package and cloud/awsapi.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"aws-ec2/cloud/awsapi"
	"aws-ec2/test/assumptions"
)

const amazonLinux = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) != 2 {
		return errors.New("name the account to test in: make test-aws ACCOUNT=123456789012")
	}
	// Ctrl-C also ends a program that the output is piped to, and the clean-up must outlast that.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	session, err := awsapi.Open(ctx, awsapi.Config{})
	if err != nil {
		return err
	}
	suite := assumptions.Run{
		Account:  os.Args[1],
		Image:    amazonLinux,
		Patience: 3 * time.Minute,
		In:       os.Stdin,
		Out:      os.Stdout,
	}
	return suite.Start(ctx, session)
}
