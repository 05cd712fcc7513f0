package tests

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

// project is a folder in which `gateway test` runs.
type project struct {
	testing.TB
	folder string
}

func starterProject(t testing.TB) project {
	p := project{t, harness.TempDir(t)}
	if r := harness.Run(t, "init", p.folder); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
	return p
}

func (p project) write(name, text string) {
	path := filepath.Join(p.folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		p.Fatal(err)
	}
}

func (p project) read(name string) string {
	text, err := os.ReadFile(filepath.Join(p.folder, name))
	if err != nil {
		p.Fatal(err)
	}
	return string(text)
}

func (p project) spawn(args ...string) *harness.Process {
	cmd := harness.Command(p, append([]string{"test", "--timeout", "60s"}, args...)...)
	cmd.Dir = p.folder
	return harness.Spawn(p, cmd)
}

// test expects an exit status, and each of the texts in the output.
func (p project) test(args string, code int, texts ...string) {
	p.Helper()
	r := p.spawn(strings.Fields(args)...).Wait()
	output := r.Stdout + r.Stderr
	for _, text := range texts {
		if !strings.Contains(output, text) {
			p.Errorf("gateway test %s lacks %q", args, text)
		}
	}
	if r.Code != code || p.Failed() {
		p.Fatalf("gateway test %s: status %d, want %d\n%s", args, r.Code, code, output)
	}
}

func TestStarterSpecsPassWithCoverage(t *testing.T) {
	t.Parallel()
	p := starterProject(t)
	p.write("lua/unused.lua", "-- Nothing loads this.\nreturn 1\n")
	p.write("spec/more/moved_spec.lua", "\ufeff"+strings.ReplaceAll(`local t = require "gateway.test"
		it("finds an empty Redis", function()
			assert.are.equal(200, t.request("/").status)
			t.drill("move-redis-empty")
			t.eventually(function() return t.redis:zcard("example:heartbeats") == 1 end)
		end)`, "\n", "\r\n"))
	p.test("--coverage out/lcov.info", 0, "8 passed, 0 failed")
	lcov := p.read("out/lcov.info")
	runs := func(file, statement string) string {
		before, _, _ := strings.Cut(p.read(file), statement)
		_, record, _ := strings.Cut(lcov, "SF:"+file+"\n")
		record, _, _ = strings.Cut(record, "end_of_record")
		_, count, _ := strings.Cut(record, fmt.Sprintf("DA:%d,", strings.Count(before, "\n")+1))
		count, _, _ = strings.Cut(count, "\n")
		return count
	}
	for _, c := range [][3]string{
		{"conf/nginx.conf", `require("example.heartbeat").show()`, "1"},
		{"conf/nginx.conf", `require("example.services").show()`, "0"},
		{"lua/example/router.lua", "return ngx.exit(ngx.HTTP_NOT_FOUND)", "2"},
		{"lua/example/heartbeat.lua", "red:zadd(", `[1-9]\d+`},
		{"lua/example/heartbeat.lua", "-- The row goes", ""},
		{"lua/unused.lua", "return 1", "0"},
	} {
		if got := runs(c[0], c[1]); !regexp.MustCompile("^" + c[2] + "$").MatchString(got) {
			t.Errorf("%s in %s ran %q times, want %q", c[1], c[0], got, c[2])
		}
	}
	if strings.Contains(lcov, "SF:spec/") || strings.Contains(lcov, "bundled") {
		t.Errorf("it covers more than the project's code:\n%s", lcov)
	}
}

func TestWhatSpecsCanDo(t *testing.T) {
	t.Parallel()
	p := project{t, harness.Root(t) + "/tests/testdata/specs"}
	p.test("--seed seed.redis --redis-name cache.internal", 0, "39 passed, 0 failed, 2 pending")
}

func TestFailuresNameTheirLine(t *testing.T) {
	t.Parallel()
	p := starterProject(t)
	p.write("bad/a_spec.lua", `local t = require "gateway.test"
		describe("wrong", function()
			it("status <&>", function()
				assert.are.equal(201, t.request("/").status)
			end)
			it("table", function() assert.same({ a = 1, b = 2 }, { a = 1, b = 3 }) end)
			it("condition", function()
				t.eventually(function() return false end, 0.01)
			end)
			it("stub", function()
				t.redis:hset("example:routes", "demo", t.backend(function() error("\27[2Jin a stub") end).address)
				t.request("/")
			end)
			it("exit", function() os.exit(0) end)
			describe("hook", function()
				setup(function() error("in setup") end)
				it("is not run", function() end)
			end)
			it("timer", function()
				ngx.timer.at(0, function() assert.is_nil(7) end)
				t.advance(1)
			end)
			pending("later")
			it("nothing", function() end)
		end)`)
	p.write("bad/b_spec.lua", "\nit(")
	p.test("bad --junit junit.xml", 1,
		"bad/a_spec.lua:4: the values differ\n    - expected 201\n    + got      200\n",
		"bad/a_spec.lua:6: the tables differ", "       a = 1,\n    -  b = 2,\n    +  b = 3,\n",
		"bad/a_spec.lua:8: not true after 0.01 s", `bad/a_spec.lua:11: \x1B[2Jin a stub`, "upstream prematurely closed",
		"bad/a_spec.lua:14: ngx.exit or os.exit", "bad/a_spec.lua:16: in setup", "bad/b_spec.lua:2: unexpected symbol",
		"bad/a_spec.lua:20: expected nil, got 7", "1 passed, 8 failed, 1 pending")
	var junit struct {
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	err := xml.Unmarshal([]byte(p.read("junit.xml")), &junit)
	if err != nil || junit.Failures != 8 || len(junit.Cases) != 10 ||
		junit.Cases[0].Name != "wrong status <&>" || !strings.HasPrefix(junit.Cases[0].Failure, "bad/a_spec.lua:4: ") {
		t.Errorf("%v: %+v", err, junit)
	}
	p.test("--filter ^the.router.an --filter /registry --filter-out 503", 0, "2 passed, 0 failed, 0 pending")
}

func TestATestThatHangsFailsAndTheRestRun(t *testing.T) {
	t.Parallel()
	p := project{t, harness.TempDir(t)}
	p.write("spec/hang_spec.lua", `after_each(function() print("cleaned up") end)
		it("sleeps", function()
			ngx.sleep(1000)
		end)
		it("spins", function()
			while true do pcall(error) end
		end)
		it("is last", function() error("reached") end)`)
	p.test("--timeout 2s", 1, "hang_spec.lua:3: still running after 2s", "hang_spec.lua:6: still running after 2s", "hang_spec.lua:8: reached", "cleaned up")
}

func TestSpecsThatCannotRunAreAFailure(t *testing.T) {
	t.Parallel()
	project{t, harness.TempDir(t)}.test("", 1, "no specs were found")
	p := starterProject(t)
	p.test("lua", 1, "is named *_spec.lua")
	p.test("--filter nonsense", 1, "the filters leave no test")
	p.test("--redis 127.0.0.1:1", 1, "--redis is refused")
	p.write("conf/locations/bad.conf", "\nnonsense on;")
	p.test("--filter 404", 1, `unknown directive "nonsense"`, "bad.conf:2")
}

func TestWatchRunsAgainAfterASave(t *testing.T) {
	t.Parallel()
	p := project{t, harness.TempDir(t)}
	p.write("lua/answer.lua", "return 1")
	p.write("spec/answer_spec.lua", `it("is two", function() assert.equal(2, require "answer") end)`)
	watch := p.spawn("--watch")
	watch.WaitOutput(`(?s)0 passed, 1 failed.*Save a file`)
	p.write("lua/answer.lua", "return 2")
	watch.WaitOutput(`(?s)1 passed, 0 failed.*Save a file`)
	watch.Signal(syscall.SIGINT)
	watch.Wait()
}

// BenchmarkHundredRequestTests times the whole command, with a fresh gateway for each test.
func BenchmarkHundredRequestTests(b *testing.B) {
	p := starterProject(b)
	p.write("many_spec.lua", `local t = require "gateway.test"
		for i = 1, 100 do
			it("request " .. i, function() assert.are.equal(200, t.request("/" .. i).status) end)
		end`)
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &before) // It fails only for an unknown subject.
	for b.Loop() {
		p.test("many_spec.lua", 0, "100 passed")
	}
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &after)
	b.ReportMetric(float64(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano())/1e9/float64(b.N), "cpu-s/op")
}
