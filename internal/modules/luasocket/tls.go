package luasocket

import (
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/cosocket"
	"gateway/internal/modules/ssl"
	"gateway/internal/net/certcheck"
	"gateway/internal/net/tlsopt"
	"gateway/internal/ngx/api"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
)

// identityFiles are the contents of lua_ssl_certificate and its key, which are
// inherited separately and paired once the block is complete.
type identityFiles struct {
	certificate, key []byte
	last             *nginxconf.Node // that set either in this block, or nil
}

var identities = config.NewSettings(func(f *identityFiles, _ *config.Scope) { f.last = nil })

var protocolNames = config.NewSettings[[]string](nil)

func tlsOf(l *config.Loader) *cosocket.TLSSettings { return &ngxapi.SocketSettings.Of(l.Scope).TLS }

func tlsDirectives() []config.Directive {
	const in = nginxconf.AnyHTTP | streamcore.Anywhere
	return []config.Directive{
		{Name: "lua_ssl_protocols", In: in, Args: nginxconf.AtLeast(1), Repeat: true, Default: "TLSv1.2 TLSv1.3",
			Set: func(l *config.Loader, n *nginxconf.Node) (err error) {
				tlsOf(l).MinVersion, tlsOf(l).MaxVersion, err = ssl.AddProtocols(l, n, protocolNames.Of(l.Scope))
				return err
			}},
		{Name: "lua_ssl_ciphers", In: in, Args: nginxconf.Takes(1), Support: nginxconf.Partial, Note: "Keeps the suites that Go has.",
			Set: func(l *config.Loader, n *nginxconf.Node) (err error) {
				tlsOf(l).CipherSuites, tlsOf(l).Trust.Strength, err = tlsopt.Ciphers(n.Args[0])
				return err
			}},
		ngxapi.SocketSettings.Number("lua_ssl_verify_depth", in, "1", func(s *settings) *int { return &s.TLS.Trust.Depth }),
		fileDirective("lua_ssl_trusted_certificate", func(l *config.Loader, _ *nginxconf.Node, text []byte) (err error) {
			tlsOf(l).Trust.Roots, err = certcheck.ParseRoots(text)
			return err
		}),
		fileDirective("lua_ssl_crl", func(l *config.Loader, _ *nginxconf.Node, text []byte) (err error) {
			tlsOf(l).Trust.CRLs, err = certcheck.ParseCRLs(text)
			return err
		}),
		fileDirective("lua_ssl_certificate", func(l *config.Loader, n *nginxconf.Node, text []byte) error {
			identities.Of(l.Scope).certificate, identities.Of(l.Scope).last = text, n
			return nil
		}),
		fileDirective("lua_ssl_certificate_key", func(l *config.Loader, n *nginxconf.Node, text []byte) error {
			identities.Of(l.Scope).key, identities.Of(l.Scope).last = text, n
			return nil
		}),
		config.Refused("lua_ssl_conf_command", in, "there is no OpenSSL to configure"),
	}
}

func fileDirective(name string, use func(l *config.Loader, n *nginxconf.Node, text []byte) error) config.Directive {
	set := func(l *config.Loader, n *nginxconf.Node) error {
		path := l.Config.ConfPath(n.Args[0])
		text, err := l.Config.Host.ReadFile(path)
		if err == nil {
			err = use(l, n, text)
		}
		if err != nil {
			return n.Errorf(`cannot load "%s" for "%s" %s`, path, name, errlog.Errno(err))
		}
		return nil
	}
	return config.Directive{Name: name, In: nginxconf.AnyHTTP | streamcore.Anywhere, Args: nginxconf.Takes(1), Set: set}
}

// attachIdentity pairs the block's certificate with its key, or takes its parent's pair.
func attachIdentity(l *config.Loader, s *config.Scope) error {
	files := identities.Of(s)
	switch {
	case files.last == nil:
		tlsOf(l).Certificate = ngxapi.SocketSettings.Of(s.Parent).TLS.Certificate
	case files.certificate == nil: // a key for the certificates of inner blocks
	case files.key == nil:
		return files.last.Errorf(`no "lua_ssl_certificate_key" is defined for the certificate`)
	default:
		pair, err := ssl.KeyPair(files.certificate, files.key, tlsOf(l).Trust.Strength)
		if err != nil {
			return files.last.Errorf("cannot load the client certificate (%v)", err)
		}
		tlsOf(l).Certificate = &pair
	}
	return nil
}
