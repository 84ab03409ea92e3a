package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"rocmup/home/config"
	"rocmup/internal/fault"
	"rocmup/shims"
)

func init() { register(modulefilesCommand) }

func modulefilesCommand(a *cli) *cobra.Command {
	var names []string
	command := &cobra.Command{
		Use:     "modulefiles DIR",
		GroupID: groupProject,
		Short:   "Write a module file for each toolchain",
		Long: `Write DIR/rocm/NAME.lua for Lmod and DIR/rocm/NAME for Environment Modules, for
each installed toolchain. The default toolchain becomes the default module.

Run it again after a change. It replaces and removes only the files that it
wrote from this home.`,
		Example: `  rocmup modulefiles /shared/modules --format lua
  module use /shared/modules && module load rocm`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var formats []shims.ModuleFormat
			for _, name := range names {
				format, err := shims.ParseModuleFormat(name)
				if err != nil {
					return usageError{err}
				}
				formats = append(formats, format)
			}
			return a.writeModules(args[0], formats)
		},
	}
	command.Flags().StringSliceVar(&names, "format", []string{"lua", "tcl"}, "write only `FORMAT`: lua or tcl")
	a.jsonFlag(command)
	return command
}

func (a *cli) writeModules(dir string, formats []shims.ModuleFormat) error {
	in, err := a.Installed()
	if err != nil {
		return err
	}
	settings, err := config.Load(in.Home.Config(), a.Say)
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	paths, err := in.WriteModules(dir, formats, !settings.LibraryPath)
	switch {
	case err != nil:
		return err
	case len(paths) == 0:
		return fault.Errorf("cannot write modules: no toolchain is installed").Next("run: rocmup install")
	case a.json:
		return a.printJSON(struct {
			Files []string `json:"files"`
		}{paths})
	}
	for _, path := range paths {
		a.print("%s", path)
	}
	a.Say("To load one: module use %s && module load rocm", dir)
	return nil
}
