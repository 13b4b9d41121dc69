package awsec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// Impairments returns a notice for each status check that one of the instances fails.
// EC2 joins filters with "and", so each kind of check takes a listing of its own.
func (c *Client) Impairments(ctx context.Context, instances []cloud.Instance) (notices []cloud.Notice, err error) {
	checks := []struct {
		name    string
		summary func(types.InstanceStatus) *types.InstanceStatusSummary
	}{
		{"system", func(s types.InstanceStatus) *types.InstanceStatusSummary { return s.SystemStatus }},
		{"instance", func(s types.InstanceStatus) *types.InstanceStatusSummary { return s.InstanceStatus }},
	}
	for _, check := range checks {
		input := &ec2.DescribeInstanceStatusInput{
			Filters:    exactly(check.name+"-status.status", string(types.SummaryStatusImpaired)),
			MaxResults: aws.Int32(pageSize),
		}
		pages := ec2.NewDescribeInstanceStatusPaginator(c.api, input)
		err := eachPage(ctx, pages, func(page *ec2.DescribeInstanceStatusOutput) {
			for _, status := range page.InstanceStatuses {
				for _, detail := range lo.FromPtr(check.summary(status)).Details {
					if detail.Status == types.StatusTypeFailed && detail.ImpairedSince != nil {
						notices = append(notices, cloud.Notice{
							Instance: aws.ToString(status.InstanceId),
							Impaired: true,
							At:       *detail.ImpairedSince,
							Code:     check.name,
						})
					}
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return about(instances, notices), nil
}
