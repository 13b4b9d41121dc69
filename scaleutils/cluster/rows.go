package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/hashicorp/nomad/api"
)

// getRows is get for a long list. It converts each row as it arrives, so that the
// reply, which is many times the size of what is kept, is never held whole.
func getRows[Wire, Row any](
	ctx context.Context, c *connection, path string, q api.QueryOptions, convert func(*Wire) (Row, error),
) (rows []Row, err error) {
	err = c.request(ctx, "read "+path, func(ctx context.Context) error {
		body, err := c.client.Raw().Response(path, q.WithContext(ctx))
		if err != nil {
			return err
		}
		defer body.Close()
		rows, err = decodeRows(body, convert)
		return err
	})
	return rows, err
}

// decodeRows fails on anything but a whole list, so that a reply which was cut short never passes for all rows.
func decodeRows[Wire, Row any](body io.Reader, convert func(*Wire) (Row, error)) ([]Row, error) {
	decoder := json.NewDecoder(body)
	if err := expect(decoder, '['); err != nil {
		return nil, err
	}
	var rows []Row
	for decoder.More() {
		var wire Wire
		if err := decoder.Decode(&wire); err != nil {
			return nil, err
		}
		row, err := convert(&wire)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, expect(decoder, ']')
}

func expect(decoder *json.Decoder, want json.Delim) error {
	token, err := decoder.Token()
	if err == nil && token != want {
		return errors.New("the reply is not a list")
	}
	return err
}
