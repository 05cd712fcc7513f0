package openssl

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/openssl/certs"
	"gateway/internal/lualib/openssl/objects"
	"gateway/internal/luart/lval"
)

func objectFields(o objects.Object) fields {
	return fields{"id": textOf(o.ID), "nid": lval.Int(o.NID), "sn": textOf(o.Short), "ln": textOf(o.Long)}
}

func findObject(L *lua.LState) int {
	o, ok := objects.Find(L.Get(1).String())
	if L.Get(1).Type() == lua.LTNumber {
		o, ok = objects.ByNID(lval.CheckInt(L, 1))
	}
	if !ok {
		return lval.Return(L, lua.LNil)
	}
	return lval.Return(L, objectFields(o).table())
}

func nameFunctions() lval.Functions {
	return lval.Functions{
		"object":     findObject,
		"identifier": makingText(func(L *lua.LState) ([]byte, error) { return certs.Identifier(lval.CheckString(L, 1)) }),
		"sequence":   func(L *lua.LState) int { return lval.Return(L, textOf(certs.Sequence(checkList(L, 1)...))) },
		"elements": func(L *lua.LState) int {
			elements, err := certs.Elements(checkBytes(L, 1))
			return lval.ReturnOr(L, listOf(elements, textOf), err)
		},
		"attributes": func(L *lua.LState) int {
			attributes, err := certs.Attributes(checkBytes(L, 1))
			return lval.ReturnOr(L, listOf(attributes, func(a certs.Attribute) lua.LValue {
				f := objectFields(a.Object)
				f["blob"] = textOf(a.Value)
				return f.table()
			}), err)
		},
		"add_attribute": makingText(func(L *lua.LState) ([]byte, error) {
			return certs.AddAttribute(checkBytes(L, 1), lval.CheckString(L, 2), lval.CheckString(L, 3))
		}),
		"general_name": makingText(func(L *lua.LState) ([]byte, error) {
			return certs.GeneralName{Type: lval.CheckString(L, 1), Value: lval.CheckString(L, 2)}.Marshal()
		}),
		"parse_general_name": func(L *lua.LState) int {
			name, err := certs.ParseGeneralName(checkBytes(L, 1))
			return results(L, textOf(name.Type), textOf(name.Value), err)
		},
		"parse_access": func(L *lua.LState) int {
			method, place, err := certs.ParseAccess(checkBytes(L, 1))
			return results(L, lval.Int(method.NID), textOf(place), err)
		},
		"point_names": func(L *lua.LState) int {
			names, err := certs.PointNames(checkBytes(L, 1))
			return lval.ReturnOr(L, listOf(names, textOf), err)
		},
		"constraints": makingText(func(L *lua.LState) ([]byte, error) {
			return certs.BasicConstraints{CA: lval.Truthy(L.Get(1)), PathLength: lval.CheckInt(L, 2)}.Marshal()
		}),
		"parse_constraints": func(L *lua.LState) int {
			c, err := certs.ParseBasicConstraints(checkBytes(L, 1))
			return results(L, lval.Bool(c.CA), lval.Int(c.PathLength), err)
		},
	}
}
