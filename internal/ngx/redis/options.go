package ngxredis

import (
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket/redisclient"
	"gateway/internal/luart/lval"
	"gateway/internal/net/dial"
)

// redisOptions reads the table given to gateway.redis's new. A name that it
// does not know is an error, so that a misspelt "tls" cannot pass in silence.
func redisOptions(L *lua.LState, table *lua.LTable) redisclient.Options {
	o := redisclient.Options{PoolSize: 32, Verify: true}
	host, port, timeout := "", 6379, 1000
	texts := map[string]*string{
		"host": &host, "master": &o.Master, "username": &o.Username, "password": &o.Password, "server_name": &o.ServerName,
		"sentinel_username": &o.SentinelUsername, "sentinel_password": &o.SentinelPassword,
	}
	numbers := map[string]*int{"port": &port, "db": &o.DB, "pool_size": &o.PoolSize, "timeout": &timeout}
	flags := map[string]*bool{"tls": &o.TLS, "tls_verify": &o.Verify}
	arrangements := 0
	for key, value := range lval.All(table) {
		name, ok := lval.RawString(key), false
		switch {
		case texts[name] != nil:
			*texts[name], ok = lval.AsString(value)
		case numbers[name] != nil:
			number, isNumber := lval.ToNumber(value)
			*numbers[name], ok = int(number), isNumber && number >= 0 && number < 1<<31
		case flags[name] != nil:
			*flags[name], ok = lval.Truthy(value), value.Type() == lua.LTBool
		case name == "sentinels":
			o.Mode, arrangements = redisclient.Sentinel, arrangements+1
			o.Addrs, ok = redisAddresses(value, 26379)
		case name == "cluster":
			o.Mode, arrangements = redisclient.Cluster, arrangements+1
			o.Addrs, ok = redisAddresses(value, 6379)
		default:
			lval.Errorf(L, `unknown option "%s"`, name)
		}
		if !ok {
			lval.Errorf(L, `bad "%s" option`, name)
		}
	}
	if host != "" {
		target, err := dial.ParseTarget(host, uint16(port))
		if err != nil || port > 65535 {
			lval.Error(L, `bad "host" or "port" option`)
		}
		o.Addrs, arrangements = target.String(), arrangements+1
	}
	switch {
	case arrangements != 1:
		lval.Error(L, `give one of the options "host", "sentinels" and "cluster"`)
	case (o.Mode == redisclient.Sentinel) != (o.Master != ""):
		lval.Error(L, `the options "sentinels" and "master" go together`)
	case o.Mode == redisclient.Cluster && o.DB != 0:
		lval.Error(L, `a cluster has no "db" but 0`)
	case timeout == 0 || o.PoolSize == 0:
		lval.Error(L, `"timeout" and "pool_size" must be above 0`)
	}
	o.Timeout = time.Duration(timeout) * time.Millisecond
	return o
}

func redisAddresses(value lua.LValue, port uint16) (string, bool) {
	list, ok := value.(*lua.LTable)
	if !ok {
		return "", false
	}
	var addrs []string
	for i := 1; i <= lval.Len(list); i++ {
		text, _ := lval.AsString(lval.GetInt(list, i))
		target, err := dial.ParseTarget(text, port)
		if err != nil {
			return "", false
		}
		addrs = append(addrs, target.String())
	}
	return strings.Join(addrs, " "), len(addrs) > 0
}
