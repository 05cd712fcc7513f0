package process

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// Account is a user with its groups.
type Account struct {
	Name     string
	UID, GID int
	// Groups are the supplementary groups, GID among them.
	Groups []int
}

// Nobody is the account for a configuration that names none. It needs no
// /etc/passwd, which an image with only this binary lacks.
func Nobody() *Account {
	for _, group := range []string{"nogroup", "nobody"} {
		if account, err := lookup("nobody", group); err == nil {
			return account
		}
	}
	const overflow = 65534
	return &Account{Name: "nobody", UID: overflow, GID: overflow, Groups: []int{overflow}}
}

func setUser(l *config.Loader, n *conf.Node) (err error) {
	if !l.Config.Privileged {
		l.Logf(errlog.Warn, n.Pos, `the "user" directive makes sense only if the master process runs with super-user privileges, ignored`)
		return nil
	}
	if n.Args[0] == "root" && len(n.Args) == 1 {
		Of(l.Config).User = &Account{Name: "root", GID: os.Getegid()}
		return nil
	}
	group := ""
	if len(n.Args) == 2 {
		group = n.Args[1]
	}
	Of(l.Config).User, err = lookup(n.Args[0], group)
	return err
}

// lookup finds an account. With no group named it takes the one called like the
// user, as nginx does, and failing that the user's own, where nginx gives up.
func lookup(name, groupName string) (*Account, error) {
	u, err := user.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf(`getpwnam("%s") failed`, name)
	}
	gid := u.Gid
	if groupName == "" {
		if group, err := user.LookupGroup(name); err == nil {
			gid = group.Gid
		}
	} else if group, err := user.LookupGroup(groupName); err == nil {
		gid = group.Gid
	} else {
		return nil, fmt.Errorf(`getgrnam("%s") failed`, groupName)
	}
	u.Gid = gid
	others, _ := u.GroupIds() // Without them the account only has fewer rights.
	var ids []int
	for _, text := range slices.Concat([]string{u.Uid, gid}, others) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf(`user "%s" has the invalid id "%s"`, name, text)
		}
		ids = append(ids, id)
	}
	return &Account{Name: name, UID: ids[0], GID: ids[1], Groups: slices.Compact(slices.Sorted(slices.Values(ids[1:])))}, nil
}
