//go:build !race

package tests

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gateway/tests/harness"
)

const (
	plainValues = "never a table, function, userdata or coroutine"
	builtin     = "a result of lval.NewBuiltin, which refers to nothing and never leaves a weak table"
	oneCall     = "lasts for one call of a binding, and has only what that made, was given, or got by calling Lua"
)

// harmlessHolders are the places where Go holds a Lua value that no visit function reports,
// and why that is right. A type's name stands for all its fields.
var harmlessHolders = map[string]string{
	"cjson.decoder":               oneCall,
	"cjson.scanner":               plainValues,
	"lfs.attribute":               plainValues,
	"lpeg.grammarBuilder":         oneCall,
	"lpeg.mark":                   oneCall,
	"lpeg.matcher":                oneCall,
	"lualib.lruEntry.key":         "it is also the key of a map that is visited",
	"luasocket.watched":           oneCall,
	"ngxapi.BalancerRows.refusal": plainValues,
	"ngxapi.builder":              "it only fills the globals of a new VM",
	"ngxapi.cachedString":         plainValues,
	"ngxapi.extras":               "it only fills the globals of a new VM",
	"ngxapi.getBuiltin":           builtin,
	"ngxapi.incrBuiltin":          builtin,
	"ngxapi.setBuiltin":           builtin,
	"ngxapi.knownVariable":        plainValues,
	"ngxhttp.headerTable":         oneCall,
	"ngxredis.redisOK":            plainValues,
	"ngxredis.redisReply":         oneCall,
	"offload.Call":                "copies of plain data, with no metatable, that only one side has at a time",
	"openssl.record":              oneCall,
	"spec.stub.handler":           "the same stub has a root for it",
	"stdlib.oneByte":              plainValues,
	"stdlib.returnLines.formats":  plainValues,
	"stdlib.sorter":               oneCall,
	"strbuf.buffer.words":         plainValues,
	"websocket.frameTypes":        plainValues,
}

// What only Go holds is garbage to weak tables, __gc and coroutines. So a field, a package
// variable or a stored closure that can hold a Lua value must be reported, or be listed above.
func TestEveryHolderOfLuaValuesIsARoot(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-export", "-deps", "-f",
		`{{.ImportPath}}|{{.Export}}|{{.Dir}}|{{join .GoFiles " "}}|{{join .Imports " "}}`, "./cmd/gateway")
	list.Dir = harness.Root(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	files, exports := token.NewFileSet(), map[string]string{}
	config := types.Config{Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})}
	found := 0
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, "|")
		path := fields[0]
		exports[path] = fields[1]
		// The runtime's own values are the marker's business, and are tested there.
		isRuntime := path == "gateway/internal/luart" || strings.Contains(path, "/luart/internal/") || strings.HasSuffix(path, "/lval")
		if !strings.HasPrefix(path, "gateway/") || isRuntime || !strings.Contains(fields[4], "gopher-lua") && !strings.Contains(fields[4], "/lval") {
			continue
		}
		var sources []*ast.File
		for name := range strings.FieldsSeq(fields[3]) {
			source, err := parser.ParseFile(files, filepath.Join(fields[2], name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			sources = append(sources, source)
		}
		s := holderSearch{info: &types.Info{
			Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}, Types: map[ast.Expr]types.TypeAndValue{},
		}, holders: map[*types.Var]string{}, reported: map[*types.Var]bool{}}
		pkg, err := config.Check(path, files, sources, s.info)
		if err != nil {
			t.Fatal(err)
		}
		for _, source := range sources {
			s.search(source)
		}
		for v, name := range s.holders {
			found++
			name = pkg.Name() + "." + name
			if !s.reported[v] && harmlessHolders[name] == "" && harmlessHolders[name[:strings.LastIndex(name, ".")]] == "" {
				t.Errorf("%s: %s holds a Lua value: report it in a visit function, or use a luart.Root", files.Position(v.Pos()), name)
			}
		}
	}
	if found == 0 {
		t.Error("the search found no holder at all")
	}
}

var luaObjectType = regexp.MustCompile(`gopher-lua\.L(Value|Table|Function|UserData)\b|/lval\.(Value|Table)\b`)

// holdsLua looks no further than a named type, whose own fields are found where it is declared.
func holdsLua(t types.Type) bool {
	switch t := t.(type) {
	case *types.Signature, *types.Struct:
		return false
	case *types.Map:
		return holdsLua(t.Key()) || holdsLua(t.Elem())
	case interface{ Elem() types.Type }:
		return holdsLua(t.Elem())
	case *types.Named:
		if _, isInterface := t.Underlying().(*types.Interface); !isInterface && !strings.Contains(t.String(), "[") &&
			luaObjectType.MatchString(t.Underlying().String()) && holdsLua(t.Underlying()) {
			return true
		}
		return t.Obj().Name() != "Key" && t.Obj().Name() != "Class" && luaObjectType.MatchString(t.String())
	}
	return false
}

type holderSearch struct {
	info     *types.Info
	holders  map[*types.Var]string
	reported map[*types.Var]bool
}

func (s holderSearch) search(source *ast.File) {
	var owner string
	ast.PreorderStack(source, nil, func(node ast.Node, above []ast.Node) bool {
		switch node := node.(type) {
		case *ast.TypeSpec:
			owner = node.Name.Name
		case *ast.FuncDecl:
			owner = node.Name.Name
		case *ast.Ident:
			s.identifier(node, owner, above)
		}
		return true
	})
}

func (s holderSearch) identifier(name *ast.Ident, owner string, above []ast.Node) {
	v, ok := s.info.ObjectOf(name).(*types.Var)
	if !ok || !holdsLua(v.Type()) {
		return
	}
	declared := s.info.Defs[name] != nil
	switch {
	case v.IsField() && declared:
		s.holders[v] = owner + "." + v.Name()
	case v.IsField():
		s.reported[v.Origin()] = s.reported[v.Origin()] || slices.ContainsFunc(above, s.isVisitFunction)
	case v.Parent() == v.Pkg().Scope():
		if declared {
			s.holders[v] = v.Name()
		}
	default:
		for i, node := range above {
			if literal, ok := node.(*ast.FuncLit); ok && v.Pos() < literal.Pos() && s.outlivesCall(literal, above[:i]) {
				s.holders[v] = owner + "." + v.Name()
			}
		}
	}
}

// isVisitFunction reports whether node is a function that takes a func(lua.LValue).
func (s holderSearch) isVisitFunction(node ast.Node) bool {
	var signature *ast.FuncType
	switch node := node.(type) {
	case *ast.FuncDecl:
		signature = node.Type
	case *ast.FuncLit:
		signature = node.Type
	default:
		return false
	}
	return slices.ContainsFunc(signature.Params.List, func(parameter *ast.Field) bool {
		return s.info.TypeOf(parameter.Type).Underlying().String() == "func(github.com/yuin/gopher-lua.LValue)"
	})
}

// outlivesCall reports whether a closure is a binding, a goroutine, or stored in something.
func (s holderSearch) outlivesCall(literal *ast.FuncLit, above []ast.Node) bool {
	if strings.HasSuffix(s.info.TypeOf(literal).String(), "gopher-lua.LState) int") {
		return true
	}
	switch parent := above[len(above)-1].(type) {
	case *ast.KeyValueExpr, *ast.CompositeLit, *ast.SendStmt:
		return true
	case *ast.AssignStmt:
		_, isVariable := parent.Lhs[0].(*ast.Ident)
		return !isVariable
	case *ast.CallExpr:
		_, isGo := above[len(above)-2].(*ast.GoStmt)
		callee := types.ExprString(parent.Fun)
		return isGo || callee == "append" || callee == "time.AfterFunc"
	}
	return false
}
