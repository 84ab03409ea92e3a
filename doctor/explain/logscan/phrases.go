package logscan

import (
	"regexp/syntax"
	"slices"
)

// maxVariants limits the spellings of one phrase, such as those of "no (AMD )?GPUs? found".
const maxVariants = 16

// requiredPhrases returns texts of which every match contains one, preferring long ones. It is nil if there are none.
func requiredPhrases(re *syntax.Regexp) (best []string) {
	if all := spellings(re); all != nil {
		return all
	}
	switch re.Op {
	case syntax.OpCapture, syntax.OpPlus:
		return requiredPhrases(re.Sub[0])
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			phrases := requiredPhrases(sub)
			if phrases == nil {
				return nil
			}
			best = append(best, phrases...)
		}
	case syntax.OpConcat:
		for start, sub := range re.Sub {
			candidates := [][]string{requiredPhrases(sub)}
			for end := start + 2; end <= len(re.Sub); end++ {
				candidates = append(candidates, spellings(&syntax.Regexp{Op: syntax.OpConcat, Sub: re.Sub[start:end]}))
			}
			// The parser moves a common start out of alternatives, where it may be what makes them long enough.
			if start+1 < len(re.Sub) && re.Sub[start+1].Op == syntax.OpAlternate {
				candidates = append(candidates, requiredPhrases(distributed(sub, re.Sub[start+1])))
			}
			for _, candidate := range candidates {
				if shortest(candidate) > shortest(best) {
					best = candidate
				}
			}
		}
	}
	return best
}

// distributed turns a(b|c) into ab|ac.
func distributed(start, alternatives *syntax.Regexp) *syntax.Regexp {
	result := &syntax.Regexp{Op: syntax.OpAlternate}
	for _, sub := range alternatives.Sub {
		parts := []*syntax.Regexp{start, sub}
		if sub.Op == syntax.OpConcat {
			parts = append(parts[:1], sub.Sub...)
		}
		result.Sub = append(result.Sub, &syntax.Regexp{Op: syntax.OpConcat, Sub: parts})
	}
	return result
}

// spellings lists all that an expression matches. It is nil if that is too much.
func spellings(re *syntax.Regexp) (all []string) {
	switch re.Op {
	case syntax.OpLiteral:
		return []string{string(re.Rune)}
	case syntax.OpEmptyMatch, syntax.OpWordBoundary, syntax.OpBeginText, syntax.OpEndText:
		return []string{""}
	case syntax.OpCapture:
		return spellings(re.Sub[0])
	case syntax.OpQuest, syntax.OpAlternate:
		for _, sub := range re.Sub {
			if spellings(sub) == nil {
				return nil
			}
			all = append(all, spellings(sub)...)
		}
		if re.Op == syntax.OpQuest {
			all = append(all, "")
		}
	case syntax.OpConcat:
		all = []string{""}
		for _, sub := range re.Sub {
			var longer []string
			for _, end := range spellings(sub) {
				for _, start := range all {
					longer = append(longer, start+end)
				}
			}
			if all = longer; len(all) > maxVariants {
				return nil
			}
		}
	}
	if len(all) > maxVariants {
		return nil
	}
	return all
}

func shortest(texts []string) int {
	if len(texts) == 0 {
		return 0
	}
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}
