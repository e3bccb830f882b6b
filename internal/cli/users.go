package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/rollout"
)

const everyUserHelp = "list every function, version and alias, and group none"

func (a *app) usersCommand() *cobra.Command {
	var version int64
	command := &cobra.Command{
		Use: "users LAYER", Short: "List the functions, published versions and aliases that have a layer", Args: cobra.ExactArgs(1),
		Long: "LAYER is a name, or an ARN with or without a version. An ARN needs no deployment, and may be another account's.\n\n" +
			"With --json, each of `users` has region, kind, function, functionVersion, layerArn, layerVersion and current. An alias " +
			"also has alias, and weight if it splits traffic. `rolledBack` marks content that was rolled back, and `problems` says " +
			"what could not be listed.",
		Example: "  restock users fonts\n  restock users fonts --version 7\n  restock users arn:aws:lambda:us-east-1:111122223333:layer:fonts",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkVersionFlag(cmd, version); err != nil {
				return err
			}
			find := a.usersOfName
			if strings.HasPrefix(args[0], "arn:") {
				find = a.usersOfARN
			}
			users, err := find(cmd.Context(), args[0], version)
			if err != nil {
				return err
			}
			return a.view.Users(users, a.all)
		},
	}
	command.Flags().Int64Var(&version, "version", 0, "only this version `number`, as the home region or the ARN's region counts")
	a.addAll(command, everyUserHelp)
	return command
}

func checkVersionFlag(cmd *cobra.Command, version int64) error {
	if cmd.Flags().Changed("version") && version < 1 {
		return usagef("--version takes a layer's version number, from 1")
	}
	return nil
}

func (a *app) usersOfName(ctx context.Context, name string, version int64) (*rollout.Users, error) {
	d, err := a.deploymentOf(ctx, name)
	if err != nil {
		return nil, err
	}
	return d.Users(ctx, name, version)
}

func (a *app) usersOfARN(ctx context.Context, written string, version int64) (*rollout.Users, error) {
	arn, ok := rollout.ParseARN(written)
	if !ok {
		return nil, usagef("%q is not a layer's ARN; write arn:aws:lambda:REGION:ACCOUNT:layer:NAME, with :VERSION if you like", text.Truncate(written, 300))
	}
	arn.Version = cmp.Or(arn.Version, version)
	if version != 0 && version != arn.Version {
		return nil, usagef("the ARN names version %d, and --version %d; leave one out", arn.Version, version)
	}
	return a.service.UsersOf(ctx, arn)
}
