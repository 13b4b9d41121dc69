package awsec2

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"aws-ec2/cloud"
)

// SpotPrices returns the prices for Linux that are in force, in each zone that sells the types.
func (c *Client) SpotPrices(ctx context.Context, instanceTypes []string) (map[cloud.Offer]float64, error) {
	prices := map[cloud.Offer]float64{}
	since := map[cloud.Offer]time.Time{}
	keepNewest := func(page *ec2.DescribeSpotPriceHistoryOutput) {
		for _, p := range page.SpotPriceHistory {
			zone := aws.ToString(p.AvailabilityZone)
			offer := cloud.Offer{Zone: zone, Type: string(p.InstanceType), Market: cloud.Spot}
			price, _ := strconv.ParseFloat(aws.ToString(p.SpotPrice), 64)
			if price > 0 && !aws.ToTime(p.Timestamp).Before(since[offer]) {
				prices[offer] = price
				since[offer] = aws.ToTime(p.Timestamp)
			}
		}
	}
	for batch := range slices.Chunk(instanceTypes, maxFilterValues) {
		input := &ec2.DescribeSpotPriceHistoryInput{
			StartTime:           aws.Time(time.Now()),
			ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"},
			Filters:             exactly("instance-type", batch...),
		}
		if err := eachPage(ctx, ec2.NewDescribeSpotPriceHistoryPaginator(c.api, input), keepNewest); err != nil {
			return nil, err
		}
	}
	return prices, nil
}
