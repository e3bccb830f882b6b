package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/config/importer"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a configuration to start from", Args: cobra.NoArgs,
		Long:    "Writes restock.yaml and, if restock came from a release archive, the cdk.json that deploys it. It overwrites nothing.",
		Example: "  restock init && cdk deploy",
		RunE: func(*cobra.Command, []string) error {
			done, err := a.service.Init()
			if err != nil {
				return err
			}
			return a.view.Initialized(done)
		},
	}
}

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate", Short: "Check the configuration", Args: cobra.NoArgs,
		Example: "  restock validate --config prod.yaml",
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.service.Config()
			if err != nil {
				return err
			}
			return a.view.Valid(a.configPath, cfg)
		},
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the configuration's JSON Schema", Args: cobra.NoArgs,
		Example: "  restock schema > restock.schema.json",
		RunE: func(*cobra.Command, []string) error {
			schema, err := config.Schema()
			if err == nil {
				_, err = a.view.Stdout.Write(schema)
			}
			return err
		},
	}
}

func (a *app) importCommand() *cobra.Command {
	var prefix string
	command := &cobra.Command{
		Use: "import FILE", Short: "Convert a regsync or skopeo sync configuration", Args: cobra.ExactArgs(1),
		Long: "Prints a restock.yaml that selects the same tags into the same repositories. What it could not carry over goes to standard error. It exits 1 if it left an entry out.\n\n" +
			"Carried over: tag filters, with each tool's own rules for patterns; targets, without their host; platforms; and " +
			"regsync's referrers or digestTags, as signatures. Targets in several ECR regions become mirror.regions, where every " +
			"region gets every image.\n\n" +
			"Not carried over: logins, TLS settings, schedules, hooks, renamed tags, `type: registry`, and templates other than the " +
			"host and {{ .Sync.Source }}. A filter that cannot be read is left out with its tags.\n\n" +
			"Of several sources for one target, the last keeps it, and the others go to mirror/HOST/PATH. A regsync range becomes " +
			"`like` where that takes the same tags. Otherwise it becomes `semver`, which takes no pre-releases or single numbers, and " +
			"gets a note.",
		Example: "  restock import regsync.yml > restock.yaml",
		RunE: func(_ *cobra.Command, args []string) error {
			data, err := text.ReadFile(args[0], 4<<20)
			if err != nil {
				return usagef("%s: %w", args[0], err)
			}
			imported, err := importer.Import(args[0], data, prefix)
			if err != nil {
				return err
			}
			switch {
			case len(imported.Images) == 0:
				err = fmt.Errorf("nothing in %s could be carried over", args[0])
			case imported.Incomplete:
				err = fmt.Errorf("some entries of %s were left out; the rest is printed, so add those by hand or fix them there", args[0])
			}
			return errors.Join(a.view.Imported(imported), err)
		},
	}
	command.Flags().StringVar(&prefix, "prefix", "", "for skopeo: the `path` that followed the host in its destination")
	return command
}
