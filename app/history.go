package app

import "time"

// History is the result of `history`.
type History struct {
	// Generations are those that a rollback can reach, the oldest first.
	Generations []Generation `json:"generations"`
	// Own is set in a home that the user cannot write. The generations are then those of their own default.
	Own bool `json:"own"`
}

// Generation is the state after one command.
type Generation struct {
	Number int `json:"generation"`
	// Parent is nil in generation 0.
	Parent      *int      `json:"parent,omitempty"`
	Time        time.Time `json:"time,omitzero"`
	Description string    `json:"description"`
	Changes     string    `json:"changes"`
	Default     string    `json:"default"`
	Toolchains  []string  `json:"toolchains"`
	InForce     bool      `json:"current"`
}

// History lists the generations. It works while the state in force is damaged.
func (s *Session) History() (History, error) {
	store, err := s.Store()
	if err != nil {
		return History{}, err
	}
	stored, err := store.History()
	history := History{Generations: []Generation{}, Own: stored.IsUsers}
	for _, state := range stored.Generations {
		generation := Generation{
			Number: state.Generation, Time: state.Time, Description: state.Description, Changes: state.Changes,
			Default: state.Default, Toolchains: state.Names(), InForce: state.Generation == stored.InForce,
		}
		if state.Generation > 0 {
			generation.Parent = &state.Parent
		}
		history.Generations = append(history.Generations, generation)
	}
	return history, err
}
