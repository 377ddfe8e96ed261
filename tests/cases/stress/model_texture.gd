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
const CHANGES := {resize = 2, write = 2, write_region = 4, clear = 2, show = 1}

var node := ComputeTexture.new()
var kernel := ComputeKernel.new()
var reduce := ComputeReduce.new()
var size := Vector2i.ZERO
var texels := PackedFloat32Array()
var caller


## A read whose result is the bytes of a job's Image.
class ImageRead:
	var job: ComputeJob
	var error:
		get:
			return job.error
	var result:
		get:
			return job.result.get_data() if job.result else null

	func _init(read):
		job = read

	func is_done():
		return job.is_done()


func _init(shared_caller):
	caller = shared_caller
	caller.test.add(node).add_child(kernel)
	caller.assign(kernel, "shader", caller.invoke(ComputeServer, "compile", [SOURCE]))
	caller.invoke(kernel, "bind", ["canvas", node])
	node.add_child(reduce)
	reduce.add_child(ComputeBuffer.new())
	caller.assign(reduce, "input", node)
	caller.assign(reduce, "output", reduce.get_child(0))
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


func any_rect():
	var at := Vector2i(caller.below(size.x), caller.below(size.y))
	return Rect2i(at, Vector2i(1 + caller.below(size.x - at.x), 1 + caller.below(size.y - at.y)))


func indices_in(rect):
	var is_inside := func(index): return rect.has_point(Vector2i(index % size.x, index / size.x))
	return range(texels.size()).filter(is_inside)


func write_region():
	var rect = any_rect()
	var patch := PackedFloat32Array()
	for index in indices_in(rect):
		texels[index] = caller.below(100)
		patch.append(texels[index])
	var bytes = patch.to_byte_array()
	var image = Image.create_from_data(rect.size.x, rect.size.y, false, Image.FORMAT_RF, bytes)
	caller.invoke(node, "write_region", [image, rect.position])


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
	match caller.below(4):
		0:
			var rect = any_rect()
			var part := PackedFloat32Array(indices_in(rect).map(func(index): return texels[index]))
			return [ImageRead.new(caller.invoke(node, "read_region", [rect])), part.to_byte_array()]
		1:
			var all := Array(texels)
			var results := [all.reduce(func(sum, texel): return sum + texel), all.min(), all.max()]
			caller.assign(reduce, "operation", caller.below(3))
			caller.assign(reduce, "backend", caller.below(4))
			caller.invoke(reduce, "run")
			var expected := PackedFloat32Array([results[reduce.operation]])
			return [caller.invoke(reduce.output, "read"), expected]
	return [caller.invoke(node, "read_bytes"), texels.to_byte_array()]
