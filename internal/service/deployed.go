package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/login"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan/verify"
	"github.com/restock/restock/internal/state"
)

// Deployed is the Mirror of a deployment. It finds the deployment only when a
// method needs it, since a role that may only pull cannot.
type Deployed struct {
	service *Service
	file    *config.Config
	found   memo.Value[*Deployment]
}

func (m *Deployed) deployment(ctx context.Context) (*Deployment, error) {
	return m.found.Do(func() (*Deployment, error) {
		d, err := m.service.find(ctx, m.file)
		if err == nil {
			m.service.noteDrift(d, mirrorSection)
		}
		return d, err
	})
}

// Close implements Mirror.
func (*Deployed) Close() {}

// Config implements Mirror.
func (m *Deployed) Config(ctx context.Context) (*config.MirrorConfig, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	return &d.Deployed.Mirror, nil
}

// Origin implements Mirror.
func (*Deployed) Origin() string { return "the deployed configuration" }

// Wanted implements Mirror.
func (m *Deployed) Wanted(ctx context.Context) (*config.MirrorConfig, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	return m.service.withRequests(d.Wanted(ctx, &d.Deployed.Mirror))
}

// Record implements Mirror.
func (m *Deployed) Record(ctx context.Context, name string) (*state.Repository, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	return loadRecord(ctx, d.Work, name)
}

// connectAhead implements Mirror. A deployment's function does its own logins.
func (*Deployed) connectAhead(context.Context) (stop func()) { return func() {} }

// Sync implements Mirror.
func (m *Deployed) Sync(ctx context.Context, repos []config.Repository, o mirror.Options) ([]*mirror.Result, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	return d.MirrorAll(ctx, repos, o)
}

// RollBack implements Mirror.
func (m *Deployed) RollBack(ctx context.Context, repo config.Repository, op plan.RollBack) ([]*mirror.Result, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	return d.RollBackTag(ctx, repo, op)
}

// Resume implements Mirror.
func (m *Deployed) Resume(ctx context.Context, repo config.Repository, op plan.Resume) ([]*mirror.Result, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	return d.MirrorAll(ctx, []config.Repository{repo}, op)
}

// Request implements Mirror.
func (m *Deployed) Request(ctx context.Context, ask mirror.Ask, recheck bool) (*mirror.Result, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return &mirror.Result{}, err
	}
	return d.Request(ctx, ask, recheck)
}

// Block implements Mirror.
func (m *Deployed) Block(ctx context.Context, request gc.BlockRequest) ([]gc.Removal, error) {
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	return d.Block(ctx, request)
}

// OpenPruner implements Mirror.
func (m *Deployed) OpenPruner(ctx context.Context, _ []string, o ImagePruneOptions) (*Pruner, error) {
	if o.Unshared {
		return nil, problem.Usagef("--unshared goes with --to; a deployment shares its repositories with no other")
	}
	d, err := m.deployment(ctx)
	if err != nil {
		return nil, err
	}
	p, err := d.OpenImagePruner(ctx, o.PruneOptions)
	if err != nil {
		return nil, err
	}
	return &Pruner{Repositories: d.Record.Repositories, Prune: p.Prune, Unchecked: p.Unchecked}, nil
}

// Naming implements Mirror.
func (m *Deployed) Naming() *config.MirrorConfig { return &m.file.Mirror }

// Host implements Mirror. It asks AWS only if the configuration does not say.
func (m *Deployed) Host(ctx context.Context, region string) (string, *config.MirrorConfig, error) {
	cfg := m.Naming()
	if region != "" {
		registries, err := m.Registries(ctx, region)
		if err != nil {
			return "", nil, err
		}
		return registries[0].Host, registries[0].Config, nil
	}
	if cfg.Registry != "" {
		return cfg.Registry, cfg, nil
	}
	settings, err := loadAWS(ctx)
	if err != nil {
		return "", nil, withoutAWS(err)
	}
	home, err := connect(ctx, settings, cfg, cfg.Registry)
	return home.Host, cfg.At(config.Location{Host: home.Host}), err
}

func withoutAWS(err error) error { return problem.Usagef("%w; or name the mirror with --to", err) }

// Registries implements Mirror. A mirror with no further regions gets no Region in its findings.
func (m *Deployed) Registries(ctx context.Context, only string) (verify.Regions, error) {
	settings, err := loadAWS(ctx)
	if err != nil {
		return nil, withoutAWS(err)
	}
	cfg, err := m.fileOrDeployed(ctx)
	var regionsUnknown error
	if errors.Is(err, ErrNotDeployed) || err != nil && problem.Of(err).Has(problem.Denied) {
		// The default names will do for home.
		cfg, regionsUnknown = m.Naming(), fmt.Errorf("cannot tell which regions the mirror has; "+
			"give its --config, or check only --region %s: %w", settings.Region, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot tell which regions the mirror has, without the deployment or a --config: %w", err)
	}
	regions := append([]string{settings.Region}, cfg.FurtherRegions(settings.Region)...)
	if only != "" && !slices.Contains(regions, only) {
		return nil, cmp.Or(regionsUnknown, unknownRegion(only, regions))
	}
	// Home is always reached, since its host decides how images are named.
	if only != "" {
		regions = slices.Compact([]string{settings.Region, only})
	}
	registries, errs := parallel.Map(len(regions), regions, func(region string) (verify.Mirror, error) {
		if region == settings.Region {
			return connect(ctx, settings, cfg, cfg.Registry)
		}
		there := settings.Copy()
		there.Region = region
		return connect(ctx, there, cfg, "")
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	location := config.Location{Host: registries[0].Host}
	for _, r := range registries {
		location.RegionHosts = append(location.RegionHosts, r.Host)
	}
	for i := range registries {
		registries[i].Config, registries[i].RegionsUnknown = cfg.At(location), regionsUnknown
		if only != "" || len(cfg.Regions) > 0 {
			registries[i].Region = regions[i]
		}
	}
	if only != "" {
		return registries[len(registries)-1:], nil
	}
	return registries, nil
}

// fileOrDeployed stands the deployed configuration in for a missing file.
func (m *Deployed) fileOrDeployed(ctx context.Context) (*config.MirrorConfig, error) {
	if m.service.hasConfig() {
		return m.Naming(), nil
	}
	return m.Config(ctx)
}

// connect logs in to one region's ECR, at host or else where ECR says.
func connect(ctx context.Context, settings aws.Config, cfg *config.MirrorConfig, host string) (verify.Mirror, error) {
	logins, err := login.Connect(ctx, settings, host, nil)
	if err != nil {
		return verify.Mirror{}, err
	}
	return verify.Mirror{Host: logins.Home, Client: pullClient(cfg, logins.Home, logins.Login)}, nil
}

func pullClient(cfg *config.MirrorConfig, host string, logins registry.Logins) *registry.Client {
	return &registry.Client{Logins: logins, Network: target.Network(cfg, host)}
}

// Upstream implements Mirror. It asks AWS for our account if a name turns on it.
// Most never do, so a scan stays offline.
func (m *Deployed) Upstream(ctx context.Context, cfg *config.MirrorConfig) func(imageref.Ref) imageref.Ref {
	inAccount := sync.OnceValues(func() (*config.MirrorConfig, error) {
		settings, err := loadAWS(ctx)
		if err != nil {
			return cfg, err
		}
		account, err := Account(ctx, settings)
		return cfg.At(config.Location{Account: account}), err
	})
	return remembering(func(ref imageref.Ref) imageref.Ref {
		if !cfg.DependsOnAccount(ref) {
			return cfg.Upstream(ref)
		}
		located, err := inAccount()
		if err != nil {
			m.service.Listener.Note(Note{Code: AccountUnknown, Subject: ref.String(), Err: err})
		}
		return located.Upstream(ref)
	})
}
