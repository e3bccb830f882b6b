package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/deadline"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker/queue"
)

const (
	// callersTurn is how long the regions are left to a caller, who usually goes on to them itself.
	callersTurn = time.Minute
	// regionsTurn is how long a region keeps a worker before it queues again, behind the others.
	regionsTurn = 2 * time.Minute
)

// runHome queues the further regions that a run leaves behind, however it ended.
// Each has its own message, so that it waits, fails and is retried alone.
func (in *invocation) runHome(ctx context.Context, cfg *config.MirrorConfig, req Request, do task) (*mirror.Result, error) {
	result, err := in.run(ctx, cfg, do)
	in.ran(ctx, req, result, err)
	if len(cfg.Regions) == 0 || result == nil || len(result.Tags) == 0 || errors.Is(err, state.ErrStopped) {
		return result, err
	}
	// After a crash here the message comes again, and finds the regions still behind.
	grace, cancel := deadline.Grace(ctx, state.LeaseMargin/4)
	defer cancel()
	return result, retry.Join(ctx, err, in.queueRegions(grace, cfg, result.Repository, req.Reply))
}

func (in *invocation) queueRegions(ctx context.Context, cfg *config.MirrorConfig, repository string, callerWaits bool) error {
	m, err := in.mirror(ctx, cfg)
	if err != nil {
		return err
	}
	var requests []Request
	for _, region := range m.RegionsBehind(ctx, repository) {
		requests = append(requests, copyRequest(repository, region))
	}
	var delay time.Duration
	if callerWaits {
		delay = callersTurn
	}
	return queue.Send(ctx, in.worker.Queue, delay, requests...)
}

// runRegion returns no result for a queued message whose region has been dropped since.
func (in *invocation) runRegion(ctx context.Context, cfg *config.MirrorConfig, repo config.Repository, req Request) (*mirror.Result, error) {
	if slices.Contains(cfg.FurtherRegions(in.aws.Region), req.Region) {
		ctx, cancel := context.WithTimeout(ctx, regionsTurn)
		defer cancel()
		result, err := in.run(ctx, cfg, func(ctx context.Context, m *mirror.Mirror) (*mirror.Result, error) {
			return m.SyncRegion(ctx, repo, req.Region, plan.Sync{Tag: req.Tag, Recheck: req.Recheck})
		})
		in.ran(ctx, req, result, err)
		return result, err
	}
	if req.Reply {
		return nil, fmt.Errorf("the deployed configuration has no further region %q", req.Region)
	}
	in.log.InfoContext(ctx, "dropped, since it is no longer configured", "repository", repo.Name, "region", req.Region)
	return nil, nil
}
