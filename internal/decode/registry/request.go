package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/shapeloom/shapeloom/internal/fault"
)

const (
	// ratePatience outlasts a limit that is counted by the second. Were the attempt to
	// fail instead, one with many ids to ask for would meet the limit every time.
	ratePatience = 3 * time.Second
	// confirmations is how often a doubtful refusal is tested, since a balancer may
	// have sound servers and broken ones behind it.
	confirmations = 3
	// probePath is one that any registry answers in its own words, whether or not it has that schema.
	probePath = "/schemas/ids/1"
)

// refusal is a 4xx that is not about the login or the rate.
type refusal struct{ *sr.ResponseError }

// Error leaves out the answer's body, which may repeat the request.
func (r refusal) Error() string {
	if r.StatusCode == http.StatusNotFound {
		return "the registry has no such schema"
	}
	return fmt.Sprintf("the registry refuses to look it up (status %d)", r.StatusCode)
}

// doubtful reports whether err is a refusal without one of the registry's own codes, such
// as 40403. It may be from a proxy whose registry is gone, or for a URL with a wrong path.
func doubtful(err error) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && r.ErrorCode/100 != r.StatusCode
}

// schemaAt returns a schema, a refusal by a registry that is sound, or ErrUnavailable.
func (c *Client) schemaAt(ctx context.Context, path string) (answer, error) {
	found, err := c.get(ctx, path)
	if !doubtful(err) {
		return found, err
	}
	for range confirmations {
		if err := c.probe(ctx); err != nil {
			return answer{}, err
		}
	}
	// The refusal may date from an outage that has just ended.
	for i := 0; i < confirmations && doubtful(err); i++ {
		found, err = c.get(ctx, path)
	}
	return found, err
}

func (c *Client) probe(ctx context.Context) error {
	_, err := c.get(ctx, probePath)
	r, refused := errors.AsType[refusal](err)
	switch {
	case doubtful(err):
		return fmt.Errorf("%w: %s answered with status %d, and not as a registry does: check --registry", ErrUnavailable, r.URL, r.StatusCode)
	case refused:
		return nil
	default:
		return err
	}
}

// get returns a schema, a refusal, or ErrUnavailable.
func (c *Client) get(ctx context.Context, path string) (found answer, err error) {
	err = c.send(ctx, path, &found)
	response, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case answered:
		return found, classify(response)
	case err != nil:
		return found, fmt.Errorf("%w: %w", ErrUnavailable, err)
	case found.Text == nil:
		return found, fmt.Errorf("%w: its answer holds no schema", ErrUnavailable)
	}
	return found, nil
}

func (c *Client) send(ctx context.Context, path string, into *answer) (err error) {
	if c.client == nil {
		c.client, err = connect(c.Address)
		if err != nil {
			return err
		}
	}
	// Whether Retry gives up or not, err is the last answer.
	_ = fault.Retry(ctx, ratePatience, func() error {
		err = c.client.Do(ctx, http.MethodGet, path, nil, into)
		if response, ok := errors.AsType[*sr.ResponseError](err); ok && response.StatusCode == http.StatusTooManyRequests {
			return err
		}
		return nil
	})
	return err
}

func classify(response *sr.ResponseError) error {
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		return fmt.Errorf("%w: %s refused the credentials (status %d): give them as https://USER:PASSWORD@HOST",
			ErrUnavailable, response.URL, status)
	case status/100 != 4, status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %s answered with status %d", ErrUnavailable, response.URL, status)
	default:
		return refusal{response}
	}
}
