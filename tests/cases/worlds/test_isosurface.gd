extends WorldCase

## Round a run of 32 samples, a workgroup of 64 runs, and a tile of the scan.
const SIZES := [
	Vector3i(3, 3, 3),
	Vector3i(31, 7, 9),
	Vector3i(32, 8, 8),
	Vector3i(33, 5, 13),
	Vector3i(34, 4, 8),
	Vector3i(64, 3, 4),
	Vector3i(65, 4, 3),
	Vector3i(97, 3, 3),
	Vector3i(4, 32, 16),
	Vector3i(3, 27, 19),
]

var random := RandomNumberGenerator.new()


func _init():
	random.seed = 13


## Random values from [param pick], with open space all round.
func enclosed(size, pick):
	var inside := AABB(Vector3.ONE, Vector3(size) - Vector3.ONE * 3)
	return sampled(size, func(at): return pick.call() if inside.has_point(at) else 1.0)


## Asserts that each side of a triangle is met once from each direction, and each vertex is used.
func check_closed(mesh, message):
	var sides := {}
	var used := {}
	for corner in mesh.indices.size():
		var next = corner + 1 if corner % 3 < 2 else corner - 2
		sides[Vector2i(mesh.indices[corner], mesh.indices[next])] = true
		used[mesh.indices[corner]] = true
	equal(sides.size(), mesh.indices.size(), "a side is doubled: " + message)
	check(
		sides.keys().all(func(side): return Vector2i(side.y, side.x) in sides),
		"it has a hole: " + message
	)
	equal(used.size(), mesh.vertices.size(), message)
	check(Array(mesh.vertices).all(func(vertex): return vertex.is_finite()), message)
	check(Array(mesh.normals).all(func(normal): return normal.is_normalized()), message)


func test_a_ball_is_round_closed_and_faces_outward(backend):
	var size := Vector3i(20, 19, 18)
	var properties := {origin = Vector3(-19, -18, -17), step = 2.0, level = 0.5}
	var mesh = await outputs(make_chunk(backend, ball(size, 6.5), size, properties))
	check_closed(mesh, "ball")
	near(
		Array(mesh.vertices).map(func(at): return at.length()),
		Array(mesh.vertices).map(func(_at): return 14.0),
		0.05
	)
	near(mesh.normals, Array(mesh.vertices).map(func(at): return at.normalized()), 0.02)
	var volume := 0.0
	for first in range(0, mesh.indices.size(), 3):
		var corners = [0, 1, 2].map(
			func(corner): return mesh.vertices[mesh.indices[first + corner]]
		)
		check(not Plane(corners[0], corners[1], corners[2]).is_point_over(Vector3.ZERO))
		volume -= corners[0].dot(corners[1].cross(corners[2])) / 6.0
	near(volume / (4.0 / 3.0 * PI * 14.0 ** 3), 1.0, 0.02)


func test_any_field_gives_a_closed_mesh_which_is_the_cpus(backend):
	var picks := {
		smooth = func(): return random.randf_range(-1, 1),
		level = func(): return float(random.randi_range(-1, 1)),
		wild = func(): return [NAN, INF, -INF, -1.0, 0.0, 1e30, -1e-20][random.randi() % 7],
	}
	var chunks = [backend, ComputeServer.BACKEND_CPU].map(
		func(each): return make_chunk(each, null, Vector3i.ZERO)
	)
	for size in SIZES:
		for kind in picks:
			var values = enclosed(size, picks[kind])
			var meshes := []
			for chunk in chunks:
				chunk.get_node("Density").set_data(values)
				chunk.get_node("Surface").size = size
				meshes.append(await outputs(chunk))
			check_closed(meshes[0], "%s %s" % [kind, size])
			equal(meshes[0].indices, meshes[1].indices)
			near(meshes[0], meshes[1], 1e-3, "%s %s" % [kind, size])


func test_planes_are_flat_even_through_the_samples(backend):
	var size := Vector3i(34, 6, 5)
	for height in [2.0, 2.25]:
		var mesh = await outputs(
			make_chunk(backend, sampled(size, func(at): return at.y - height), size)
		)
		equal([mesh.vertices.size(), mesh.indices.size()], [34 * 5, 33 * 4 * 6])
		check(Array(mesh.vertices).all(func(at): return at.y == height))
		check(Array(mesh.normals).all(func(normal): return normal.is_equal_approx(Vector3.UP)))


func test_empty_and_full_fields_leave_nothing(backend):
	var size := Vector3i(5, 5, 5)
	var chunk = make_chunk(backend, null, size)
	for value in [1.0, -1.0, 0.0, NAN]:
		chunk.get_node("Density").set_data(ball(size, 1.5))
		check((await outputs(chunk)).indices.size() > 0)
		chunk.get_node("Density").set_data(sampled(size, func(_at): return value))
		equal((await outputs(chunk)).values().map(func(output): return output.size()), [0, 0, 0])


func test_chunks_meet_bit_for_bit(backend):
	var size := Vector3i(11, 11, 11)
	var noise := FastNoiseLite.new()
	noise.frequency = 0.6
	var seams := []
	for chunk_x in [1000, 1001]:
		var origin := Vector3(chunk_x * 8 - 1, -1, -1) * 0.3
		var chunk = make_chunk(backend, null, size, {origin = origin, step = 0.3, margin = 1})
		var properties := {
			noise = noise,
			output = chunk.get_node("Density"),
			size = size,
			origin = origin,
			step = 0.3
		}
		chunk.move_child(child(chunk, ComputeNoise.new(), "Noise", properties), 0)
		var mesh = await outputs(chunk)
		var seam := {}
		for index in mesh.vertices.size():
			if mesh.vertices[index].x == Vector3(1001 * 8 * 0.3, 0, 0).x:
				seam[mesh.vertices[index]] = mesh.normals[index]
		seam.sort()
		seams.append(var_to_bytes(seam))
		check(seam.size() > 10)
	check(seams[0] == seams[1])


func test_a_texture_is_a_field_too(backend):
	var size := Vector3i(9, 8, 7)
	var chunk = make_chunk(backend, ball(size, 2.5), size)
	var expected = await outputs(chunk)
	var texture = make_texture(size, ComputeTexture.TYPE_3D)
	texture.format = RenderingDevice.DATA_FORMAT_R32_SFLOAT
	texture.write_bytes(ball(size, 2.5).to_byte_array())
	chunk.get_node("Surface").field = texture
	chunk.get_node("Surface").size = Vector3i.ZERO
	equal(await outputs(chunk), expected)


func test_a_surface_that_does_not_fit_fails_and_says_what_it_needs(backend):
	var size := Vector3i(8, 8, 8)
	var chunk = make_chunk(backend, ball(size, 2.5), size)
	var needed = (await outputs(chunk)).indices.size() / 3
	var surface = chunk.get_node("Surface")
	surface.max_triangles = needed - 1
	expect_error("Surface", "max_triangles of %d" % needed)
	var job = chunk.run()
	await job.wait_async()
	equal([job.error, surface.indices.get_data().size()], [ERR_OUT_OF_MEMORY, 0])
	surface.max_triangles = needed
	equal((await outputs(chunk)).indices.size(), needed * 3)


func test_mistakes_are_refused_by_name():
	var size := Vector3i(4, 4, 4)
	var mistakes := [
		[{size = Vector3i.ZERO}, "size is not set"],
		[{size = Vector3i(5, 4, 4)}, "80 samples, but field (Density) has 64"],
		[{margin = 2}, "margin of 2"],
		[{field = make_texture()}, "3D texture"],
		[{field = make_buffer(PackedInt32Array(range(64)))}, "must hold floats"],
		[{field = null}, "field is not set"],
	]
	var shared = make_buffer()
	mistakes.append([{vertices = shared, normals = shared}, "is also vertices"])
	for mistake in mistakes:
		var chunk = make_chunk(0, ball(size, 1.0), size, mistake[0])
		expect_error(mistake[1])
		refused(chunk.run())
	var surface = add(ComputeIsosurface.new())
	for setting in [
		["step", 0.0],
		["level", NAN],
		["margin", -1],
		["max_triangles", 0],
		["size", Vector3i.ONE * 2000]
	]:
		var before = surface.get(setting[0])
		expect_error(setting[0])
		surface.set(setting[0], setting[1])
		equal(surface.get(setting[0]), before)


func test_a_resting_chunk_gives_its_spare_room_back():
	if not ComputeServer.has_device():
		skip("only a device counts its bytes")
		return
	var size := Vector3i(33, 33, 33)
	var chunk = make_chunk(ComputeServer.BACKEND_BACKGROUND, ball(size, 9.0), size)
	var target = child(self, MeshInstance3D.new(), "Target")
	chunk.get_node("Mesh").target = target
	var before = stat("gpu_bytes")
	await chunk.run().wait_async()
	var faces = target.mesh.get_faces()
	await until(func(): return stat("gpu_bytes") - before < 1_000_000)
	equal((await chunk.get_node("Mesh").read().wait_async()).get_faces(), faces)
	chunk.get_node("Density").set_data(ball(size, 14.0))
	await chunk.run().wait_async()
	check(target.mesh.get_faces().size() > faces.size() * 2)
