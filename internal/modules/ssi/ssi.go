// Package ssi lets a configuration that leaves server-side includes off load.
// It never looks at a response.
package ssi

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

// Module returns the module.
func Module() *config.Module {
	rows := []config.Directive{
		{
			Name: "ssi", In: conf.AnyHTTP | conf.LocationIf, Args: conf.Takes(1), Set: setSSI,
			Support: conf.Partial, Note: "only `off`",
		},
		config.NoEffect("ssi_types", conf.AnyHTTP, conf.AtLeast(1)),
	}
	for _, name := range []string{
		"ssi_silent_errors", "ssi_last_modified", "ssi_ignore_recycled_buffers", "ssi_min_file_chunk", "ssi_value_length",
	} {
		rows = append(rows, config.NoEffect(name, conf.AnyHTTP, conf.Takes(1)))
	}
	return &config.Module{Name: "ssi", Directives: rows}
}

func setSSI(_ *config.Loader, n *conf.Node) error {
	on, err := n.Flag(0)
	if on {
		return n.Fails(`is not supported: server-side includes are not processed, so only "ssi off" loads`)
	}
	return err
}
