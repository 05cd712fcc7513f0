package pkey

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// A jwkMember is a member of a JSON Web Key, with its name among the Parameters.
type jwkMember struct {
	name, parameter string
	private         bool
}

var jwkMembers = map[string][]jwkMember{
	"RSA": {
		{"n", "n", false}, {"e", "e", false}, {"d", "d", true}, {"p", "p", true}, {"q", "q", true},
		{"dp", "dmp1", true}, {"dq", "dmq1", true}, {"qi", "iqmp", true},
	},
	"EC":  {{"x", "x", false}, {"y", "y", false}, {"d", "private", true}},
	"OKP": {{"x", "public", false}, {"d", "private", true}},
}

func parseJWK(text []byte, part string) (*Key, error) {
	k, err := readJWK(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("jwk:load_jwk: %w", err)
	case part == "public":
		return k.Public()
	case part == "private" && !k.Private:
		return nil, errNotPrivate
	}
	return k, nil
}

func readJWK(text []byte) (*Key, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text, &members); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("Expected value but found invalid token at character %d", syntax.Offset) // cjson's words
		}
		return nil, fmt.Errorf("error decoding JSON from JWK: %w", err)
	}
	member := func(name string) (value string) {
		_ = json.Unmarshal(members[name], &value) // any other type counts as missing
		return value
	}
	kind := member("kty")
	if jwkMembers[kind] == nil {
		return nil, fmt.Errorf("not yet supported jwk type %q", kind)
	}
	p := Parameters{}
	for _, m := range jwkMembers[kind] {
		value := member(m.name)
		if value == "" && !m.private && kind != "OKP" {
			return nil, fmt.Errorf("missing required parameter %q", m.name)
		}
		b, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(value, "="))
		if err != nil {
			return nil, fmt.Errorf("cannot decode parameter %q from base64", m.name)
		}
		if len(b) > 0 {
			p[m.parameter] = b
		}
	}
	switch {
	case kind != "OKP":
		return Compose(kind, member("crv"), p)
	case len(p) == 0:
		return nil, errors.New(`missing at least one of "x" or "d" parameter from OKP JWK`)
	}
	return composeRaw(member("crv"), p["public"], p["private"])
}

// marshalJWK gives the key the id that lua-resty-openssl does, the SHA-256 of its DER form.
func (k *Key) marshalJWK(private bool) ([]byte, error) {
	members := map[string]string{"kty": k.Type}
	switch m := k.material.(type) {
	case *ecKey:
		members["crv"] = m.curve.jwkName
	case *rawKey:
		members["kty"], members["crv"] = "OKP", k.Type
	case *dhKey:
		return nil, errUnsupported
	}
	p := k.Parameters()
	for _, m := range jwkMembers[members["kty"]] {
		if private || !m.private {
			members[m.name] = base64.RawURLEncoding.EncodeToString(p[m.parameter])
		}
	}
	der, err := k.Marshal(private, "DER")
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(der)
	members["kid"] = base64.RawURLEncoding.EncodeToString(id[:])
	return json.Marshal(members)
}
