package redisclient

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A wideCommand runs a command that is about a whole Cluster.
type wideCommand func(context.Context, *redis.ClusterClient, Command) Reply

// clusterWide returns how to run a command for which one arbitrary node's answer would be wrong, or nil.
func clusterWide(command Command) wideCommand {
	name := command.word(0)
	switch name {
	case "script", "function", "config", "acl", "pubsub", "client":
		name += " " + strings.ToLower(command.word(1))
	}
	switch name {
	case "scan":
		return scan
	case "keys":
		return onMasters(concatenate)
	case "dbsize":
		return onMasters(sum)
	case "randomkey":
		return onMasters(pickOne)
	case "script exists":
		return onMasters(onAll)
	case "flushdb", "flushall", "script load", "script flush", "function load", "function delete", "function flush", "function restore":
		return onMasters(func(values []any) any { return values[0] })
	case "wait", "waitaof", "save", "bgsave", "bgrewriteaof", "shutdown", "script kill", "function kill",
		"config set", "config rewrite", "config resetstat", "acl setuser", "acl deluser", "acl load", "acl save",
		"client kill", "client pause", "client unpause", "pubsub channels", "pubsub numsub", "pubsub numpat", "pubsub shardchannels":
		return func(context.Context, *redis.ClusterClient, Command) Reply {
			return Reply{Failure: fmt.Errorf(`%q would reach only one node of the Cluster: use a client with "host" for each`, name)}
		}
	}
	return nil
}

// masters lists the masters of the current topology, by address.
func masters(ctx context.Context, cluster *redis.ClusterClient) ([]*redis.Client, error) {
	var mu sync.Mutex
	var nodes []*redis.Client
	err := cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		nodes = append(nodes, node)
		return nil
	})
	if err != nil {
		return nil, plain(err)
	}
	gone := replacedMasters(ctx, cluster)
	nodes = slices.DeleteFunc(nodes, func(node *redis.Client) bool { return gone[node.NodeAddress()] })
	if len(nodes) == 0 {
		return nil, errors.New("the Cluster has no master")
	}
	slices.SortFunc(nodes, func(a, b *redis.Client) int { return strings.Compare(a.Options().Addr, b.Options().Addr) })
	return nodes, nil
}

// replacedMasters finds the failed nodes that have no slots. Redis 7.0 lists a master so
// after its failover, and go-redis counts it among the masters.
func replacedMasters(ctx context.Context, cluster *redis.ClusterClient) map[string]bool {
	gone := map[string]bool{}
	// Before Redis 7 this fails, and go-redis knows only masters that have slots.
	for _, shard := range cluster.ClusterShards(ctx).Val() {
		for _, node := range shard.Nodes {
			if len(shard.Slots) == 0 && node.Health != "online" {
				gone[net.JoinHostPort(node.Endpoint, strconv.FormatInt(node.Port, 10))] = true
				gone[net.JoinHostPort(node.Endpoint, strconv.FormatInt(node.TLSPort, 10))] = true
			}
		}
	}
	return gone
}

// onMasters runs a command on every master, and merges the values. If one fails, that is the reply.
func onMasters(merge func(values []any) any) wideCommand {
	return func(ctx context.Context, cluster *redis.ClusterClient, command Command) Reply {
		nodes, err := masters(ctx, cluster)
		if err != nil {
			return Reply{Failure: err}
		}
		replies := make([]Reply, len(nodes))
		var running sync.WaitGroup
		for i, node := range nodes {
			running.Go(func() { replies[i] = replyOf(node.Do(ctx, command...)) })
		}
		running.Wait()
		values := make([]any, len(nodes))
		for i, reply := range replies {
			if _, refused := reply.Value.(error); refused || reply.Failure != nil {
				return reply
			}
			values[i] = reply.Value
		}
		return Reply{Value: merge(values)}
	}
}

func concatenate(values []any) any {
	all := []any{}
	for _, value := range values {
		list, _ := value.([]any)
		all = append(all, list...)
	}
	return all
}

func sum(values []any) any {
	var total int64
	for _, value := range values {
		n, _ := value.(int64)
		total += n
	}
	return total
}

func pickOne(values []any) any {
	values = slices.DeleteFunc(values, func(value any) bool { return value == nil })
	if len(values) == 0 {
		return nil
	}
	return values[rand.N(len(values))] //nolint:gosec // a sample, not a secret
}

// onAll merges lists of 0 and 1 into one that has 1 where they all have.
func onAll(values []any) any {
	merged, _ := values[0].([]any)
	for _, value := range values[1:] {
		flags, _ := value.([]any)
		for i := range min(len(flags), len(merged)) {
			if flags[i] == int64(0) {
				merged[i] = flags[i]
			}
		}
	}
	return merged
}

// cursorFormat holds a checksum of the masters' addresses, an index among them, and that master's own cursor.
const cursorFormat = "%d-%d-%s"

// scan walks the masters in turn. A cursor is refused once they have changed, since it would skip keys.
func scan(ctx context.Context, cluster *redis.ClusterClient, command Command) Reply {
	nodes, err := masters(ctx, cluster)
	if err != nil {
		return Reply{Failure: err}
	}
	var topology uint32
	for _, node := range nodes {
		topology = crc32.Update(topology, crc32.IEEETable, []byte(node.Options().Addr))
	}
	began, index, cursor := topology, uint(0), command.word(1)
	if cursor != "0" {
		if _, err := fmt.Sscanf(cursor, cursorFormat, &began, &index, &cursor); err != nil {
			return Reply{Value: errors.New("ERR invalid cursor")}
		}
	}
	if began != topology || index >= uint(len(nodes)) {
		return Reply{Value: errors.New("ERR invalid cursor: the Cluster's masters have changed")}
	}
	reply := replyOf(nodes[index].Do(ctx, append(Command{"scan", cursor}, command[2:]...)...))
	page, _ := reply.Value.([]any)
	if len(page) != 2 {
		return reply
	}
	if page[0] == "0" {
		index++
	}
	if index < uint(len(nodes)) {
		page[0] = fmt.Sprintf(cursorFormat, topology, index, page[0])
	}
	return reply
}
