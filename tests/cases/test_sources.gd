extends ComputeCase

const GLSL := """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
void main() { data[gl_GlobalInvocationID.x] *= %s; }"""
const WGSL := """struct Settings { factor: f32, shift: vec2f }
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@group(0) @binding(1) var<uniform> settings: Settings;
@compute @workgroup_size(64) fn scale(@builtin(global_invocation_id) id: vec3u) {
	data[id.x] = data[id.x] * settings.factor + settings.shift.y + f32(arrayLength(&data));
}"""


func result_of(file, backend, inputs = {}):
	inputs = inputs.merged({data = PackedFloat32Array([1, 2, 3])})
	return (await ComputeServer.run(file, inputs, null, backend).wait_async()).data


func test_compiles_glsl(backend):
	near(await result_of(ComputeServer.compile(GLSL % "3.0"), backend), [3, 6, 9])


func test_compiles_wgsl(backend):
	var file = ComputeServer.compile(WGSL, ComputeServer.LANGUAGE_WGSL)
	near(await result_of(file, backend, {factor = 10, shift = Vector2(0, 100)}), [113, 123, 133])


func test_includes_the_engines_files():
	if not ComputeServer.has_device():
		skip("only Forward+ and Mobile have them")
		return
	var source := '#version 450\n#include "godot/decal_data_inc.glsl"\nvoid main() { DecalData d; }'
	equal(ComputeServer.compile(source).base_error, "")


func test_mistakes_are_logged_and_kept():
	expect_error("ComputeServer.compile: source:4: 'oops'")
	check("source:4:" in ComputeServer.compile(GLSL % "oops").base_error)
	expect_error("LANGUAGE_*", "7")
	check(ComputeServer.compile("", 7).base_error)


func test_a_kernel_follows_its_file_but_not_into_an_error(backend):
	var file = ComputeServer.compile(GLSL % "2.0")
	var kernel := make_kernel("double", backend)
	var data := make_buffer(PackedFloat32Array([1]))
	kernel.shader = file
	kernel.bind("data", data)
	file.set_bytecode(ComputeServer.compile(GLSL % "5.0").get_spirv())
	await frames(1)
	kernel.dispatch()
	expect_error("did not compile: half saved")
	file.base_error = "half saved"
	await frames(1)
	kernel.dispatch()
	near(await data.read().wait_async(), [25])


func test_wgsl_has_atomics_in_arrays_and_packs_bytes(backend):
	var source := """
@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
	let bytes = unpack4xU8(values[id.x]);
	atomicAdd(&bins[bytes.y], dot4U8Packed(pack4xU8(bytes.zyxw), 0x01000002u));
}"""
	var shader := ComputeServer.compile(source, ComputeServer.LANGUAGE_WGSL)
	var inputs := {values = [0x01030000, 0x00010200, 0x05000200], bins = 3}
	var result = await ComputeServer.run(shader, inputs, 3, backend).wait_async()
	equal(Array(result.bins), [7, 0, 7])


func test_float_atomics_need_no_extension_line(backend):
	var total = make_buffer(1)
	var kernel = make_inline(
		self, ["float total"], "atomicAdd(total[0], 1.0);", {backend = backend}
	)
	kernel.bind("total", total)
	kernel.dispatch(1_000_000)
	near(total.get_data(), [1_000_000])


func test_subgroups_on_the_cpu_are_32_wide_and_wgsl_names_them_as_its_standard_does():
	var source := """enable subgroups;
		@group(0) @binding(0) var<storage, read_write> sums: array<u32>;
		@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
			let sum = subgroupAdd(1u);
			if subgroupElect() { sums[i] = sum; }
		}"""
	var file = ComputeServer.compile(source, ComputeServer.LANGUAGE_WGSL)
	var sums = ComputeServer.run(file, {sums = 64}, null, ComputeServer.BACKEND_CPU).wait().sums
	equal([sums[0], sums[32], sums.count(0)], [32, 32, 62])
