package awsasg

import (
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// activitiesKept is the size of one full page of DescribeScalingActivities.
const activitiesKept = 100

// instanceID finds the instance that an activity is about. Only the activity's description names it.
var instanceID = regexp.MustCompile(`\bi-[0-9a-f]+\b`)

// Activities returns the group's latest activities: the running ones, and then the newest first.
// It leaves out those of the group's warm pool.
func (c *Client) Activities(ctx context.Context, group string) ([]cloud.Activity, error) {
	input := &asg.DescribeScalingActivitiesInput{AutoScalingGroupName: &group}
	pages := asg.NewDescribeScalingActivitiesPaginator(pager{c}, input)
	var latest []types.Activity
	for len(latest) < activitiesKept && pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return nil, service.Wrap(err)
		}
		latest = append(latest, out.Activities...)
	}
	return lo.FilterMap(latest, func(a types.Activity, _ int) (cloud.Activity, bool) {
		activity := toActivity(a)
		return activity, !onlyOfWarmPool(activity)
	}), nil
}

func toActivity(a types.Activity) cloud.Activity {
	text := aws.ToString(a.Description)
	activity := cloud.Activity{
		Description: text,
		Instance:    instanceID.FindString(text),
		Launch:      strings.HasPrefix(text, "Launching"),
		Began:       aws.ToTime(a.StartTime),
	}
	failed := a.StatusCode == types.ScalingActivityStatusCodeFailed
	cancelled := a.StatusCode == types.ScalingActivityStatusCodeCancelled
	if failed || cancelled {
		activity.Failure = lo.FromPtrOr(a.StatusMessage, text)
	}
	// AWS may leave Progress out, so the status is tested too.
	succeeded := a.StatusCode == types.ScalingActivityStatusCodeSuccessful
	activity.Running = aws.ToInt32(a.Progress) != 100 && activity.Failure == "" && !succeeded
	return activity
}

// onlyOfWarmPool reports whether an activity is the warm pool's. A launch out of the warm pool is the group's own.
func onlyOfWarmPool(a cloud.Activity) bool {
	text := strings.ToLower(a.Description)
	if a.Launch {
		return strings.Contains(text, "into warm pool")
	}
	return strings.Contains(text, "warm pool")
}
