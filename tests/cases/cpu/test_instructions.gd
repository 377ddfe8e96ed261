extends "differential.gd"
## Every supported instruction outside images, against the device.

const SUBGROUPS := [
	"basic", "vote", "ballot", "shuffle", "shuffle_relative", "arithmetic", "clustered", "quad"
]
const OP_EXT_INST := 12


func test_integer_arithmetic():
	var cases := [
		"p + q - s * -p",
		"u / ((v >> w % 32u) | 1u)",
		"u % ((v >> w % 32u) | 1u)",
		"p / ((q >> 12) | 1) + p / 8",
		"abs(p) % (abs(q >> 12) + 1) + abs(p) % 8",
		"(u << v % 32u) ^ (u >> w % 32u) ^ uvec4(p >> (q & 31))",
		"(u & v) | ~w",
		"sign(p >> 30) + min(p, q) + max(p, s) + clamp(p, -9999999, 99999999)",
		"min(u, v) + max(u, w) + clamp(u, 999999999u, 2999999999u)",
		"uvec4 carry; uvec4 sum = uaddCarry(u, v, carry); sum ^ carry",
		"uvec4 borrow; uvec4 rest = usubBorrow(u, v, borrow); rest ^ borrow",
		"uvec4 high, low; umulExtended(u, v, high, low); high ^ low",
		"ivec4 high, low; imulExtended(p, q, high, low); high ^ low",
	]
	integers(cases)


func test_bits():
	var cases := [
		"bitCount(u) + bitfieldReverse(q)",
		"findLSB(u << v % 32u << 1) + findMSB(u >> v % 32u >> 1) * 64 + findMSB(p >> (q & 31)) * 4096",
		"bitfieldExtract(u, q.x & 15, s.x & 15)",
		"bitfieldExtract(p, q.x & 15, s.x & 15)",
		"bitfieldInsert(u, v, q.x & 15, s.x & 15)",
	]
	integers(cases)


func test_comparisons_and_logic():
	var cases := [
		"mix(p, q, lessThan(a, b))",
		"bvec4 t = lessThan(a, b); any(t), all(t), not(t).x, t.x == t.y",
		"bool x = a.x < 0.0, y = b.x < 0.0; x && y, x || y, x != y, x ? p.x : q.x",
		"vec4 odd = intBitsToFloat(p & 0x80400000 | 0x7f800000); isnan(odd.xy), isinf(odd.zw)",
	]
	for function in ["lessThan", "lessThanEqual", "greaterThan", "greaterThanEqual"]:
		cases.append("%s(p >> 30, q >> 30)" % function)
		cases.append("%s(u >> 30 << 30, v >> 30 << 30)" % function)
		cases.append("%s(floor(a * 2.0), floor(b * 2.0))" % function)
	for function in ["equal", "notEqual"]:
		cases.append("%s(p >> 31, q >> 31).xy, %s(floor(a), floor(b)).xy" % [function, function])
	integers(cases)


func test_conversions_and_packing():
	var packing := [
		"ivec2(a.xy * 1e9), uvec2(abs(a.zw) * 4e9)",
		"packUnorm4x8(a * 1.5), packSnorm4x8(a * 1.5), packUnorm2x16(b.xy), packSnorm2x16(b.zw)",
		"packHalf2x16(floor(a.xy * 1024.0) / 8.0)",
		"ivec4 exponent; frexp(a * 1000.0, exponent); exponent",
	]
	integers(packing)
	var unpacking := [
		"vec2(u.xy), vec2(p.zw)",
		"unpackUnorm4x8(u.x) + unpackSnorm4x8(u.y)",
		"unpackUnorm2x16(u.x), unpackSnorm2x16(u.y)",
		"unpackHalf2x16(u.x & 0xbfffbfffu), unpackHalf2x16(u.y & 0xf7fff7ffu)",
	]
	floats(ULPS, unpacking)


func test_exact_float_functions():
	var cases := [
		"a + b",
		"-(a - b)",
		"a * b",
		"floor(a * 8.0) + ceil(b * 8.0) + trunc(c * 8.0)",
		"round(a * 8.0) + roundEven(floor(b * 16.0) / 2.0)",
		"fract(a * 8.0)",
		"abs(a) * sign(b) * step(a, c)",
		"min(a, b).xy, max(a, b).z, clamp(a.w, -0.5, 0.25)",
		"vec4 whole; vec4 part = modf(a * 8.0, whole); part - whole",
		"ivec4 exponent; ldexp(frexp(a, exponent), p >> 28)",
	]
	floats(EXACT, cases)


func test_rounded_float_functions():
	var cases := [
		"a / (b + 2.0)",
		"mod(a * 8.0, 0.5) + mod(b, -0.25)",
		"fma(a, b, c) + mix(a, b, c)",
		"smoothstep(-0.5, 0.75, a)",
		"radians(a * 180.0).xy, degrees(b.xy)",
		"sqrt(a + 1.0) + inversesqrt(b + 1.5)",
		"exp(a * 4.0)",
		"exp2(a * 8.0)",
		"log(a + 1.01).xy, log2(abs(b.xy) * 1000.0 + 1.0)",
		"pow(a + 1.5, b * 3.0)",
		"sinh(a * 3.0).xy, cosh(b.xy * 3.0)",
		"tanh(a * 5.0)",
		"asinh(a * 5.0).xy, acosh(b.x * 5.0 + 6.5), atanh(c.x * 0.9)",
	]
	floats(ULPS, cases)
	var angular := [
		"sin(a * 3.14).xy, cos(b.xy * 3.14)",
		"tan(a)",
		"asin(a).xy, acos(b.xy)",
		"atan(a * 9.0).xy, atan(b.xy, c.xy)",
	]
	floats(COARSE, angular)


func test_geometry_and_matrices():
	var matrix := "mat4 m = mat4(a, b, c, a * b) + mat4(4.0); "
	var cases := [
		"dot(a, b), length(a), distance(a.xyz, b.xyz), length(c.x)",
		"normalize(a)",
		"cross(a.xyz, b.xyz), 0",
		"faceforward(a, b, c) + reflect(a, normalize(b))",
		"refract(normalize(a), normalize(b), 0.7)",
		matrix + "m * c + b * m",
		matrix + "(m * transpose(m) * 0.25)[u.x % 4u]",
		matrix + "(mat3x4(m) * mat2x3(m))[1] + outerProduct(a, b.xy)[1]",
		matrix + "determinant(m), determinant(mat3(m)), determinant(mat2(m)), 0",
		matrix + "inverse(m) * b",
		matrix + "inverse(mat3(m))[2], inverse(mat2(m))[0][1]",
		"vec4 t = a.wzyx; t[u.x % 4u] = (b + c)[v.x % 4u]; t.yz = t.zy; t",
	]
	floats(ULPS, cases)


func test_doubles():
	if not has_doubles(ComputeServer.BACKEND_BACKGROUND):
		skip("this device has no doubles")
		return
	var wide := "dvec4 x = dvec4(p) + dvec4(a), y = dvec4(v) + 1.0lf; "
	var cases := [
		wide + "unpackDouble2x32(x.x * y.x), unpackDouble2x32(x.y - y.y)",
		wide + "floor(x / y * 1000.0lf) + trunc(sqrt(y))",
		wide + "uvec4(max(abs(x), y) * 0.5lf) + uvec4(lessThan(x, y))",
		wide + "floatBitsToInt(vec4(fract(x)))",
		"packDouble2x32(uvec2(u.x, 0x41d00000u + v.x % 99999u))",
	]
	integers(cases)


func test_variables_calls_and_control_flow():
	var declarations := """
		struct Pair { ivec2 both; bool flag; int list[3]; };
		const int TABLE[7] = int[](2, 3, 5, 7, 11, 13, 17);
		layout(constant_id = 0) const int SCALE = 3;
		int calls = 0;
		Pair make(int x, out int doubled, inout int total) {
			calls++;
			doubled = x * 2;
			if (x < 0) return Pair(ivec2(x), false, int[](1, 2, 3));
			total += x;
			return Pair(ivec2(total, 1), true, int[](x, x, 9));
		}"""
	var cases := [
		"int d, t = q.x; Pair m = make(p.x, d, t); m.both.x, m.list[u.y % 3u], d ^ t, m.flag",
		"TABLE[u.x % 7u], calls, SCALE * 2 + 1, inputs.length()",
		"int l[9]; for (int n = 0; n < 9; n++) l[n] = p.x + n; l[u.y % 9u] = 0; l[u.z % 9u]",
		"int t = 0; switch (u.x % 5u) { case 0u: t++; case 1u: t += 2; break; default: t = 9; }; t",
		(
			"uint n = u.x % 999u + 2u, t = 0u; do { n = n % 2u == 0u ? n / 2u : 3u * n + 1u; t++; } "
			+ "while (n > 1u); t"
		),
		"gl_LocalInvocationID.x, gl_WorkGroupID.x, gl_NumWorkGroups.x, gl_LocalInvocationIndex",
	]
	integers(cases, declarations)


func test_shared_memory_and_atomics():
	var declarations := """
		#extension GL_KHR_memory_scope_semantics : require
		#define LOAD(x) atomicLoad(x, gl_ScopeWorkgroup, 0, 0)
		#define STORE(x, y) atomicStore(x, y, gl_ScopeWorkgroup, 0, 0)
		shared int ints[4];
		shared uint uints[4];"""
	var start := "barrier(); ints[i % 4u] = 77; uints[i % 4u] = 77u; barrier(); "
	var end := "; memoryBarrierShared(); barrier(); ints[0], ints[3], uints[1], uints[2]"
	var cases := []
	for function in ["Add", "Min", "Max", "And", "Or", "Xor"]:
		var call := "atomic%s(ints[v.x %% 4u], p.x); atomic%s(uints[v.y %% 4u], u.x)"
		cases.append(start + call % [function, function] + end)
	cases.append(start + "if (i % 64u == 9u) uints[1] = atomicExchange(ints[0], p.x)" + end)
	cases.append(start + "atomicCompSwap(ints[0], int(i % 64u) + 70, p.x | 256)" + end)
	cases.append(start + "if (i % 64u == 9u) STORE(ints[3], LOAD(ints[0]) + p.x)" + end)
	integers(cases, declarations)


func test_buffer_atomics():
	var body := """
		layout(set = 0, binding = 2, std430) buffer Totals { int totals[]; };
		void main() {%s
			atomicAdd(totals[0], p.x); atomicAdd(totals[1u + u.y %% 3u], p.x); atomicMin(totals[4], p.x);
			atomicMax(totals[5], p.x); atomicOr(totals[6], 1 << u.x %% 9u); atomicXor(totals[7], p.x);
			memoryBarrierBuffer();
		}"""
	var inputs := {inputs = random_words(12 * 4096), results = 1, totals = 8}
	var outputs := run_both(compile(PRELUDE % "int" + body % LOCALS), inputs, 4096)
	equal(outputs[1].totals, outputs[0].totals)


# Subgroups differ in size, so each result is either confined to eight lanes or set against the
# same thing worked out from the inputs.
func test_subgroups():
	if OS.get_environment("TEST_TARGET") == "minimum" or is_on_swiftshader():
		skip("this device lacks some subgroup operations")
		return
	var declarations := """
		#define FIRST (i - gl_SubgroupInvocationID)
		#define OVER(end, step) for (uint n = FIRST; n < end; n++) { int x = inputs[12u * n]; step; }
		#define ALL(step) OVER(FIRST + gl_SubgroupSize, step)
		"""
	for family in SUBGROUPS:
		declarations += "#extension GL_KHR_shader_subgroup_%s : require\n" % family
	var cases := [
		(
			"subgroupElect() == (i == FIRST), gl_SubgroupID * gl_SubgroupSize + i - FIRST, "
			+ "gl_NumSubgroups * gl_SubgroupSize, gl_SubgroupEqMask.x >> i - FIRST"
		),
		(
			"subgroupBarrier(); gl_SubgroupLeMask.x - gl_SubgroupLtMask.x >> i - FIRST, "
			+ "gl_SubgroupGeMask.x - gl_SubgroupGtMask.x >> i - FIRST, 0, 0"
		),
		"subgroupAll(i < 64u), subgroupAny(i > 127u), subgroupAllEqual(i / 64u), subgroupAllEqual(a)",
		(
			"uvec4 t = subgroupBallot(p.x < 0); subgroupInverseBallot(t), "
			+ "subgroupBallotBitExtract(t, (i - FIRST) ^ 1u), t.x >> (i - FIRST & ~7u) & 255u, 0"
		),
		(
			"uvec4 t = uvec4(u.x % 255u + 1u, 0, 0, 0); subgroupBallotBitCount(t), "
			+ "subgroupBallotFindLSB(t), subgroupBallotFindMSB(t), 0"
		),
		(
			"uvec4 t = subgroupBallot(p.x < 0); uint k = 0u; OVER(i, k += uint(x < 0)); "
			+ "subgroupBallotExclusiveBitCount(t) - k, subgroupBallotInclusiveBitCount(t) - k, 0, 0"
		),
		(
			"subgroupBroadcastFirst(i) - FIRST, subgroupBroadcast(i, 3u) - FIRST, "
			+ "subgroupShuffle(p.x, (i - FIRST) ^ v.x % 8u), subgroupShuffleXor(p.x, 5u)"
		),
		(
			"int up = subgroupShuffleUp(p.x, 2u), down = subgroupShuffleDown(p.x, 2u); "
			+ "i % 8u > 1u ? up : 0, i % 8u < 6u ? down : 0, 0, 0"
		),
		(
			"subgroupQuadBroadcast(p.x, 1u), subgroupQuadSwapHorizontal(p.x), "
			+ "subgroupQuadSwapVertical(p.x), subgroupQuadSwapDiagonal(p.x)"
		),
		"int t = 0; OVER(i, t += x); subgroupExclusiveAdd(p.x) - t, subgroupInclusiveAdd(p.x) - t, 0, 0",
		"int t = 0, k = 0; ALL(t += x < 0 ? x : 0); if (p.x < 0) k = subgroupAdd(p.x) - t + 1; k",
	]
	for function in ["Add", "Mul", "Min", "Max"]:
		var each := "F(p.x, 8u), F(u.x, 4u), F(float(p.x >> 29), 8u), 0"
		cases.append(each.replace("F(", "subgroupClustered%s(" % function))
	for function in ["And", "Or", "Xor"]:
		cases.append(
			"F(p.x, 4u), F(p.x < 0, 2u), 0, 0".replace("F(", "subgroupClustered%s(" % function)
		)
	integers(cases, declarations)


## Replaces the opcodes, and the GLSL.std.450 functions, that the dictionaries name.
func patched(spirv: RDShaderSPIRV, opcodes: Dictionary, functions := {}) -> RDShaderSPIRV:
	var words := spirv.bytecode_compute.to_int32_array()
	var replaced := {}
	var at := 5
	while at < words.size():
		var opcode := words[at] & 0xffff
		if opcode in opcodes:
			words[at] += opcodes[opcode] - opcode
			replaced[opcode] = true
		elif opcode == OP_EXT_INST and words[at + 4] in functions:
			replaced[-words[at + 4]] = true
			words[at + 4] = functions[words[at + 4]]
		at += words[at] >> 16
	equal(replaced.size(), opcodes.size() + functions.size(), "an instruction to replace is absent")
	spirv.bytecode_compute = words.to_byte_array()
	return spirv


func test_instructions_that_glsl_cannot_spell():
	var odd := "vec4 x = intBitsToFloat(p | 0x7fc00000); "
	odd += "x = mix(floor(a * 2.0), x, lessThan(c, vec4(-0.5))); "
	var cases := [
		"abs(p) % (abs(q >> 12) + 1)",
		"mod(a * 8.0, 0.5) * 65536.0",
		"-(floor(a * 1024.0) / 8.0) * 8.0",
		odd + "min(x, b).x * 64.0, max(x, b).y * 64.0, clamp(x, -0.5, 0.5).zw * 64.0",
	]
	for function in ["lessThanEqual", "greaterThan", "greaterThanEqual", "equal", "notEqual"]:
		cases.append(odd + "%s(x, floor(b * 2.0))" % function)
	cases.append(odd + "lessThan(x, floor(b * 2.0))")
	# OpSMod to OpSRem, OpFMod to OpFRem, OpFNegate to OpQuantizeToF16, OpAccessChain to its
	# in-bounds form, and each float comparison to its twin that treats NaN the other way.
	var opcodes := {139: 138, 141: 140, 127: 116, 65: 66}
	opcodes.merge({180: 181, 183: 182, 184: 185, 186: 187, 188: 189, 190: 191})
	# FMin, FMax and FClamp to NMin, NMax and NClamp.
	compare(patched(kernel_of("int", cases), opcodes, {37: 79, 40: 80, 43: 81}), cases, EXACT)

	var counting := [
		(
			"total = 0; barrier(); atomicAdd(total, p.x); atomicLoad(total, gl_ScopeWorkgroup, 0, 0); "
			+ "barrier(); ~total"
		)
	]
	var declarations := "#extension GL_KHR_memory_scope_semantics : require\nshared int total;"
	# OpAtomicIAdd to OpAtomicISub, OpNot to OpCopyObject, OpAtomicLoad to an increment or decrement.
	for step in [232, 233]:
		var spirv := patched(
			kernel_of("int", counting, declarations), {234: 235, 200: 83, 227: step}
		)
		compare(spirv, counting, EXACT)
