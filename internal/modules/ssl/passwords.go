package ssl

import (
	"fmt"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/textfile"
)

// Passwords are the lines of a password file, in one value that settings can be compared by.
type Passwords string

func (p Passwords) list() (list []string) {
	for line := range strings.Lines(string(p)) {
		if password := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); password != "" {
			list = append(list, password)
		}
	}
	return list
}

// ReadPasswords reads the file of ssl_password_file or its like. That is done once, since it may be a pipe.
func ReadPasswords(l *config.Loader, n *conf.Node) (Passwords, error) {
	path := l.Config.ConfPath(n.Args[0])
	text, err := l.Config.Host.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf(`open() "%s" failed %s`, path, errlog.Errno(err))
	}
	return Passwords(textfile.Decode(text)), nil
}
