package nginxconf

import (
	"io/fs"
	"slices"
	"strings"
)

// Access reads arguments such as "user:rw group:r" as permissions. The user has both unless it is named.
func (n *Node) Access() (fs.FileMode, error) {
	mode, user := fs.FileMode(0), fs.FileMode(0o600)
	for _, arg := range n.Args {
		who, what, _ := strings.Cut(arg, ":")
		place, rights := slices.Index([]string{"all", "group", "user"}, who), slices.Index([]string{"r", "rw"}, what)
		if place < 0 || rights < 0 {
			return 0, n.Errorf(`invalid value "%s"`, arg)
		}
		if who == "user" {
			user = 0
		}
		mode |= fs.FileMode(4+2*rights) << (3 * place)
	}
	return mode | user, nil
}
