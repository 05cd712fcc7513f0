package upstream

import (
	"errors"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

// bufferingDirectives are the rows of a protocol whose bodies can be buffered.
func bufferingDirectives(prefix string, of config.Rows[Options]) []config.Directive {
	const in = conf.AnyHTTP
	return []config.Directive{
		of.Flag(prefix+"_pass_request_headers", in, "on", func(o *Options) *bool { return &o.PassHeaders }),
		of.Flag(prefix+"_pass_request_body", in, "on", func(o *Options) *bool { return &o.PassBody }),
		of.Flag(prefix+"_request_buffering", in, "on", func(o *Options) *bool { return &o.bufferBody }),
		of.Flag(prefix+"_buffering", in, "on", func(o *Options) *bool { return &o.buffering }),
		of.Flag(prefix+"_ignore_client_abort", in, "off", func(o *Options) *bool { return &o.ignoreClientAbort }),
		of.Flag(prefix+"_force_ranges", in, "off", func(o *Options) *bool { return &o.forceRanges }),
		of.Template(prefix+"_limit_rate", in, "", func(o *Options) **config.Template { return &o.limitRate }),
		of.Size(prefix+"_max_temp_file_size", in, "1024m", func(o *Options) *int64 { return &o.maxTempFile }),
		config.Noted(row(of, prefix+"_buffers", conf.Takes(2), "8 4k", setBuffers), conf.Full, "The total is rounded up to a multiple of 64k."),
		row(of, prefix+"_temp_path", conf.Between(1, 4), "", setTempPath),
		config.NoEffect(prefix+"_busy_buffers_size", in, conf.Takes(1)),
		config.NoEffect(prefix+"_temp_file_write_size", in, conf.Takes(1)),
	}
}

func setBuffers(_ *config.Loader, n *conf.Node, o *Options) error {
	count, okCount := conf.ParseNumber(n.Args[0])
	size, okSize := conf.ParseSize(n.Args[1])
	if !okCount || !okSize || count == 0 || size == 0 || count > (1<<62)/size {
		return n.Fails("invalid value")
	}
	if count < 2 {
		return errors.New(`there must be at least 2 "` + n.Name + `"`)
	}
	o.bufferSpace = count * size
	return nil
}

func setTempPath(l *config.Loader, n *conf.Node, o *Options) error {
	o.tempPath = l.Config.Path(n.Args[0])
	return l.Config.Host.MakeDir(o.tempPath)
}
