package process

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/hostio"
)

// These stand in for a directive that the configuration does not have.
const (
	statusVariable  = "GATEWAY_STATUS_LISTEN"
	delayVariable   = "GATEWAY_SHUTDOWN_DELAY"
	timeoutVariable = "GATEWAY_SHUTDOWN_TIMEOUT"
	// DaemonVariable is read before the configuration is loaded, and only checked here.
	DaemonVariable = "GATEWAY_DAEMON"
)

// publicParameter opens the status page to other machines.
const publicParameter = "public"

func operationRows() []config.Directive {
	delay := setter(func(s *Settings, n *conf.Node) (err error) {
		s.hasDelay = true
		s.ShutdownDelay, err = n.Duration(0)
		return err
	}).row("shutdown_delay", conf.Takes(1), "")
	status := setter(func(s *Settings, n *conf.Node) error {
		s.hasStatus = true
		if err := s.setStatus(n.Args); err != nil {
			return n.Errorf(`%v of the "status_listen" directive`, err)
		}
		return nil
	}).row("status_listen", conf.Between(1, 2), "")
	return []config.Directive{
		config.Noted(delay, conf.Extension, "see [operations](operations.md#shutdown)"),
		config.Noted(status, conf.Extension, "see [operations](monitoring.md)"),
	}
}

func (s *Settings) readEnvironment() error {
	for _, v := range []struct {
		name    string
		stated  bool
		setting *time.Duration
	}{{delayVariable, s.hasDelay, &s.ShutdownDelay}, {timeoutVariable, s.hasTimeout, &s.ShutdownTimeout}} {
		if text := os.Getenv(v.name); text != "" && !v.stated {
			var ok bool
			*v.setting, ok = conf.ParseDuration(text)
			if !ok {
				return fmt.Errorf(`invalid time %q in %s`, text, v.name)
			}
		}
	}
	if text := os.Getenv(DaemonVariable); !slices.Contains([]string{"", "on", "off"}, strings.ToLower(text)) {
		return fmt.Errorf(`invalid value %q in %s, it must be "on" or "off"`, text, DaemonVariable)
	}
	if text := os.Getenv(statusVariable); text != "" && !s.hasStatus {
		args := []string{text} // a socket's path may have spaces
		if address, ok := strings.CutSuffix(text, " "+publicParameter); ok {
			args = []string{strings.TrimSpace(address), publicParameter}
		}
		if err := s.setStatus(args); err != nil {
			return fmt.Errorf("%w of %s", err, statusVariable)
		}
	}
	return nil
}

// setStatus takes the arguments of status_listen.
func (s *Settings) setStatus(args []string) (err error) {
	s.StatusPublic = len(args) > 1
	if s.StatusPublic && (args[1] != publicParameter || args[0] == "off") {
		return fmt.Errorf(`invalid parameter "%s"`, args[1])
	}
	s.Status, err = parseStatusAddress(args[0])
	return err
}

// parseStatusAddress takes "off", or an address as listen does, but with a port
// and without a name other than localhost.
func parseStatusAddress(text string) (*hostio.ListenSpec, error) {
	if text == "off" {
		return nil, nil
	}
	if path, ok := strings.CutPrefix(text, "unix:"); ok && path != "" {
		return &hostio.ListenSpec{Path: path}, nil
	}
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host, portText = "", text
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return nil, fmt.Errorf(`invalid port in "%s"`, text)
	}
	switch host {
	case "":
		host = hostio.EveryAddress().String()
	case "*":
		host = "0.0.0.0"
	case "localhost":
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return nil, fmt.Errorf(`invalid host in "%s"`, text)
	}
	// With no ipv6only= to ask for it, [::] takes IPv4 too.
	return &hostio.ListenSpec{Addr: netip.AddrPortFrom(ip, uint16(port)), DualStack: true}, nil
}
