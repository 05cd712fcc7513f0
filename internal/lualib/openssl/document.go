package openssl

import (
	"cmp"
	"crypto/x509"
	"errors"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/openssl/certs"
	"gateway/internal/lualib/openssl/pkey"
	"gateway/internal/luart/lval"
)

func extensionTable(e certs.Extension) lua.LValue {
	return fields{"id": textOf(e.ID), "critical": lval.Bool(e.Critical), "value": textOf(e.Value)}.table()
}

func (r record) extensions() (list []certs.Extension) {
	for _, e := range r.records("extensions") {
		list = append(list, certs.Extension{ID: e.text("id"), Critical: e.has("critical"), Value: e.bytes("value")})
	}
	return list
}

func timeOf(t time.Time) lua.LValue {
	if t.IsZero() {
		return lua.LNil
	}
	return lval.Number(float64(t.Unix()))
}

func (r record) time(name string) time.Time {
	if !r.has(name) {
		return time.Time{}
	}
	return time.Unix(int64(r.integer(name)), 0)
}

// documentTable keeps the DER beside the fields, since writing them again need not give the bytes that were signed.
func documentTable(d *certs.Document, der []byte) lua.LValue {
	return fields{
		"kind": textOf(string(d.Kind)), "der": textOf(der), "version": lval.Int(d.Version), "serial": hexOf(d.Serial),
		"issuer": textOf(d.Issuer), "subject": textOf(d.Subject), "public_key": textOf(d.PublicKey),
		"not_before": timeOf(d.NotBefore), "not_after": timeOf(d.NotAfter), "other": textOf(d.Other),
		"algorithm": textOf(d.Algorithm), "signature": textOf(d.Signature), "extensions": listOf(d.Extensions, extensionTable),
		"revoked": listOf(d.Revoked, func(e certs.Revoked) lua.LValue {
			return fields{"serial": hexOf(e.Serial), "time": timeOf(e.Time), "extensions": listOf(e.Extensions, extensionTable)}.table()
		}),
	}.table()
}

func checkDocument(L *lua.LState, n int) *certs.Document {
	r := checkRecord(L, n)
	d := &certs.Document{
		Kind: certs.Kind(r.text("kind")), Version: r.integer("version"), Serial: parseHex(L, cmp.Or(r.text("serial"), "0")),
		Issuer: r.bytes("issuer"), Subject: r.bytes("subject"), PublicKey: r.bytes("public_key"),
		NotBefore: r.time("not_before"), NotAfter: r.time("not_after"), Other: r.bytes("other"),
		Algorithm: r.bytes("algorithm"), Signature: r.bytes("signature"), Extensions: r.extensions(),
	}
	for _, e := range r.records("revoked") {
		d.Revoked = append(d.Revoked, certs.Revoked{Serial: parseHex(L, e.text("serial")), Time: e.time("time"), Extensions: e.extensions()})
	}
	return d
}

func documentFunctions() lval.Functions {
	return lval.Functions{
		"parse":        parseDocument,
		"parsed_chain": parsedChain,
		"sign":         signDocument,
		"extension":    newExtension,
		"marshal":      makingText(func(L *lua.LState) ([]byte, error) { return checkDocument(L, 1).Marshal() }),
		"key_bits":     makingText(func(L *lua.LState) ([]byte, error) { return certs.KeyBits(checkBytes(L, 1)) }),
		"pem": func(L *lua.LState) int {
			return lval.Return(L, textOf(certs.PEM(certs.Kind(lval.CheckString(L, 1)), checkBytes(L, 2))))
		},
		"verify": func(L *lua.LState) int {
			err := certs.Verify(checkBytes(L, 1), checkKey(L, 2))
			if errors.Is(err, pkey.ErrBadSignature) {
				return lval.Return(L, lua.LFalse)
			}
			return lval.ReturnOr(L, lua.LTrue, err)
		},
		"algorithm": func(L *lua.LState) int {
			a, err := certs.ParseAlgorithm(checkBytes(L, 1))
			return lval.ReturnOr(L, fields{
				"nid": lval.Int(a.NID), "sn": textOf(a.Short), "known": lval.Bool(a.KeyType != ""), "digest": textOf(cmp.Or(a.Digest, "UNDEF")),
			}.table(), err)
		},
		"extension_text": func(L *lua.LState) int {
			return lval.Return(L, textOf(certs.Extension{ID: lval.CheckString(L, 1), Value: checkBytes(L, 2)}.Text()))
		},
		"pack": makingText(func(L *lua.LState) ([]byte, error) {
			return certs.Pack(checkKey(L, 1), checkList(L, 2), lval.CheckString(L, 3))
		}),
		"unpack": func(L *lua.LState) int {
			key, chain, err := certs.Unpack(checkBytes(L, 1), lval.CheckString(L, 2))
			return results(L, keyClass.New(key, keyClass.Metatable(L, keyMethods)), listOf(chain, textOf), err)
		},
		"store": func(L *lua.LState) int {
			return lval.Return(L, storeClass.New(certs.NewStore(), storeClass.Metatable(L, storeMethods)))
		},
	}
}

func parseDocument(L *lua.LState) int {
	kind := certs.Kind(lval.CheckString(L, 1))
	der, err := certs.Extract(kind, checkBytes(L, 2), lval.OptString(L, 3, ""))
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	d, err := certs.Parse(kind, der)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, documentTable(d, der))
}

// chainClass reads what ngx.ssl.parse_pem_cert returns.
var chainClass = lval.NewClass[[]*x509.Certificate]("certificate chain", lval.Shared, lval.NoValues)

func parsedChain(L *lua.LState) int {
	chain := lval.NewTable(0, 0)
	for _, c := range chainClass.Check(L, 1) {
		d, err := certs.Parse(certs.Certificate, c.Raw)
		if err != nil {
			return lval.Fail(L, err.Error())
		}
		lval.Append(chain, documentTable(d, c.Raw))
	}
	return lval.Return(L, chain)
}

func signDocument(L *lua.LState) int {
	d := checkDocument(L, 1)
	if err := d.Sign(checkKey(L, 2), lval.OptString(L, 3, "")); err != nil {
		return lval.Fail(L, err.Error())
	}
	der, err := d.Marshal()
	return lval.ReturnOr(L, documentTable(d, der), err)
}

func newExtension(L *lua.LState) int {
	c := certs.Context{Config: lval.OptString(L, 6, "")}
	c.IssuerKey, _ = keyClass.Of(L.Get(5))
	if lval.Truthy(L.Get(3)) {
		c.Subject = checkDocument(L, 3)
	}
	if L.Get(4) == L.Get(3) {
		c.Issuer = c.Subject
	} else if lval.Truthy(L.Get(4)) {
		c.Issuer = checkDocument(L, 4)
	}
	e, err := certs.NewExtension(lval.CheckString(L, 1), lval.CheckString(L, 2), c)
	return lval.ReturnOr(L, extensionTable(e), err)
}
