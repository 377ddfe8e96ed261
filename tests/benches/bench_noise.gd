extends "core/race.gd"
## Noise as a parameter beside noise as constants, and a generated texture beside the engine's.

const SIDE := 1024
const HEAD := """#version 450
#include "res://addons/compute_nodes/include/noise.glslinc"
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, %s) writeonly uniform image2D picture;
"""
const MAIN := """void main() {
	vec2 p = vec2(gl_GlobalInvocationID.xy) + %d.5;
	%s
	float height = noise_2d(land, p) + noise_2d(ridges, p) * noise_2d(biomes, p) + noise_2d(rocks, p);
	imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(height));
}"""
const GREY := """layout(binding = 1) uniform Layers { Noise clouds; };
void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	imageStore(picture, texel, vec4(vec3(noise_2d(clouds, vec2(texel)) * 0.5 + 0.5), 1.0));
}"""
## None is cellular: lavapipe reads its table so slowly in unrolled octaves that constants lose.
const LAYERS := {
	land = {frequency = 0.002, seed = 1},
	ridges = {noise_type = 0, fractal_type = 2, fractal_octaves = 4, seed = 2},
	biomes = {noise_type = 3, fractal_octaves = 3, frequency = 0.004, seed = 3},
	rocks = {noise_type = 5, fractal_octaves = 2, frequency = 0.05, seed = 4},
}


## `shift` makes it a shader that no cache holds.
func _layers(are_parameters, backend, shift):
	var code = HEAD % "r32f"
	var constants = ""
	if are_parameters:
		code += "layout(binding = 1) uniform Layers { Noise land, ridges, biomes, rocks; };\n"
	for layer in {} if are_parameters else LAYERS:
		constants += "Noise %s = noise_defaults();\n" % layer
		for member in LAYERS[layer]:
			constants += "%s.%s = %s;\n" % [layer, member, LAYERS[layer][member]]
	var file = ComputeServer.compile(code + MAIN % [shift, constants])
	var kernel = _child(self, ComputeKernel, {backend = backend, shader = file})
	kernel.bind("picture", _child(self, ComputeTexture, {size = Vector3i(SIDE, SIDE, 1)}))
	for layer in LAYERS if are_parameters else {}:
		var noise = FastNoiseLite.new()
		for property in LAYERS[layer]:
			noise.set(property, LAYERS[layer][property])
		kernel.set_shader_parameter(layer, noise)
	return kernel


func bench_four_noise_layers():
	for backend in [CPU, BACKEND] if ComputeServer.has_device() else [CPU]:
		var title = "four noise layers on the %s" % ("CPU" if backend == CPU else "device")
		var compiles = [[], []]
		var kernels = []
		for _round in 5:
			var shift = randi() % 100_000
			kernels = [_layers(true, backend, shift), _layers(false, backend, shift)]
			for n in 2:
				# A driver may finish compiling only at the first dispatch.
				compiles[n].append(_time(func(): kernels[n].dispatch(Vector2i(8, 8)).wait()))
		var runs = _race(9, kernels.map(func(kernel): return [_runner(kernel)]))
		var pictures = kernels.map(func(kernel): return kernel.get("binding/picture").read().wait())
		near(pictures[0].get_pixel(900, 700).r, pictures[1].get_pixel(900, 700).r, 1e-3)
		report(title + ", as constants: a run", median(runs[1]), "ms")
		report("  the first run", median(compiles[1]), "ms")
		report_ratio("  a run as parameters, over that", _ratio(runs[0], runs[1]), "<=", 1.2)
		report_ratio("  the first run as parameters", _ratio(compiles[0], compiles[1]), "<=", 2.0)
		kernels[0].warm_up().wait()
		var compiled = 0
		for property in ["frequency", "seed", "fractal_octaves", "fractal_weighted_strength"]:
			kernels[0].get_shader_parameter("land")[property] += 1
			compiled += int(not kernels[0].warm_up().is_done())
		report_ratio("  of four sliders, those that compile", compiled, "<=", 0)


func _until_changed(texture, change):
	var start = Time.get_ticks_usec()
	change.call()
	await texture.changed
	return (Time.get_ticks_usec() - start) / 1000.0


## The target is for a machine with no device, which runs it on the CPU. Both make mipmaps.
func bench_shader_texture():
	var times = [[], [], []]
	for seed in 7:
		var noises = [FastNoiseLite.new(), FastNoiseLite.new()]
		var engine = NoiseTexture2D.new()
		engine.width = SIDE
		engine.height = SIDE
		engine.normalize = false
		var ours = ComputeShaderTexture2D.new()
		ours.backend = CPU
		ours.size = Vector2i(SIDE, SIDE)
		ours.set_shader_parameter("clouds", noises[1])
		# Another text each time, so that the first picture has to be compiled.
		var file = ComputeServer.compile(HEAD % "rgba8" + GREY.replace("1.0", "%d.0" % (seed + 1)))
		times[0].append(await _until_changed(engine, engine.set.bind("noise", noises[0])))
		await frames(2)
		times[1].append(await _until_changed(ours, ours.set.bind("shader", file)))
		near(
			ours.get_image().get_pixel(900, 700).r, noises[1].get_noise_2d(900, 700) / 2 + 0.5, 0.01
		)
		times[2].append(await _until_changed(ours, noises[1].set.bind("seed", 1)))
	report("a 1024 x 1024 NoiseTexture2D, until changed", median(times[0]), "ms")
	report("  a new ComputeShaderTexture2D on the CPU", median(times[1]), "ms")
	report_ratio("    its speed over the engine's", _ratio(times[0], times[1]), ">=", 3.0)
	report("  the same after a change", median(times[2]), "ms")
	report_ratio("    its speed over the engine's", _ratio(times[0], times[2]), ">=", 3.0)
