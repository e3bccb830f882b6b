package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// sharedFlags mean the same in every command that has them, so the page describes them once.
var sharedFlags = []string{"to", "state"}

type commandsPage struct {
	Shared []flagHelp
	Groups []commandGroup
}

type flagHelp struct {
	Usage, Meaning string
	// Commands is empty if all take the flag.
	Commands []string
}

type commandGroup struct {
	Title    string
	Commands []command
}

type command struct {
	Name, Usage, Summary string
	Flags                []string
}

func describeCommands(root *cobra.Command) commandsPage {
	var page commandsPage
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) { page.Shared = append(page.Shared, describeFlag(flag)) })
	for _, name := range sharedFlags {
		page.Shared = append(page.Shared, describeSharedFlag(root, name))
	}
	for _, group := range root.Groups() {
		described := commandGroup{Title: strings.TrimSuffix(group.Title, ":")}
		for _, c := range root.Commands() {
			if c.GroupID == group.ID {
				described.Commands = append(described.Commands, describeCommand(c))
			}
		}
		page.Groups = append(page.Groups, described)
	}
	return page
}

func describeCommand(c *cobra.Command) command {
	described := command{Name: c.Name(), Usage: c.Use, Summary: c.Short}
	c.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(sharedFlags, flag.Name) {
			described.Flags = append(described.Flags, describeFlag(flag).Usage)
		}
	})
	return described
}

func describeSharedFlag(root *cobra.Command, name string) flagHelp {
	var described flagHelp
	var commands []string
	for _, c := range root.Commands() {
		if flag := c.Flags().Lookup(name); flag != nil {
			described = describeFlag(flag)
			commands = append(commands, c.Name())
		}
	}
	described.Commands = commands
	return described
}

func describeFlag(flag *pflag.Flag) flagHelp {
	value, meaning := pflag.UnquoteUsage(flag)
	usage := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value))
	if _, repeats := flag.Value.(pflag.SliceValue); repeats {
		usage += "..."
	}
	return flagHelp{Usage: usage, Meaning: meaning}
}
