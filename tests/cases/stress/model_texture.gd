extends RefCounted
## A ComputeTexture and a kernel that adds a buffer to it, beside a plain array of its texels.

const SOURCE := """#version 450
layout(local_size_x = 4, local_size_y = 4) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1, r32f) uniform image2D canvas;
void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	uint i = at.y * imageSize(canvas).x + at.x;
	float more = i < source.length() ? float(source[i] & 7u) : 1.0;
	imageStore(canvas, at, imageLoad(canvas, at) + more);
}"""
const CHANGES := {resize = 2, write = 2, clear = 2, show = 1}

var node := ComputeTexture.new()
var kernel := ComputeKernel.new()
var size := Vector2i.ZERO
var texels := PackedFloat32Array()
var caller


func _init(shared_caller):
	caller = shared_caller
	caller.test.add(node).add_child(kernel)
	caller.assign(kernel, "shader", caller.invoke(ComputeServer, "compile", [SOURCE]))
	caller.invoke(kernel, "bind", ["canvas", node])
	resize()


func change():
	call(caller.weighted(CHANGES))


func resize():
	var new_size = Vector2i(1 + caller.below(11), 1 + caller.below(11))
	caller.assign(node, "size", Vector3i(new_size.x, new_size.y, 1))
	if new_size != size:
		size = new_size
		texels.resize(size.x * size.y)
		texels.fill(0)


func write():
	for index in texels.size():
		texels[index] = caller.below(100)
	var bytes = texels.to_byte_array()
	caller.invoke(
		node, "write", [Image.create_from_data(size.x, size.y, false, Image.FORMAT_RF, bytes)]
	)


func clear():
	texels.fill(caller.below(3))
	caller.invoke(node, "clear", [Color(texels[0], 0, 0, 0)])


func show():
	var sprite := Sprite2D.new()
	sprite.texture = caller.invoke(node, "get_texture")
	node.add_child(sprite)


func restore():
	caller.invoke(node, "write_bytes", [texels.to_byte_array()])


func add(buffer):
	caller.assign(kernel, "backend", caller.below(4))
	caller.invoke(kernel, "bind", ["source", buffer.node])
	caller.invoke(kernel, "dispatch")
	for i in texels.size():
		texels[i] += buffer.ages[0][i] & 7 if i < buffer.count() else 1


func read():
	return [caller.invoke(node, "read_bytes"), texels.to_byte_array()]
