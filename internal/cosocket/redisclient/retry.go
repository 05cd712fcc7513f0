package redisclient

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	firstPause = 10 * time.Millisecond
	// The pauses double. A Cluster gets more tries, since it refuses while a slot moves.
	serverTries, clusterTries = 4, 8
)

// sendOnce is a command that go-redis may redirect but not repeat. Left to itself, it
// repeats a whole pipeline whose first command was refused, and a script that failed half-way.
type sendOnce struct{ *redis.Cmd }

// NoRetry implements redis.Cmder.
func (sendOnce) NoRetry() bool { return true }

// run sends commands, and sends them again only while it is certain that none
// has run. No try starts later than the timeout after the first.
func (c *Client) run(ctx context.Context, commands []Command, send func([]sendOnce)) []sendOnce {
	cluster, isCluster := c.redis.(*redis.ClusterClient)
	tries, pause, giveUp := serverTries, firstPause, time.Now().Add(c.options.Timeout)
	if isCluster {
		tries = clusterTries
	}
	cmds := make([]sendOnce, len(commands))
	for try := 1; ; try++ {
		for i, command := range commands {
			cmds[i] = sendOnce{redis.NewCmd(ctx, command...)}
		}
		send(cmds)
		if isCluster && slices.ContainsFunc(cmds, sendOnce.suggestsFailover) {
			// go-redis would go on asking a silent master for a minute.
			cluster.ReloadState(ctx)
		}
		if len(cmds) == 0 || slices.ContainsFunc(cmds, sendOnce.isFinal) || try == tries || time.Until(giveUp) < pause {
			return cmds
		}
		select {
		case <-ctx.Done():
			return cmds
		case <-time.After(pause):
			pause *= 2
		}
	}
}

// isFinal reports whether the command may have run, or would fare no better on another try.
func (c sendOnce) isFinal() bool {
	err := c.Err()
	if err == nil {
		return true
	}
	if _, unsent := errors.AsType[*connectError](err); unsent {
		return false
	}
	// A script can give any error, after it has written.
	return isScript(c.Name()) || !isTemporaryRefusal(err)
}

func (c sendOnce) suggestsFailover() bool {
	reply := replyOf(c.Cmd)
	refusal, refused := reply.Value.(error)
	return reply.Failure != nil || refused && (redis.IsClusterDownError(refusal) || redis.IsReadOnlyError(refusal))
}

func isTemporaryRefusal(err error) bool {
	return redis.IsReadOnlyError(err) || redis.IsLoadingError(err) || redis.IsMasterDownError(err) || redis.IsNoReplicasError(err) ||
		redis.IsClusterDownError(err) || redis.IsTryAgainError(err) || redis.IsMaxClientsError(err)
}

func isScript(name string) bool {
	switch name {
	case "eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro":
		return true
	}
	return false
}
