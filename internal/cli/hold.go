package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

func isImage(name string) bool { return strings.ContainsAny(name, ":/") }

func (a *app) rollbackCommand() *cobra.Command {
	var version int64
	var digest, reason string
	command := &cobra.Command{
		Use: "rollback NAME", Short: "Go back to a layer's or a tag's earlier content, and hold it there", Args: cobra.ExactArgs(1),
		Long: "NAME is a layer or REPOSITORY:TAG. Until `restock resume`, uploads and upstream moves change nothing.\n" +
			"On what is held already, it only finishes the regions and records the reason. To go further back, give --version or --digest.\n\n" +
			"With --json, a layer has `users`, and under `hold` it has moved and notMoved (regions) and passedOver (deleted " +
			"versions). A tag has `rolledBackFrom` if it moved, `alreadyHeld` if not, and `passedOver` for images that the signers " +
			"refuse.",
		Example: "  restock rollback fonts\n  restock rollback fonts --version 7\n  restock rollback mirror/docker.io/library/nginx:stable --reason 'crashes on start'",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[0]
			if cmd.Flags().Changed("version") && (isImage(name) || version < 1) {
				return usagef("--version takes a layer's version number, from 1; for a tag, give --digest")
			}
			if cmd.Flags().Changed("digest") {
				if err := checkDigest(name, digest); err != nil {
					return err
				}
			}
			reason = strings.TrimSpace(reason)
			if cmd.Flags().Changed("reason") && (reason == "" || len(reason) > state.MaxReason) {
				return usagef("--reason takes 1 to %d bytes of text, and this has %d", state.MaxReason, len(reason))
			}
			if isImage(name) {
				return a.printRun(func(images *service.Images) (service.Run, error) {
					return images.RollBackTag(ctx, name, digest, reason)
				})
			}
			if a.namesARegistry() {
				return notForLayers(name)
			}
			d, err := a.deploymentOf(ctx, name)
			if err != nil {
				return err
			}
			rolledBack, err := d.RollBackLayer(ctx, name, version, reason)
			if err != nil {
				return err
			}
			return a.view.RolledBack(rolledBack, d.AWS.Region, a.all)
		},
	}
	command.Flags().Int64Var(&version, "version", 0, "the layer's version `number` in the home region (default: the previous one)")
	command.Flags().StringVar(&digest, "digest", "", "for a tag: the earlier image's `digest`, ours or upstream's (default: the previous one)")
	command.Flags().StringVar(&reason, "reason", "", "record why, as `text`; status then lists the hold without a !")
	a.addAll(command, "for a layer: "+everyUserHelp)
	a.addToAndState(command)
	return command
}

func (a *app) resumeCommand() *cobra.Command {
	var digest string
	var force bool
	command := &cobra.Command{
		Use: "resume NAME", Short: "End a hold: make the stored zip, or upstream's image, current", Args: cobra.ExactArgs(1),
		Long: "If that is what was rolled back, it fails and keeps the hold, unless you give --force.\n" +
			"With --digest, a tag takes that digest, however young, or else nothing. Upstream's tag must point to it, and signers still apply.",
		Example: "  restock resume fonts\n  restock resume mirror/docker.io/library/nginx:stable\n  restock resume nginx:stable --digest sha256:...",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[0]
			if cmd.Flags().Changed("digest") {
				if err := checkDigest(name, digest); err != nil {
					return err
				}
			}
			if isImage(name) {
				return a.printRun(func(images *service.Images) (service.Run, error) { return images.ResumeTag(ctx, name, digest, force) })
			}
			if a.namesARegistry() {
				return notForLayers(name)
			}
			d, err := a.service.Layers(ctx)
			if err != nil {
				return err
			}
			resume := d.Resume
			if force {
				resume = d.ForceResume
			}
			result, err := resume(ctx, name)
			if err != nil {
				return err
			}
			return a.view.Resumed(result, d.AWS.Region)
		},
	}
	command.Flags().StringVar(&digest, "digest", "", "for a tag: take this `digest`, or nothing")
	command.Flags().BoolVar(&force, "force", false, "end the hold although that brings back what was rolled back")
	a.addToAndState(command)
	return command
}

func checkDigest(name, digest string) error {
	if !isImage(name) {
		return usagef("%q would be a layer, and --digest is for images; leave it out, or name an image as REPOSITORY:TAG", name)
	}
	if !imageref.ValidDigest(digest) {
		return usagef("--digest %q is not a digest; write sha256: and 64 lower-case hex digits", text.Truncate(digest, 100))
	}
	return nil
}

// notForLayers stops a command meant for a registry from changing the deployment.
func notForLayers(name string) error {
	return usagef("%q would be a layer, and --to and --state are for images; "+
		"leave them out, or name an image as REPOSITORY:TAG", name)
}
