package static

import (
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

// symlinkRule is disable_symlinks.
type symlinkRule struct {
	checked bool
	// sameOwner lets a link through if it has its target's owner.
	sameOwner bool
	// from is the start of a path that is not checked.
	from *config.Template
}

func setSymlinks(l *config.Loader, n *conf.Node) (err error) {
	rule, modes := symlinkRule{}, 0
	for _, arg := range n.Args {
		switch from, isFrom := strings.CutPrefix(arg, "from="); {
		case isFrom:
			rule.from, err = l.Template(from)
			if err != nil {
				return err
			}
		case arg == "off", arg == "on", arg == "if_not_owner":
			rule.checked, rule.sameOwner, modes = arg != "off", arg == "if_not_owner", modes+1
		default:
			return n.BadParameter(arg)
		}
	}
	switch {
	case modes != 1:
		return n.Errorf(`"%s" must have "off", "on" or "if_not_owner" parameter`, n.Name)
	case !rule.checked && rule.from != nil:
		return n.Errorf(`"from=" cannot be used with "off" parameter`)
	}
	key.Of(l.Scope).symlinks = rule
	return nil
}

// readOnly does not wait for the writer of a named pipe.
const readOnly = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC

const newFileMode = 0o644

// Open opens a file or folder for reading, within disable_symlinks.
func Open(r *httpcore.Request, path string) (file *os.File, info fs.FileInfo, err error) {
	file, err = key.Of(r.Block()).symlinks.open(r, path, readOnly)
	if err != nil {
		return nil, nil, err
	}
	info, err = file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// OpenToAppend opens or creates a log, within disable_symlinks.
func OpenToAppend(r *httpcore.Request, path string) (*os.File, error) {
	return key.Of(r.Block()).symlinks.open(r, path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_CLOEXEC)
}

// Stat describes a file, within disable_symlinks.
func Stat(r *httpcore.Request, path string) (fs.FileInfo, error) {
	if !key.Of(r.Block()).symlinks.checked {
		return os.Stat(path)
	}
	file, info, err := Open(r, path)
	if err == nil {
		_ = file.Close()
	}
	return info, err
}

// open goes down the path one name at a time, so that a link cannot be put in
// place between the check and the use.
func (rule *symlinkRule) open(r *httpcore.Request, path string, flags int) (*os.File, error) {
	if !rule.checked {
		return os.OpenFile(path, flags, newFileMode)
	}
	trusted, rest := "", path
	if rule.from != nil {
		from := strings.TrimSuffix(rule.from.Eval(r), "/")
		if after, ok := strings.CutPrefix(path, from); ok && after == "" {
			return os.OpenFile(path, flags, newFileMode)
		} else if ok && after[0] == '/' {
			trusted, rest = from, after
		}
	}
	fd, err := unix.Open(trusted+"/", readOnly, 0)
	if err != nil {
		return nil, err
	}
	names := strings.FieldsFunc(rest, func(c rune) bool { return c == '/' })
	if strings.HasSuffix(rest, "/") {
		flags |= unix.O_DIRECTORY
	}
	for i, name := range names {
		how := readOnly
		if i == len(names)-1 {
			how = flags
		}
		next, err := rule.openIn(fd, name, how)
		_ = unix.Close(fd)
		if err != nil {
			return nil, err
		}
		fd = next
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (rule *symlinkRule) openIn(folder int, name string, flags int) (int, error) {
	if !rule.sameOwner {
		return unix.Openat(folder, name, flags|unix.O_NOFOLLOW, newFileMode)
	}
	fd, err := unix.Openat(folder, name, flags, newFileMode)
	if err != nil {
		return -1, err
	}
	var link, target unix.Stat_t
	if unix.Fstatat(folder, name, &link, unix.AT_SYMLINK_NOFOLLOW) != nil || unix.Fstat(fd, &target) != nil || link.Uid != target.Uid {
		_ = unix.Close(fd)
		return -1, unix.ELOOP
	}
	return fd, nil
}
