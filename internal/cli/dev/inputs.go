package dev

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
	"gateway/internal/sys/textfile"
)

// readLines returns each line of a file that is no comment, after its "file:line".
func readLines(path string) (iter.Seq2[string, string], error) {
	data, err := hostio.Direct{}.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s %s", path, errlog.Errno(err))
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(textfile.Decode(data))
	return func(yield func(place, line string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(path+":"+strconv.Itoa(number), line) {
				return
			}
		}
	}, nil
}

var assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_]\w*)\s*=\s*(.*)$`)

// loadEnvironment sets the variables of the env files. Nothing in a value is expanded.
func (s *Session) loadEnvironment() error {
	for _, path := range s.opts.EnvFiles {
		lines, err := readLines(path)
		if err != nil {
			return err
		}
		for place, line := range lines {
			name, value, err := parseAssignment(line)
			if err == nil {
				err = os.Setenv(name, value)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", place, err)
			}
			s.variables = append(s.variables, name)
		}
	}
	return nil
}

func parseAssignment(line string) (name, value string, err error) {
	match := assignment.FindStringSubmatch(line)
	if match == nil {
		return "", "", errors.New("expected NAME=VALUE")
	}
	name, value = match[1], match[2]
	if value == "" || value[0] != '"' && value[0] != '\'' {
		value, _, _ = strings.Cut(value, " #")
		return name, strings.TrimSpace(value), nil
	}
	value, rest, err := cutQuoted(value)
	rest = strings.TrimSpace(rest)
	if err == nil && rest != "" && rest[0] != '#' {
		err = errAfterQuote
	}
	return name, value, err
}

// command is a Redis command, and where it was written.
type command struct {
	place string
	words []string
}

// seed runs every seed file.
func (s *Session) seed() error {
	s.seeded = map[string][]command{}
	for _, path := range s.opts.Seeds {
		if err := s.runSeed(path); err != nil {
			return err
		}
	}
	return nil
}

// seedAgain runs the seed files whose commands have been edited.
func (s *Session) seedAgain() {
	for _, path := range s.opts.Seeds {
		if err := s.runSeed(path); err != nil {
			s.terminal.log(errlog.Error, err.Error(), nil)
		}
	}
}

// runSeed runs no command of a file unless it can read them all, and they differ from its last run's.
func (s *Session) runSeed(path string) error {
	lines, err := readLines(path)
	if err != nil {
		return err
	}
	var commands []command
	for place, line := range lines {
		words, err := splitWords(line)
		if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		commands = append(commands, command{place, words})
	}
	before, ran := s.seeded[path]
	if ran && slices.EqualFunc(before, commands, func(a, b command) bool { return slices.Equal(a.words, b.words) }) {
		return nil
	}
	s.seeded[path] = commands
	if err := runCommands(s.stage.redis.server, commands); err != nil {
		return err
	}
	s.terminal.fact("seeded", plural(len(commands), "Redis command")+" from "+path)
	return nil
}

// runCommands uses one connection, so that AUTH and SELECT last. It stops at the first failure.
func runCommands(server redisServer, commands []command) error {
	client := redis.NewClient(&redis.Options{
		Dialer:   func(context.Context, string, string) (net.Conn, error) { return server.dial() },
		Protocol: 2, DisableIdentity: true, MaxRetries: -1,
	})
	defer func() { _ = client.Close() }()
	conn := client.Conn()
	for _, c := range commands {
		args := make([]any, len(c.words))
		for i, word := range c.words {
			args[i] = word
		}
		if err := conn.Do(context.Background(), args...).Err(); err != nil && !errors.Is(err, redis.Nil) {
			return fmt.Errorf("%s: %w", c.place, err)
		}
	}
	return nil
}

var (
	errOpenQuote  = errors.New("a quote is not closed")
	errAfterQuote = errors.New("text follows a closing quote")
)

const blanks = " \t\r\n"

// splitWords reads a line as redis-cli does, except that a quote inside a word is
// text, so that JSON needs none around it.
func splitWords(line string) (words []string, err error) {
	for {
		var word string
		line = strings.TrimLeft(line, blanks)
		switch {
		case line == "":
			return words, nil
		case line[0] == '"' || line[0] == '\'':
			word, line, err = cutQuoted(line)
			if err != nil {
				return nil, err
			}
			if line != "" && !strings.Contains(blanks, line[:1]) {
				return nil, errAfterQuote
			}
		default:
			end := strings.IndexAny(line+" ", blanks)
			word, line = line[:end], line[end:]
		}
		words = append(words, word)
	}
}

// cutQuoted reads the quoted string that starts text. Double quotes have C's
// escapes, and single quotes only \'.
func cutQuoted(text string) (value, rest string, err error) {
	quote := text[0]
	var out []byte
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == quote {
			return string(out), text[i+1:], nil
		}
		if c == '\\' && i+1 < len(text) && (quote == '"' || text[i+1] == quote) {
			i++
			c = text[i]
			if named := strings.IndexByte("nrtab", c); named >= 0 {
				c = "\n\r\t\a\b"[named]
			} else if c == 'x' && i+2 < len(text) {
				if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
					c, i = byte(code), i+2
				}
			}
		}
		out = append(out, c)
	}
	return "", "", errOpenQuote
}
