package redisclient

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Command is a command's lower-case name and its arguments, all strings, in the form that go-redis takes.
type Command []any

// word returns the name or an argument, or "" past the end.
func (c Command) word(i int) string {
	if i >= len(c) {
		return ""
	}
	text, _ := c[i].(string)
	return text
}

// Reply is a command's outcome. Value is nil, a string, an int64, an error of
// Redis's, or a []any of these. Failure means that there was no answer.
type Reply struct {
	Value   any
	Failure error
}

func replyOf(cmd *redis.Cmd) Reply {
	value, err := cmd.Result()
	if err == nil || errors.Is(err, redis.Nil) {
		return Reply{Value: value}
	}
	if hidden, ok := errors.AsType[*hiddenReply](err); ok {
		return Reply{Value: hidden.reply}
	}
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		return Reply{Value: refusal}
	}
	return Reply{Failure: plain(err)}
}

// Stateful reports whether a lower-case command changes or keeps its connection, which in a pool is the next caller's too.
func Stateful(name string) bool {
	switch name {
	case "auth", "hello", "select", "reset", "quit", "readonly", "readwrite", "multi", "exec", "discard", "watch", "unwatch",
		"subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe", "monitor", "sync", "psync":
		return true
	}
	return false
}

// Do runs one command.
func (c *Client) Do(ctx context.Context, command Command) Reply {
	client, err := c.get()
	if err != nil {
		return Reply{Failure: err}
	}
	if cluster, ok := client.(*redis.ClusterClient); ok {
		if run := clusterWide(command); run != nil {
			return run(ctx, cluster, command)
		}
	}
	return replyOf(c.run(ctx, []Command{command}, func(cmds []sendOnce) {
		_ = client.Process(ctx, cmds[0]) // the command keeps its error
	})[0].Cmd)
}

// Eval runs an EVAL command by its script's digest, and sends the script only to a server that lacks it.
func (c *Client) Eval(ctx context.Context, command Command) Reply {
	digest := fmt.Sprintf("%x", sha1.Sum([]byte(command.word(1))))
	reply := c.Do(ctx, append(Command{"evalsha", digest}, command[2:]...))
	if err, ok := reply.Value.(error); ok && redis.HasErrorPrefix(err, "NOSCRIPT No matching script") {
		return c.Do(ctx, command)
	}
	return reply
}

// Batch sends commands together, inside MULTI and EXEC if atomic. Its Value has one element for each.
func (c *Client) Batch(ctx context.Context, commands []Command, atomic bool) Reply {
	client, err := c.get()
	if err != nil {
		return Reply{Failure: err}
	}
	for _, command := range commands {
		if c.options.Mode == Cluster && clusterWide(command) != nil {
			return Reply{Failure: fmt.Errorf("%q in a batch would reach only one node of the Cluster", command.word(0))}
		}
	}
	cmds := c.run(ctx, commands, func(cmds []sendOnce) {
		pipeline := client.Pipeline()
		if atomic {
			pipeline = client.TxPipeline()
		}
		for _, cmd := range cmds {
			_ = pipeline.Process(ctx, cmd) // it only queues
		}
		_, _ = pipeline.Exec(ctx) // each command has its own error
	})
	values := make([]any, len(cmds))
	for i, cmd := range cmds {
		reply := replyOf(cmd.Cmd)
		if reply.Failure != nil {
			return reply
		}
		values[i] = reply.Value
	}
	return Reply{Value: values}
}
