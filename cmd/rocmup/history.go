package main

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"rocmup/store"
)

func init() { register(historyCommand) }

func historyCommand(a *cli) *cobra.Command {
	command := &cobra.Command{
		Use:     "history",
		GroupID: groupSwitch,
		Short:   "List the generations that rollback can return to",
		Long: `List the generations, the oldest first. Each is the state after one command, and
is shown with what that command changed. A star marks the one in force. --json
also lists the toolchains of each.

In a home that you cannot write, it lists your own defaults and variables.`,
		Example: `  rocmup history
  rocmup history --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			s, err := a.Store()
			if err != nil {
				return err
			}
			history, err := s.History()
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(historyJSON(history))
			}
			a.printHistory(history)
			return nil
		},
	}
	a.jsonFlag(command)
	return command
}

func (a *cli) printHistory(history store.History) {
	if len(history.Generations) == 0 {
		a.Say("Nothing has been changed yet.\n\trun: rocmup install")
		return
	}
	if history.IsUsers {
		a.Say("This home is read-only for you, so these are your own defaults and variables.")
	}
	rows := [][]string{{"  GENERATION", "WHEN", "COMMAND", "DEFAULT", "CHANGES"}}
	for _, state := range history.Generations {
		var when string
		if !state.Time.IsZero() {
			when = state.Time.Local().Format("2006-01-02 15:04")
		}
		number := starred(strconv.Itoa(state.Generation), state.Generation == history.InForce)
		rows = append(rows, []string{number, when, state.Description, state.Default, state.Changes})
	}
	a.printTable(rows)
}

// starred marks the row of a table that applies.
func starred(cell string, applies bool) string {
	if applies {
		return "* " + cell
	}
	return "  " + cell
}

type generationJSON struct {
	Generation int `json:"generation"`
	// Parent is absent from generation 0.
	Parent      *int      `json:"parent,omitempty"`
	Time        time.Time `json:"time,omitzero"`
	Description string    `json:"description"`
	Changes     string    `json:"changes"`
	Default     string    `json:"default"`
	Toolchains  []string  `json:"toolchains"`
	Current     bool      `json:"current"`
}

type generationsJSON struct {
	Generations []generationJSON `json:"generations"`
	Own         bool             `json:"own"`
}

func historyJSON(history store.History) generationsJSON {
	var all []generationJSON
	for _, state := range history.Generations {
		row := generationJSON{
			Generation: state.Generation, Time: state.Time, Description: state.Description, Changes: state.Changes,
			Default: state.Default, Toolchains: state.Names(), Current: state.Generation == history.InForce,
		}
		if state.Generation > 0 {
			row.Parent = &state.Parent
		}
		all = append(all, row)
	}
	return generationsJSON{Generations: list(all), Own: history.IsUsers}
}
