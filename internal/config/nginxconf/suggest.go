package nginxconf

import (
	"iter"
	"strings"
)

// Closest returns the name that word is most likely a misspelling of, or "".
func Closest(word string, names iter.Seq[string]) string {
	word = strings.ReplaceAll(strings.ToLower(word), "-", "_")
	// One slip in a short word, and up to three in a long one.
	best, limit := "", min(1+len(word)/8, 3)
	for name := range names {
		if max(len(name)-len(word), len(word)-len(name)) > limit {
			continue
		}
		if d := editDistance(word, name); d < limit || d == limit && (best == "" || name < best) {
			best, limit = name, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := 1
			if a[i] == b[j] {
				change = 0
			}
			row[j+1] = min(above[j]+change, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
