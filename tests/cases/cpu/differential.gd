extends ComputeCase
## The base of the tests that run one kernel on the device and on the CPU, and compare.

const INVOCATIONS := 192
## Errors are relative to the larger of 1 and the device's result.
const EXACT := 0.0
## A few operations of a few units in the last place each.
const ULPS := 4e-6
## Vulkan's bound for sine, cosine and arc tangent, which the other angular functions inherit.
const COARSE := 1.0 / 2048.0

const PRELUDE := """
layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) readonly buffer Inputs { int inputs[]; };
layout(set = 0, binding = 1, std430) writeonly buffer Results { %s results[]; };
ivec4 four(uint at) { return ivec4(inputs[at], inputs[at + 1], inputs[at + 2], inputs[at + 3]); }
"""
# The floats lie from -1 to 1, in steps that both sides convert exactly.
const LOCALS := """
uint i = gl_GlobalInvocationID.x;
ivec4 p = four(12 * i), q = four(12 * i + 4), s = four(12 * i + 8);
uvec4 u = uvec4(p), v = uvec4(q), w = uvec4(s);
vec4 a = vec4(p >> 8) / 8388608.0, b = vec4(q >> 8) / 8388608.0, c = vec4(s >> 8) / 8388608.0;
"""


func configurations():
	return ["forward"]


func compile(source: String) -> RDShaderSPIRV:
	var stages := RDShaderSource.new()
	stages.source_compute = "#version 450\n" + source
	var spirv := RenderingServer.get_rendering_device().shader_compile_spirv_from_source(stages)
	check(spirv.compile_error_compute.is_empty(), spirv.compile_error_compute + source)
	return spirv


func random_words(count: int, seed_value := 1) -> PackedInt32Array:
	var random := RandomNumberGenerator.new()
	random.seed = seed_value
	var words := PackedInt32Array()
	for _n in count:
		words.append(random.randi())
	return words


## The outputs on the device, and on the CPU.
func run_both(spirv: RDShaderSPIRV, inputs: Dictionary, size) -> Array:
	var file := RDShaderFile.new()
	file.set_bytecode(spirv)
	var backends := [ComputeServer.BACKEND_BACKGROUND, ComputeServer.BACKEND_CPU]
	return backends.map(func(backend): return ComputeServer.run(file, inputs, size, backend).wait())


## A kernel that stores four [param scalar]s for each case. A case is an expression, after any
## statements that it needs.
func kernel_of(scalar: String, cases: Array, declarations := "") -> RDShaderSPIRV:
	var vector := "vec4" if scalar == "float" else "ivec4"
	var body := ""
	for index in cases.size():
		var text: String = cases[index]
		var split := text.rfind(";") + 1
		body += "{ %s %s r = %s(%s);\n" % [text.left(split), vector, vector, text.substr(split)]
		var at := "(%d * %d + i) * 4 + n" % [index, INVOCATIONS]
		body += "for (int n = 0; n < 4; n++) results[%s] = r[n]; }\n" % at
	return compile("%s\n%s void main() {%s%s}" % [declarations, PRELUDE % scalar, LOCALS, body])


func compare(spirv: RDShaderSPIRV, cases: Array, tolerance: float, extra_inputs := {}) -> void:
	var inputs := {
		inputs = random_words(12 * INVOCATIONS), results = cases.size() * INVOCATIONS * 4
	}
	var outputs := run_both(spirv, inputs.merged(extra_inputs), INVOCATIONS)
	if not check(outputs[0] and outputs[1], "a job failed"):
		return
	for index in cases.size():
		var first := index * INVOCATIONS * 4
		var expected = outputs[0].results.slice(first, first + INVOCATIONS * 4)
		var actual = outputs[1].results.slice(first, first + INVOCATIONS * 4)
		equal(expected.size(), INVOCATIONS * 4)
		var difference := first_difference(actual, expected, tolerance)
		check(difference.is_empty(), "%s: %s" % [cases[index], difference])


func first_difference(actual, expected, tolerance: float) -> String:
	for n in expected.size():
		if not absf(actual[n] - expected[n]) <= tolerance * maxf(1.0, absf(expected[n])):
			return "word %d is %s, but %s on the device" % [n, actual[n], expected[n]]
	return ""


func integers(cases: Array, declarations := "", extra_inputs := {}) -> void:
	compare(kernel_of("int", cases, declarations), cases, EXACT, extra_inputs)


func floats(tolerance: float, cases: Array, declarations := "", extra_inputs := {}) -> void:
	compare(kernel_of("float", cases, declarations), cases, tolerance, extra_inputs)
