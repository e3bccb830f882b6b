package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/state"
)

func isImage(name string) bool { return strings.ContainsAny(name, ":/") }

func (a *app) rollbackCommand() *cobra.Command {
	var to destination
	var version int64
	command := &cobra.Command{
		Use: "rollback NAME", Short: "Go back to a layer's or a tag's earlier content, and hold it there", Args: cobra.ExactArgs(1),
		Long:    "NAME is a layer or REPOSITORY:TAG. Until `restock resume`, uploads and upstream moves change nothing.",
		Example: "  restock rollback fonts\n  restock rollback fonts --version 7\n  restock rollback mirror/docker.io/library/nginx:stable",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[0]
			if cmd.Flags().Changed("version") && (isImage(name) || version < 1) {
				return usagef("--version takes a layer's version number, from 1; a tag goes back one digest at a time")
			}
			if isImage(name) {
				return a.steerTag(ctx, name, to, true)
			}
			d, _, err := a.deployment(ctx)
			if err != nil {
				return err
			}
			rec, err := loadLayer(ctx, d, name)
			if err == nil && version == 0 {
				version, err = layer.PreviousVersion(rec, d.AWS.Region)
			}
			if err != nil {
				return err
			}
			result, err := a.callPublisher(ctx, d, layer.ActionRollback, layer.Request{Layer: name, Version: version})
			if err == nil {
				a.logf("%s is held at version %d until `restock resume %s`.", name, version, name)
			}
			return a.layerResult(d, result, err)
		},
	}
	command.Flags().Int64Var(&version, "version", 0, "the layer's version `number` in the home region (default: the previous one)")
	to.addFlags(command, true)
	return command
}

func (a *app) resumeCommand() *cobra.Command {
	var to destination
	command := &cobra.Command{
		Use: "resume NAME", Short: "End a hold: make the stored zip, or upstream's image, current", Args: cobra.ExactArgs(1),
		Example: "  restock resume fonts\n  restock resume mirror/docker.io/library/nginx:stable",
		RunE: func(cmd *cobra.Command, args []string) error {
			if isImage(args[0]) {
				return a.steerTag(cmd.Context(), args[0], to, false)
			}
			d, _, err := a.deployment(cmd.Context())
			if err != nil {
				return err
			}
			result, err := a.callPublisher(cmd.Context(), d, layer.ActionResume, layer.Request{Layer: args[0]})
			return a.layerResult(d, result, err)
		},
	}
	to.addFlags(command, true)
	return command
}

func (a *app) steerTag(ctx context.Context, name string, to destination, back bool) error {
	m, err := a.openMirror(ctx, to)
	if err != nil {
		return err
	}
	defer m.close()
	repos, tag, err := findImage(m.config, name)
	if err != nil {
		return err
	}
	if len(repos) != 1 || tag == "" {
		return usagef("%q is not one tag of one repository; write it as `restock status` does, REPOSITORY:TAG", name)
	}
	options := mirror.Options{Tag: tag, Resume: !back}
	if back {
		handle, err := state.Load[state.Repository](ctx, m.store, state.RepositoryKey(repos[0].Name))
		if err != nil {
			return err
		}
		handle.Record.Name = repos[0].Name
		if options.RollBackTo, err = mirror.PreviousDigest(handle.Record, tag); err != nil {
			return err
		}
	}
	return a.runMirror(ctx, m, repos, options)
}

func findImage(cfg *config.MirrorConfig, name string) ([]config.Repository, string, error) {
	repos, tag := cfg.Find(name)
	if len(repos) == 0 {
		return nil, "", fmt.Errorf("the configuration has no image %q; `restock plan` lists them", name)
	}
	return repos, tag, nil
}
