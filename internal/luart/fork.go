package luart

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// Fork returns a worker with a copy of w's Lua state, as nginx's workers inherit what
// init_by_lua made. Tables of plain data are copied only as the worker uses them, so w
// must run no more Lua. A coroutine that has started cannot be copied, and is dead in the copy.
func (w *Worker) Fork(id, pid int) *Worker { return w.copy(id, pid).startCollector() }

func (w *Worker) copy(id, pid int) *Worker {
	child := w.rt.emptyWorker(id, pid, nil)
	w.lock()
	defer w.unlock()
	child.lib = w.lib.Clone()

	from, to := vmview.OfState(w.main).G, vmview.OfState(child.main).G
	c := copier{
		template: w, worker: child, values: map[lua.LValue]lua.LValue{},
		cells: map[*lval.Cell]*lval.Cell{}, code: map[*lval.Code]*lval.Code{},
	}
	if !w.gc.frozen {
		w.gc.frozen, c.scanned = true, map[*lua.LTable]bool{}
	}
	for _, t := range w.gc.unlendable {
		child.gc.borrower.Adopt(t, c.table(t))
	}
	to.Global, to.Registry = c.table(from.Global), c.table(from.Registry)
	child.main.Env = to.Global
	for kind, metatable := range from.BuiltinMts {
		to.BuiltinMts[kind] = c.value(metatable)
	}
	for len(c.todo) > 0 {
		original := c.todo[len(c.todo)-1]
		c.todo = c.todo[:len(c.todo)-1]
		c.fill(original)
	}
	child.gc.weak = w.gc.weak
	for _, proxy := range w.gc.proxies {
		if copied, ok := c.values[proxy].(*lua.LUserData); ok {
			child.gc.proxies = append(child.gc.proxies, copied)
		}
	}
	child.interrupt.Attach(child.main)
	return child
}

// copier makes each copy empty and fills it later, so that neither cycles nor
// long chains need recursion.
type copier struct {
	template, worker *Worker
	// scanned has the tables that scan has looked at. It is nil after the first fork.
	scanned map[*lua.LTable]bool
	values  map[lua.LValue]lua.LValue
	cells   map[*lval.Cell]*lval.Cell
	code    map[*lval.Code]*lval.Code
	todo    []lua.LValue
}

func (c *copier) value(v lua.LValue) lua.LValue {
	switch v.(type) {
	case *lua.LTable, *lua.LFunction, *lua.LUserData, *lua.LState:
	default:
		return v
	}
	if copied, ok := c.values[v]; ok {
		return copied
	}
	var copied lua.LValue
	switch v := v.(type) {
	case *lua.LTable:
		if isPlainData(v) {
			c.scan(v)
			c.values[v] = c.worker.gc.borrower.Borrow(v)
			return c.values[v]
		}
		copied = lval.NewTable(0, 0)
	case *lua.LFunction:
		if v.IsG && (len(v.Upvalues) == 0 || v.Env == nil) {
			return v // Nothing in it can change.
		}
		copied = c.emptyFunction(v)
	case *lua.LUserData:
		if isConstant(v) {
			return v
		}
		copied = new(*v)
	case *lua.LState:
		co := &coroutine{status: dead}
		co.init(c.worker)
		copied = &co.handle
	}
	c.values[v] = copied
	c.todo = append(c.todo, v)
	return copied
}

// isPlainData reports whether a worker can borrow t.
func isPlainData(t *lua.LTable) bool {
	for key, value := range lval.TableOf(t).Entries() {
		if key.IsObject() || !value.IsTable() && !value.IsConstant() {
			return false
		}
	}
	weakKeys, weakValues := lval.TableOf(t).Weakness()
	return !weakKeys && !weakValues
}

// scan copies the tables that plain data refers to and that are none themselves. It lists
// them in the template, so that later forks need not look.
func (c *copier) scan(data *lua.LTable) {
	if c.scanned == nil || c.scanned[data] {
		return
	}
	c.scanned[data] = true
	todo := []*lua.LTable{data}
	look := func(v lval.Value) {
		t, ok := v.Box().(*lua.LTable)
		if !ok || c.scanned[t] {
			return
		}
		c.scanned[t] = true
		if isPlainData(t) {
			todo = append(todo, t)
			return
		}
		c.template.gc.unlendable = append(c.template.gc.unlendable, t)
		c.worker.gc.borrower.Adopt(t, c.table(t))
	}
	for len(todo) > 0 {
		t := lval.TableOf(todo[len(todo)-1])
		todo = todo[:len(todo)-1]
		look(t.Metatable())
		for _, value := range t.Entries() {
			if value.IsTable() {
				look(value)
			}
		}
	}
}

func (c *copier) emptyFunction(fn *lua.LFunction) *lua.LFunction {
	if fn.IsG {
		return new(*fn)
	}
	code := lval.CodeOf(fn)
	if c.code[code] == nil {
		c.code[code] = code.ForAnotherVM()
	}
	return lval.NewLuaFunction(c.code[code], fn.Env)
}

func (c *copier) fillFunction(to, from *lua.LFunction) {
	to.Env = c.table(from.Env)
	if from.IsG {
		to.Upvalues = make([]*lua.Upvalue, len(from.Upvalues))
		for i, upvalue := range from.Upvalues {
			to.Upvalues[i] = new(lua.Upvalue)
			to.Upvalues[i].SetValue(c.value(upvalue.Value()))
		}
	}
	for i, cell := range lval.Cells(from) {
		if c.cells[cell] == nil {
			c.cells[cell] = lval.NewCell(lval.Unbox(c.value(cell.Slot().Box())))
		}
		lval.Cells(to)[i] = c.cells[cell]
	}
}

func isConstant(v *lua.LUserData) bool { return lval.Unbox(v).IsConstant() }

func (c *copier) table(t *lua.LTable) *lua.LTable {
	if t == nil {
		return nil
	}
	return c.value(t).(*lua.LTable)
}

func (c *copier) fill(original lua.LValue) {
	switch to := c.values[original].(type) {
	case *lua.LTable:
		from := original.(*lua.LTable)
		to.Metatable = c.value(from.Metatable)
		lval.CopyEntries(to, from, c.value)
	case *lua.LFunction:
		c.fillFunction(to, original.(*lua.LFunction))
	case *lua.LUserData:
		to.Env, to.Metatable = c.table(to.Env), c.value(to.Metatable)
		if cloner, ok := to.Value.(lval.Instance); ok {
			to.Value = cloner.CloneForWorker(c.value)
		}
	case *lua.LState:
		from, co := toCoroutine(original), toCoroutine(to)
		to.Env = c.table(from.handle.Env)
		if from.fn != nil && from.next == nil {
			co.fn, co.status = c.value(from.fn).(*lua.LFunction), suspended
		}
	}
}
