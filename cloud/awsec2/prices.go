package awsec2

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"aws-ec2/cloud"
)

// SpotPrices returns the prices for Linux that are in force, in each zone that sells the types.
func (c *Client) SpotPrices(ctx context.Context, instanceTypes []string) (map[cloud.Offer]float64, error) {
	prices, since := map[cloud.Offer]float64{}, map[cloud.Offer]time.Time{}
	input := &ec2.DescribeSpotPriceHistoryInput{
		StartTime: aws.Time(time.Now()), ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"}, Filters: exactly("instance-type", instanceTypes...),
	}
	err := eachPage(ctx, ec2.NewDescribeSpotPriceHistoryPaginator(c.api, input), func(page *ec2.DescribeSpotPriceHistoryOutput) {
		for _, p := range page.SpotPriceHistory {
			offer := cloud.Offer{Zone: aws.ToString(p.AvailabilityZone), Type: string(p.InstanceType), Market: cloud.Spot}
			if price, _ := strconv.ParseFloat(aws.ToString(p.SpotPrice), 64); price > 0 && !aws.ToTime(p.Timestamp).Before(since[offer]) {
				prices[offer], since[offer] = price, aws.ToTime(p.Timestamp)
			}
		}
	})
	return prices, err
}
