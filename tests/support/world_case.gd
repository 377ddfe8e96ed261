class_name WorldCase
extends DrawingCase
## Fields, and chunks that mesh them.


## Samples a function of the position, x fastest.
func sampled(size, function, origin = Vector3.ZERO) -> PackedFloat32Array:
	var values := PackedFloat32Array()
	for z in size.z:
		for y in size.y:
			for x in size.x:
				values.append(function.call(origin + Vector3(x, y, z)))
	return values


func ball(size, radius) -> PackedFloat32Array:
	return sampled(
		size, func(at): return at.distance_to(Vector3(size - Vector3i.ONE) / 2.0) - radius
	)


## A pipeline of the nodes Density, Surface and Mesh.
func make_chunk(backend, values, size, properties = {}) -> ComputePipeline:
	var chunk := make_pipeline(backend)
	var density := make_buffer(values, chunk, "Density")
	child(
		chunk, ComputeIsosurface.new(), "Surface", properties.merged({field = density, size = size})
	)
	child(chunk, ComputeMesh.new(), "Mesh")
	return chunk


## Names the chunk's outputs, runs it, and gives them.
func outputs(chunk):
	var surface = chunk.get_node("Surface")
	var read := {}
	for output in ["vertices", "normals", "indices"]:
		if surface.get(output) == null:
			surface.set(output, make_buffer(null, chunk, output))
	chunk.run()
	for output in ["vertices", "normals", "indices"]:
		read[output] = surface.get(output).read()
	for output in read:
		read[output] = await read[output].wait_async()
	return read


## A stage with two triangles that cover 8 to 56 in x and y, facing +z.
func make_square(backend, target = null) -> ComputeMesh:
	var corners := [Vector3(8, 8, 0), Vector3(8, 56, 0), Vector3(56, 56, 0), Vector3(56, 8, 0)]
	var properties := {
		backend = backend,
		vertices = make_buffer(PackedVector3Array(corners)),
		indices = make_buffer(PackedInt32Array([0, 1, 2, 0, 2, 3])),
		target = target,
	}
	return child(self, ComputeMesh.new(), "Square", properties)
