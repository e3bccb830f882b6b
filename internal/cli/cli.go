// Package cli is the restock command. It parses flags, calls package service, and has package view print.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/base/version"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/view"
)

// app is one run of the command.
type app struct {
	stdin      io.Reader
	configPath string
	target     problem.Target
	all        bool
	view       *view.Printer
	// service is set once the command line has passed the checks of usage.
	service *service.Service
}

// Run runs the command and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, view: &view.Printer{Stdout: stdout, Stderr: stderr}}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletion(root) // last, since it keeps the output that is set now
	command, err := root.ExecuteContextC(ctx)
	if err != nil && a.service == nil && !problem.IsUsage(err) {
		err = usagef("%w; see `%s --help`", err, command.CommandPath())
	}
	return a.exit(err)
}

// Commands returns the tree of commands, to be described and not run.
func Commands() *cobra.Command { return (&app{view: &view.Printer{}}).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "restock",
		Short:         "Keep an AWS account stocked with Lambda layers and container images",
		Example:       "  restock demo\n  restock init && restock validate\n  restock status",
		Version:       version.String(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: a.start,
	}
	root.PersistentFlags().StringVar(&a.configPath, "config", service.DefaultConfig, "the configuration `file`")
	root.PersistentFlags().BoolVar(&a.view.JSON, "json", false, "print the result as JSON")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Try it:", []*cobra.Command{a.demoCommand(), a.sandboxCommand()}},
		{"Configure:", []*cobra.Command{a.initCommand(), a.validateCommand(), a.importCommand(), a.schemaCommand()}},
		{"Layers:", []*cobra.Command{a.checkCommand(), a.diffCommand(), a.publishCommand(), a.usersCommand(), a.rolloutCommand(), a.pruneCommand(), a.retireCommand()}},
		{"Images:", []*cobra.Command{
			a.scanCommand(), a.planCommand(), a.adoptCommand(), a.mirrorCommand(), a.verifyCommand(), a.rewriteCommand(), a.admissionCommand(),
		}},
		{"Operate:", []*cobra.Command{a.statusCommand(), a.rollbackCommand(), a.resumeCommand(), a.blockCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.terraformCommand())
	setUsage(root)
	return root
}

// addAll gives a command the flag that keeps a long result from being shortened.
func (a *app) addAll(command *cobra.Command, help string) {
	command.Flags().BoolVar(&a.all, "all", false, help)
}

func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(restock completion bash)"
	}
}

func (a *app) start(command *cobra.Command, args []string) error {
	if strings.Contains(a.target.To, "@") { // before any message or suggested command can repeat it
		return usagef("--to has a login in it; name the host alone, and store the login with `docker login`")
	}
	for _, arg := range args {
		hidden := imageref.HideLogin(arg)
		if _, notAFile := os.Stat(arg); hidden != arg && notAFile != nil {
			return usagef("%q has a login in it; name the image alone, and store the login with `docker login`", hidden)
		}
	}
	if command.Flags().Changed("config") {
		a.target.Config = a.configPath
	}
	a.view.Target = a.target
	a.service = &service.Service{Target: a.target, Listener: a.view, Log: a.view.Logger()}
	return nil
}

func usagef(format string, args ...any) error { return problem.Usagef(format, args...) }

// exit prints err and returns the exit code: 2 for bad usage or configuration, else 1.
func (a *app) exit(err error) int {
	if err == nil {
		return 0
	}
	a.view.Fail(err)
	if _, badConfig := errors.AsType[config.Problems](err); badConfig || problem.IsUsage(err) {
		return 2
	}
	return 1
}
