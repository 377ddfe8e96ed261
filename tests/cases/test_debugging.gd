extends CoreCase
## Printing, assertions and [code]check_values[/code].

const HEAD := """#version 450
#include "res://addons/compute_nodes/include/debug.glslinc"
layout(local_size_x = 8) in;
layout(binding = 0) buffer Data { float data[]; };
"""

@onready var lines := record_prints()


## The body starts on line 6.
func make(backend, body, count = 4, declarations = ""):
	var kernel := ComputeKernel.new()
	kernel.name = "K"
	kernel.backend = backend
	var main := " void main() { uint i = gl_GlobalInvocationID.x;\n%s }" % body
	kernel.shader = ComputeServer.compile(HEAD + declarations + main)
	add(kernel).bind("data", make_buffer(count))
	kernel.size_port = "data"
	return kernel


func printed_by(start: Callable):
	lines.clear()
	await start.call().wait_async()
	return lines.map(func(line): return line.replace(" (unnamed shader)", "").trim_prefix("K: "))


func test_lines_name_the_stage_and_the_invocation(backend):
	var body := 'data[i] = 1.0; if (i > 1) debugPrintfEXT("%u: %.1v2f", i, vec2(i, 0.5));'
	var kernel = make(backend, body)
	var expected := ["invocation (2, 0, 0): 2: 2.0, 0.5", "invocation (3, 0, 0): 3: 3.0, 0.5"]
	for again in 2:
		equal(await printed_by(kernel.dispatch), expected if OS.is_debug_build() else [])
	equal(kernel.get("binding/data").get_data(), floats([1, 1, 1, 1]))
	equal(kernel.get_interface().ports.keys(), ["data"], "the log is no port")


func test_formats(backend):
	if not OS.is_debug_build():
		skip("a release build prints nothing")
		return
	var cases := {
		'"%d %i %u", -3, -4, 5u': "-3 -4 5",
		'"%x %04X %5d|%-3d|", 255, 171u, 42, 7': "ff 00AB    42|7  |",
		'"%f %.2e", 0.5, 1250.0': "0.500000 1.25e+03",
		'"%g %.1e %g %g", 0.0, 0.0, 1e-10, 2.5': "0 0.0e+00 1e-10 2.5",
		'"%v3d %v2u", ivec3(-1, 0, 1), uvec2(7)': "-1, 0, 1 7, 7",
		'"100%% [b]%d\\n", i == 0': "100% [b]1",
		'"a \\"b\\"\\tc\\\\"': 'a "b"\tc\\',
		'"%d %f", 1.5, 2': "1.500000 2",
		'"%f and %f", 1.0': "1.000000 and %f",
		'"only", 3': "only 3",
		'"%f", data[0] / data[0]': "nan",
	}
	var body := "".join(cases.keys().map(func(given): return "debugPrintfEXT(%s);\n" % given))
	var shown = await printed_by(make(backend, body, 1).dispatch)
	equal(shown.map(func(line): return line.get_slice("): ", 1)), cases.values())


func test_printing_is_bounded_and_says_so(backend):
	if not OS.is_debug_build():
		skip("a release build prints nothing")
		return
	var shown = await printed_by(make(backend, 'debugPrintfEXT("%u", i);', 10_000).dispatch)
	equal(shown.size(), 257)
	check(shown[-1].begins_with("9744 more lines were left out"), shown[-1])


func test_iterations_and_one_call_print_in_order(backend):
	if not OS.is_debug_build():
		skip("a release build prints nothing")
		return
	var kernel = make(backend, 'data[0] += 1.0; debugPrintfEXT("%.0f", data[0]);', 1)
	var pipeline := make_pipeline(backend)
	pipeline.iterations = 12
	kernel.reparent(pipeline)
	var shown = await printed_by(pipeline.run)
	equal(shown.map(func(line): return int(line.get_slice("): ", 1))), range(1, 13))
	shown = await printed_by(ComputeServer.run.bind(kernel.shader, {data = [6.0]}, 1, backend))
	check(shown.size() == 1 and shown[0].ends_with(": 7"), str(shown))


func test_an_assertion_fails_its_job_and_no_later_one(backend):
	var kernel = make(
		backend, "data[i] += 1.0;\nif (i > 9) ASSERT(false); else ASSERT(data[i] < 5);"
	)
	var data = kernel.get("binding/data")
	data.set_data([0.0, 0.0, 7.0, 0.0])
	if OS.is_debug_build():
		expect_error("K (", "invocation (2, 0, 0) failed the ASSERT at line 7")
	var job = kernel.dispatch()
	await job.wait_async()
	equal(job.error, ERR_INVALID_DATA if OS.is_debug_build() else OK)
	equal(data.get_data(), floats([1, 1, 8, 1]), "the dispatch has run")
	data.clear()
	equal(await kernel.dispatch().wait_async(), true)


func test_an_assertion_in_a_glsl_file_has_its_own_line(backend):
	if not OS.is_debug_build() or not OS.has_feature("editor"):
		skip("it needs the source")
		return
	expect_error("invocation (0, 0, 0) failed the ASSERT at line 12.")
	await make_kernel("asserting", backend, {data = make_buffer([-1.0])}).dispatch().wait_async()


func test_check_values_finds_the_first_bad_float(backend):
	var cases := {
		"data[i] = i < 2 ? 1.0 : sqrt(data[i] - 1.0);": "(2, 0, 0) stored NaN to port",
		"data[i] = -1.0 / (data[i] + float(i) - 3.0);": "(3, 0, 0) stored an infinity to port",
	}
	for body in cases:
		var kernel = make(backend, body)
		equal(await kernel.dispatch().wait_async(), true, "unchecked")
		kernel.get("binding/data").clear()
		kernel.check_values = true
		expect_error(cases[body], '"data", at line 6')
		var job = kernel.dispatch()
		await job.wait_async()
		equal(job.error, ERR_INVALID_DATA)
	var whole = "struct S { uint bits; vec2 v; }; layout(binding = 1) buffer O { S other[]; };"
	var sound = make(backend, "other[i] = S(0xFFFFFFFFu, vec2(3e38));", 4, whole)
	sound.bind("other", make_buffer(4))
	sound.check_values = true
	equal(await sound.dispatch().wait_async(), true, "an integer is never NaN")


func test_check_values_finds_a_load_past_the_live_count(backend):
	var kernel = make(backend, "data[i] = o[i];", 4, "layout(binding = 1) buffer O { float o[]; };")
	var other := make_buffer(4)
	other.counted = true
	kernel.bind("o", other)
	kernel.check_values = true
	other.append([1.0, 2.0, 3.0])
	expect_error('(3, 0, 0) loaded index 3 of port "o", whose live count is 3, at line 6')
	await kernel.dispatch().wait_async()
	other.append([4.0])
	equal(await kernel.dispatch().wait_async(), true)


func test_check_bounds_names_the_line():
	var kernel = make(0, "data[i] = 0.0;\ndata[i + 1] = 1.0;")
	kernel.check_bounds = true
	expect_error('used index 4 of port "data", whose length is 4, at line 7')
	await kernel.dispatch().wait_async()
