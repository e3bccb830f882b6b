// Package retry tells waiting from failing, and says how long to wait.
package retry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// Later is the error of work that is unfinished, and will go on if it is tried again.
type Later struct {
	Reason string `json:"reason"`
	// Until is when to try again. If it is zero, the caller backs off.
	Until time.Time `json:"until,omitzero"`
	// Leased is set if it waits for another run's lease.
	Leased bool `json:"leased,omitempty"`
	// Progress is set if this attempt got something done.
	Progress bool `json:"progress,omitempty"`
	// QuotaOf is the host whose pull quota it waits for, if it does.
	QuotaOf string `json:"-"`
}

func (l *Later) Error() string { return l.Reason }

// MaxHops bounds how often work is put off in a row with nothing done.
const MaxHops = 100

var betweenHops = Backoff{First: time.Second, Max: 5 * time.Minute}

// Delay returns how long to wait after the given number of attempts with no progress.
func (l *Later) Delay(hops int) time.Duration {
	if !l.Until.IsZero() {
		return max(time.Until(l.Until), time.Second)
	}
	return betweenHops.After(hops + 1)
}

// Failure is an error that is never taken for a wait.
type Failure string

func (f Failure) Error() string { return string(f) }

// Final marks it as such an error.
func (Failure) Final() {}

// final is any error that has been judged to be a failure.
type final interface {
	error
	Final()
}

// throttleCodes are how the AWS services that restock calls ask it to slow down.
// ECR's LimitExceededException is not one: waiting frees no quota.
var throttleCodes = []string{
	"Throttling", "ThrottlingException", "ThrottledException", "TooManyRequestsException",
	"RequestThrottled", "RequestLimitExceeded", "SlowDown",
}

// coded is an AWS error.
type coded interface {
	error
	ErrorCode() string
}

// AsLater returns the wait that err stands for, or nil if it is a failure. This
// is the one rule: a throttle is a wait, and so is any error but a Failure once
// ctx has ended.
func AsLater(ctx context.Context, err error) *Later {
	if err == nil {
		return nil
	}
	if later, ok := errors.AsType[*Later](err); ok {
		return later
	}
	if _, ok := errors.AsType[final](err); ok {
		return nil
	}
	if later, ok := errors.AsType[*Later](context.Cause(ctx)); ok {
		return later
	}
	if ctx.Err() != nil {
		return &Later{Reason: "stopped before the work was done"}
	}
	if aws, ok := errors.AsType[coded](err); ok && slices.Contains(throttleCodes, aws.ErrorCode()) {
		return &Later{Reason: "throttled by AWS"}
	}
	return nil
}

// Failed reports whether err is a failure: neither nil nor a wait.
func Failed(ctx context.Context, err error) bool {
	return err != nil && AsLater(ctx, err) == nil
}

// Join is errors.Join, except that a failure hides any waits, so that AsLater
// cannot take the whole for a wait.
func Join(ctx context.Context, errs ...error) error {
	var failures []error
	for _, err := range errs {
		if Failed(ctx, err) {
			failures = append(failures, err)
		}
	}
	if failures != nil {
		return errors.Join(failures...)
	}
	return errors.Join(errs...)
}

// Worst returns the first failure, or else the first reason to go on later.
func Worst(ctx context.Context, errs []error) error {
	for _, err := range errs {
		if Failed(ctx, err) {
			return err
		}
	}
	return cmp.Or(errs...)
}
