package otel

import (
	"strings"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/ascii"
)

// maxQueue bounds batch_size times batch_count, since the queue is allocated whole.
const maxQueue = 1 << 22

// exporterBlock is otel_exporter. As in nginx, it speaks gRPC. It takes nothing
// from the variables, whose credentials may be meant for another collector.
type exporterBlock struct {
	client                *client
	interval              time.Duration
	batchSize, batchCount int64
}

func setExporter(l *config.Loader, n *conf.Node) error {
	b := &exporterBlock{client: newClient(true), interval: 5 * time.Second, batchSize: 512, batchCount: 4}
	services.Of(l.Config).exporter = b
	seen := map[string]bool{}
	for _, entry := range n.Block {
		if seen[entry.Name] && entry.Name != "header" {
			return entry.Errorf(`"%s" directive of "otel_exporter" is duplicate`, entry.Name)
		}
		seen[entry.Name] = true
		if err := b.apply(l.Config, entry); err != nil {
			return err
		}
	}
	if b.client.url == "" {
		return n.Errorf(`"otel_exporter" requires "endpoint"`)
	}
	if b.interval <= 0 || b.batchSize < 1 || b.batchCount < 1 || b.batchSize > maxQueue/b.batchCount {
		return n.Errorf(`"otel_exporter" needs an interval above 0, and batches that hold 1 to %d spans in all`, maxQueue)
	}
	return nil
}

func (b *exporterBlock) apply(c *config.Config, n *conf.Node) (err error) {
	arguments, known := map[string]int{"endpoint": 1, "trusted_certificate": 1, "header": 2, "interval": 1, "batch_size": 1, "batch_count": 1}[n.Name]
	if !known {
		return n.Errorf(`unknown directive "%s" in "otel_exporter"`, n.Name)
	}
	if len(n.Args) != arguments || n.HasBlock {
		return n.Errorf(`invalid number of arguments in "%s" directive of "otel_exporter"`, n.Name)
	}
	switch n.Name {
	case "endpoint":
		target, secure := n.Args[0], httphead.HasPrefixFold(n.Args[0], "https://")
		if secure || httphead.HasPrefixFold(target, "http://") {
			_, target, _ = strings.Cut(target, "://")
			target = strings.TrimSuffix(target, "/")
		}
		if target != "" {
			b.client.setGRPCTarget(target, secure)
		}
	case "trusted_certificate":
		if err := b.client.trust(c.Host.ReadFile, c.ConfPath(n.Args[0])); err != nil {
			return n.Errorf("%v", err)
		}
	case "header":
		return b.addHeader(n)
	case "interval":
		b.interval, err = n.Duration(0)
	case "batch_size":
		b.batchSize, err = n.Size(0)
	case "batch_count":
		b.batchCount, err = n.Size(0)
	}
	return err
}

func (b *exporterBlock) addHeader(n *conf.Node) error {
	name, value := ascii.Lower(n.Args[0]), n.Args[1]
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return n.Errorf(`"header" directive of "otel_exporter" has invalid header name`)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return n.Errorf(`"header" directive of "otel_exporter" has invalid header value`)
	}
	b.client.headers.Add(name, value)
	return nil
}

func (b *exporterBlock) batching() []sdk.BatchSpanProcessorOption {
	return []sdk.BatchSpanProcessorOption{
		sdk.WithBatchTimeout(b.interval), sdk.WithMaxExportBatchSize(int(b.batchSize)), sdk.WithMaxQueueSize(int(b.batchSize * b.batchCount)),
	}
}
