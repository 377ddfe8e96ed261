extends RefCounted
## A kernel and a shader texture that share noises and curves, beside the engine's own values.

const CHANGES := {tune = 10, bend = 4, assign = 4, refuse = 1, run = 8, resize = 1, replace = 1}
const SOURCE := """#version 450
#include "res://addons/compute_nodes/include/noise.glslinc"
layout(local_size_x = 4) in;
layout(binding = 0, r32f) writeonly uniform image2D picture;
layout(binding = 1) uniform sampler2D profile;
layout(binding = 2) uniform Layers { Noise hills; };
void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	imageStore(picture, texel, noise_2d(hills, texel * 9.0) + texture(profile, vec2(0.5)));
}"""

var file := ComputeServer.compile(SOURCE)
var noises := [FastNoiseLite.new(), FastNoiseLite.new()]
var curves := [Curve.new(), Curve.new()]
var kernel: ComputeKernel
var picture := ComputeTexture.new()
var texture := ComputeShaderTexture2D.new()
## Each read of the kernel's picture, with the value that its last texel must have.
var reads := []
var caller


func _init(shared_caller):
	caller = shared_caller
	for index in 2:
		# Each other type would be compiled for each backend.
		noises[index].noise_type = [FastNoiseLite.TYPE_VALUE, FastNoiseLite.TYPE_PERLIN][index]
		curves[index].add_point(Vector2.ZERO)
	kernel = caller.test.add(ComputeKernel.new())
	caller.test.add(picture).size = Vector3i(4, 1, 1)
	texture.size = Vector2i(4, 1)
	texture.mipmaps = false
	for user in [kernel, texture]:
		user.shader = file
		user.set_shader_parameter("hills", noises[0])
		user.bind("profile", curves[0])
	kernel.bind("picture", picture)


func tune():
	var values = {
		seed = caller.below(99),
		frequency = (1 + caller.below(9)) / 128.0,
		fractal_octaves = 1 + caller.below(4),
	}
	var property = caller.pick(values.keys())
	caller.assign(caller.pick(noises), property, values[property])


func bend():
	caller.invoke(caller.pick(curves), "set_point_value", [0, caller.below(9) / 8.0])


func assign():
	var user = caller.pick([kernel, texture])
	caller.invoke(user, "set_shader_parameter", ["hills", caller.pick(noises)])
	caller.invoke(user, "bind", ["profile", caller.pick(curves)])
	caller.assign(user, "backend", caller.below(4))


func refuse():
	caller.test.expect_error("hills", "no property")
	caller.invoke(caller.pick([kernel, texture]), "set_shader_parameter", ["hills", curves[0]])


func run():
	caller.assign(kernel, "only_when_changed", caller.one_in(2))
	caller.invoke(kernel, "run")
	reads.append([caller.invoke(picture, "read"), _expected(kernel, 3)])


func resize():
	caller.assign(texture, "size", Vector2i(1 + caller.below(9), 1))


func replace():
	texture = caller.invoke(texture, "duplicate")


func compare(place):
	for read in reads.filter(func(each): return each[0].is_done()):
		reads.erase(read)
		# Other parts of the model cancel any job.
		if read[0].error != ERR_SKIP:
			caller.test.near(read[0].result.get_pixel(3, 0).r, read[1], 1e-3, place)
	if texture.is_ready():
		var last = texture.size.x - 1
		caller.test.near(
			texture.get_image().get_pixel(last, 0).r, _expected(texture, last), 1e-3, place
		)


func _expected(user, x):
	var noise = user.get_shader_parameter("hills").get_noise_2d(x * 9, 0)
	return noise + user.get("binding/profile").sample(0.5)
