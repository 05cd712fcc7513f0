package dev

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// DefaultStatus is the status listener's address when nothing names another.
const DefaultStatus = "127.0.0.1:8070"

// machineDirectives are about the production machine, and mean nothing here.
var machineDirectives = []string{"user", "pid", "worker_cpu_affinity", "worker_priority", "worker_rlimit_nofile", "worker_rlimit_core"}

// localize changes a production configuration into one that runs here, and says how.
func (s *Session) localize(tree *nginxconf.Tree) {
	main := &tree.Nodes
	var dropped []string
	*main = slices.DeleteFunc(*main, func(n *nginxconf.Node) bool {
		drop := slices.Contains(machineDirectives, n.Name) && !n.HasBlock
		if drop {
			dropped = append(dropped, n.Name)
		}
		return drop
	})
	if len(dropped) > 0 {
		s.terminal.adjusted("ignoring " + strings.Join(dropped, ", "))
	}
	s.chooseStatus(main)
	s.passVariables(main)
	addMissing(main, "error_log", "stderr")
	if http := find(*main, "http"); http != nil {
		addMissing(&http.Block, "client_body_temp_path", s.scratch)
		addMissing(&http.Block, "lua_package_path", ";;")
	}
	s.localizeBlock(main)
}

func find(block []*nginxconf.Node, name string) *nginxconf.Node {
	if i := slices.IndexFunc(block, func(n *nginxconf.Node) bool { return n.Name == name }); i >= 0 {
		return block[i]
	}
	return nil
}

// add appends a directive that errors place on the command line.
func add(block *[]*nginxconf.Node, name, arg string) {
	*block = append(*block, &nginxconf.Node{Name: name, Args: []string{arg}, Lines: []int{0, 0}})
}

func addMissing(block *[]*nginxconf.Node, name, arg string) {
	if find(*block, name) == nil {
		add(block, name, arg)
	}
}

// chooseStatus leaves the page on even if production has it off.
func (s *Session) chooseStatus(main *[]*nginxconf.Node) {
	*main = slices.DeleteFunc(*main, func(n *nginxconf.Node) bool {
		return n.Name == "status_listen" && (s.opts.Status != "" || slices.Equal(n.Args, []string{"off"}))
	})
	if s.opts.Status != "" || os.Getenv("GATEWAY_STATUS_LISTEN") == "" {
		addMissing(main, "status_listen", cmp.Or(s.opts.Status, DefaultStatus))
	}
}

// passVariables lets scripts see all that the env files set.
func (s *Session) passVariables(main *[]*nginxconf.Node) {
	for _, name := range s.variables {
		declared := slices.ContainsFunc(*main, func(n *nginxconf.Node) bool {
			return n.Name == "env" && len(n.Args) == 1 && strings.HasPrefix(n.Args[0]+"=", name+"=")
		})
		if !declared && name != "TZ" && !strings.HasPrefix(name, "GATEWAY_S") {
			add(main, "env", name)
			s.terminal.adjusted("scripts see " + name + "; in production that takes `env " + name + ";`")
		}
	}
}

func (s *Session) localizeBlock(block *[]*nginxconf.Node) {
	s.mergeErrorLogs(block)
	for _, n := range *block {
		// The lines of these blocks are data.
		if slices.Contains([]string{"map", "geo", "types", "split_clients", "charset_map"}, n.Name) {
			continue
		}
		s.mapArguments(n)
		s.localizeBlock(&n.Block)
		switch {
		case len(n.Args) == 0:
		case n.Name == "access_log" && n.Args[0] != "off":
			s.terminal.adjusted("logs go to this terminal")
			// Buffers would hold lines back, and gzip would garble them.
			n.Args = slices.DeleteFunc(n.Args, func(arg string) bool {
				name, _, _ := strings.Cut(arg, "=")
				return arg != n.Args[0] && (name == "buffer" || name == "flush" || name == "gzip")
			})
			n.Args[0] = "/dev/stderr"
		case n.Name == "resolver":
			s.terminal.adjusted("the embedded DNS answers in place of resolver " + n.Args[0])
		case strings.HasSuffix(n.Name, "_temp_path") && n.Args[0] != s.scratch:
			s.terminal.adjusted(n.Name + " is a temporary folder")
			n.Args[0] = s.scratch
		}
	}
	s.replaceCertificates(block)
}

// mergeErrorLogs leaves a block one error_log, since all lead to the terminal, and
// has it take notices at least, unless --log-level decides.
func (s *Session) mergeErrorLogs(block *[]*nginxconf.Node) {
	var kept *nginxconf.Node
	level := errlog.Notice
	*block = slices.DeleteFunc(*block, func(n *nginxconf.Node) bool {
		if n.Name != "error_log" || len(n.Args) == 0 {
			return false
		}
		for _, name := range n.Args[1:] {
			own, ok := errlog.ParseLevel(name)
			if !ok {
				return false // The loader judges it.
			}
			level = max(level, own)
		}
		if n.Args[0] != "stderr" {
			s.terminal.adjusted("logs go to this terminal")
		}
		kept = cmp.Or(kept, n)
		return n != kept
	})
	if s.opts.LogLevel != nil {
		level = *s.opts.LogLevel
	}
	if kept != nil {
		kept.Args, kept.Lines = []string{"stderr", level.String()}, []int{kept.Pos.Line, kept.Pos.Line, kept.Pos.Line}
	}
}

// replaceCertificates puts the throw-away in place of each certificate that cannot
// be read. A certificate and its key go together.
func (s *Session) replaceCertificates(block *[]*nginxconf.Node) {
	*block = slices.DeleteFunc(*block, func(n *nginxconf.Node) bool {
		drop := hasSuffix(n.Name, "ssl_session_ticket_key", "ssl_crl") && s.unreadable(n)
		if drop {
			s.terminal.adjusted(n.Args[0] + " cannot be read, so " + n.Name + " is ignored")
		}
		return drop
	})
	byName := map[string][]*nginxconf.Node{}
	for _, n := range *block {
		if hasSuffix(n.Name, "_certificate", "_certificate_key") && len(n.Args) == 1 {
			byName[n.Name] = append(byName[n.Name], n)
		}
	}
	for _, n := range *block {
		i := slices.Index(byName[n.Name], n)
		if i < 0 || !s.unreadable(n) {
			continue
		}
		s.terminal.adjusted(n.Args[0] + " cannot be read, so a throw-away certificate is used")
		certificate := strings.TrimSuffix(n.Name, "_key")
		for name, path := range map[string]string{certificate: throwAwayCertificate, certificate + "_key": throwAwayKey} {
			if i < len(byName[name]) {
				byName[name][i].Args[0] = path
			}
		}
	}
}

func (s *Session) unreadable(n *nginxconf.Node) bool {
	if len(n.Args) != 1 {
		return false
	}
	path := n.Args[0]
	if path == "" || strings.Contains(path, "$") || strings.HasPrefix(path, "data:") {
		return false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.opts.ConfFile), path)
	}
	_, err := localHost{session: s}.ReadFile(path)
	return err != nil
}
