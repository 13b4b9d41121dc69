package awsec2

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/ryanuber/go-glob"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// spotWarning is how long a spot instance runs on after its notice.
const spotWarning = 2 * time.Minute

var (
	// reclaimCodes match the status of a spot request that EC2 is ending. A
	// reclaim for capacity reads as terminated while the instance still runs.
	reclaimCodes = []string{"marked-for-*", "instance-terminated-*", "instance-stopped-*"}
	// lossEvents are the scheduled events that an instance does not come back from.
	lossEvents = []string{string(types.EventCodeInstanceRetirement), string(types.EventCodeInstanceStop)}
)

// about keeps the notices that concern those of the instances that are not gone. It sorts them by instance and time.
func about(instances []cloud.Instance, notices []cloud.Notice) []cloud.Notice {
	live := lo.SliceToMap(instances, func(i cloud.Instance) (string, bool) { return i.ID, !i.State.Gone() })
	notices = slices.DeleteFunc(notices, func(n cloud.Notice) bool { return !live[n.Instance] })
	slices.SortFunc(notices, func(a, b cloud.Notice) int {
		return cmp.Or(cmp.Compare(a.Instance, b.Instance), a.At.Compare(b.At))
	})
	return notices
}

// Reclaims returns the spot notices of the instances, in one listing however many they are.
func (c *Client) Reclaims(ctx context.Context, instances []cloud.Instance) (notices []cloud.Notice, err error) {
	ids := lo.FilterMap(instances, func(i cloud.Instance, _ int) (string, bool) {
		return i.ID, i.Market == cloud.Spot && !i.State.Gone()
	})
	if len(ids) == 0 {
		return nil, nil
	}
	filters := exactly("instance-id", ids...)
	if len(ids) > maxFilterValues {
		// A filter cannot name so many instances, so all of the region's reclaims are read.
		filters = []types.Filter{{Name: aws.String("status-code"), Values: reclaimCodes}}
	}
	input := &ec2.DescribeSpotInstanceRequestsInput{Filters: filters, MaxResults: aws.Int32(pageSize)}
	pages := ec2.NewDescribeSpotInstanceRequestsPaginator(c.api, input)
	err = eachPage(ctx, pages, func(page *ec2.DescribeSpotInstanceRequestsOutput) {
		for _, request := range page.SpotInstanceRequests {
			status := lo.FromPtr(request.Status)
			if isReclaim(aws.ToString(status.Code)) {
				notices = append(notices, cloud.Notice{
					Instance: aws.ToString(request.InstanceId),
					Imminent: true,
					At:       aws.ToTime(status.UpdateTime).Add(spotWarning),
					Code:     aws.ToString(status.Code),
				})
			}
		}
	})
	return about(instances, notices), err
}

func isReclaim(code string) bool {
	return !strings.HasSuffix(code, "-by-user") &&
		slices.ContainsFunc(reclaimCodes, func(pattern string) bool { return glob.Glob(pattern, code) })
}

// ScheduledEvents returns the retirements and stops that EC2 has planned for the instances.
// It reads the whole region, since the call has no tag filter and takes only 100 IDs.
func (c *Client) ScheduledEvents(ctx context.Context, instances []cloud.Instance) (notices []cloud.Notice, err error) {
	input := &ec2.DescribeInstanceStatusInput{
		Filters:    exactly("event.code", lossEvents...),
		MaxResults: aws.Int32(pageSize),
	}
	pages := ec2.NewDescribeInstanceStatusPaginator(c.api, input)
	err = eachPage(ctx, pages, func(page *ec2.DescribeInstanceStatusOutput) {
		for _, status := range page.InstanceStatuses {
			for _, event := range status.Events {
				if isPendingLoss(event) {
					notices = append(notices, cloud.Notice{
						Instance: aws.ToString(status.InstanceId),
						At:       aws.ToTime(event.NotBefore),
						Code:     string(event.Code),
					})
				}
			}
		}
	})
	return about(instances, notices), err
}

func isPendingLoss(event types.InstanceStatusEvent) bool {
	description := aws.ToString(event.Description)
	return slices.Contains(lossEvents, string(event.Code)) &&
		!strings.HasPrefix(description, "[Completed]") && !strings.HasPrefix(description, "[Canceled]")
}
