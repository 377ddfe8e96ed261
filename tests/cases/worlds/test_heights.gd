extends WorldCase
## Height fields.

const SIZE := Vector2i(9, 7)
const ROUGH := """#version 450
#include "res://addons/compute_nodes/include/noise.glslinc"
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r32f) writeonly uniform image2D heights;
layout(push_constant) uniform Chunk { ivec2 first; };
void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	imageStore(heights, at, vec4(noise_2d(noise_defaults(), vec2(first + at) * 0.3) * 40.0));
}"""


## Every cell is far from flat, so that the wrong diagonal shows.
func jagged(size) -> PackedFloat32Array:
	var random := RandomNumberGenerator.new()
	random.seed = 25
	return PackedFloat32Array(range(size.x * size.y).map(func(_at): return random.randf() * 3 + 5))


## A stage with a body that holds its target and its collision.
func make_ground(backend, size = SIZE, properties = {}, parent = self) -> ComputeMesh:
	var body = child(parent, StaticBody3D.new(), "Ground")
	var defaults := {
		backend = backend,
		heights = make_buffer(jagged(size)),
		grid_size = size,
		target = child(body, MeshInstance3D.new(), "Look"),
		collision = child(body, CollisionShape3D.new(), "Shape"),
	}
	return child(self, ComputeMesh.new(), "Mesh", defaults.merged(properties, true))


func arrays_of(mesh):
	return (await mesh.read().wait_async()).surface_get_arrays(0)


func check_collision(mesh, where: Transform3D, tolerance := 0.02):
	var faces = (await mesh.read().wait_async()).get_faces()
	var cells = mesh.grid_size - Vector2i.ONE * (mesh.margin * 2 + 1)
	for tick in 3:
		await get_tree().physics_frame
	var space = mesh.collision.get_world_3d().direct_space_state
	var hit := func(at):
		var ray = PhysicsRayQueryParameters3D.create(
			where * (at + Vector3.UP * 9), where * (at + Vector3.DOWN * 9)
		)
		return space.intersect_ray(ray).get("position", Vector3.INF)
	var worst := 0.0
	for face in range(0, cells.x * cells.y * 6, 3):
		var at = faces[face] * 0.37 + faces[face + 1] * 0.33 + faces[face + 2] * 0.3
		worst = maxf(worst, hit.call(at).distance_to(where * at))
	check(worst < tolerance, "the shape is %f from the mesh" % worst)
	equal(hit.call(Vector3(-0.2, 6, 0.2)), Vector3.INF, "beside the mesh")


func test_the_grid_is_that_of_a_plain_loop(backend):
	var values := jagged(SIZE)
	var height := func(at): return values[at.x + at.y * SIZE.x]
	for margin in 3:
		var mesh = make_ground(backend, SIZE, {step = 2.5, margin = margin})
		var inner = SIZE - Vector2i.ONE * margin * 2
		var expected := {vertices = [], normals = [], uvs = [], tangents = []}
		for index in inner.x * inner.y:
			var at := Vector2i(index % inner.x, index / inner.x)
			var own = at + Vector2i.ONE * margin
			var fall := []
			for way in [Vector2i.RIGHT, Vector2i.DOWN]:
				var ends = [own - way, own + way].map(
					func(end): return end.clamp(Vector2i.ZERO, SIZE - Vector2i.ONE)
				)
				var drop = height.call(ends[0]) - height.call(ends[1])
				fall.append(drop / ends[0].distance_to(ends[1]) / 2.5)
			var tangent := Vector3(1, -fall[0], 0).normalized()
			expected.vertices.append(Vector3(at.x * 2.5, height.call(own), at.y * 2.5))
			expected.normals.append(Vector3(fall[0], 1, fall[1]).normalized())
			expected.uvs.append(Vector2(at) / Vector2(inner - Vector2i.ONE))
			expected.tangents.append_array([tangent.x, tangent.y, tangent.z, 1.0])
		var arrays = await arrays_of(mesh)
		equal(Array(arrays[Mesh.ARRAY_VERTEX]), expected.vertices)
		near(arrays[Mesh.ARRAY_NORMAL], expected.normals, 1e-3)
		near(arrays[Mesh.ARRAY_TEX_UV], expected.uvs)
		near(arrays[Mesh.ARRAY_TANGENT], expected.tangents, 1e-3)
		equal(arrays[Mesh.ARRAY_INDEX].size(), (inner.x - 1) * (inner.y - 1) * 6)
	equal(PlaneMesh.new().get_mesh_arrays()[Mesh.ARRAY_TANGENT][3], 1.0, "the engine's side")


func test_the_skirt_closes_the_edge_and_faces_outward():
	var mesh = make_ground(0, SIZE, {skirt = 4.0, margin = 1})
	var faces = (await mesh.read().wait_async()).get_faces()
	var areas := {}
	for face in range(0, faces.size(), 3):
		var corners = Array(faces.slice(face, face + 3))
		var outward = (corners[2] - corners[0]).cross(corners[1] - corners[0]) / 2.0
		var side = Vector3.UP if outward.y > 0 else outward.normalized().round() + Vector3.ZERO
		check(side.y > 0 or side.dot(corners[0] - Vector3(3, 0, 2)) > 0, "a wall faces inward")
		areas[Vector3i(side)] = areas.get(Vector3i(side), 0.0) + outward.dot(side)
	var expected := {
		Vector3i.UP: 24.0,
		Vector3i.FORWARD: 24.0,
		Vector3i.BACK: 24.0,
		Vector3i.LEFT: 16.0,
		Vector3i.RIGHT: 16.0
	}
	near(areas, expected, 0.01)


func test_the_engines_textures_and_those_that_a_shader_makes(backend):
	var mesh = make_ground(backend)
	var expected = (await arrays_of(mesh))[Mesh.ARRAY_VERTEX]
	var bytes := jagged(SIZE).to_byte_array()
	var image := Image.create_from_data(SIZE.x, SIZE.y, false, Image.FORMAT_RF, bytes)
	var own = make_texture()
	own.write(image)
	mesh.grid_size = Vector2i.ZERO
	for texture in [ImageTexture.create_from_image(image), own.get_texture()]:
		mesh.heights = texture
		equal((await arrays_of(mesh))[Mesh.ARRAY_VERTEX], expected)
	var made := ComputeShaderTexture2D.new()
	made.shader = ComputeServer.compile(ROUGH)
	made.size = SIZE
	mesh.heights = made
	mesh.only_when_changed = true
	for first in [Vector2i(3, 4), Vector2i(50, 9)]:
		made.set_shader_parameter("first", first)
		check(await mesh.run().wait_async())
		var vertices = mesh.target.mesh.surface_get_arrays(0)[Mesh.ARRAY_VERTEX]
		near(vertices[0].y, FastNoiseLite.new().get_noise_2dv(first * 0.3) * 40, 0.05)


func test_a_texture_of_another_size_is_a_change(backend):
	var mesh = make_ground(backend, SIZE, {only_when_changed = true, grid_size = Vector2i.ZERO})
	mesh.heights = make_texture()
	for side in [9, 5, 7, 6, 8, 5, 12]:
		mesh.heights.write(Image.create_empty(side, side, false, Image.FORMAT_RF))
		check(await mesh.run().wait_async())
		equal(mesh.target.mesh.surface_get_array_len(0), side * side)


func filled(red):
	var image := Image.create_empty(8, 8, false, Image.FORMAT_RF)
	image.fill(Color(red, 0, 0))
	return image


func test_an_atlas_has_what_its_texture_holds_now(backend):
	var mesh = make_ground(backend, SIZE, {grid_size = Vector2i.ZERO})
	mesh.heights = AtlasTexture.new()
	mesh.heights.region = Rect2(1, 1, 3, 0)
	var ramp := GradientTexture2D.new()
	ramp.gradient = Gradient.new()
	var own = make_texture()
	var made := ComputeShaderTexture2D.new()
	made.size = Vector2i(8, 8)
	made.shader = ComputeServer.compile(ROUGH.replace("noise_2d(", "first.x + 0.0 * noise_2d("))
	var setters = {
		ramp: func(red): ramp.gradient.colors = [Color(red, 0, 0), Color(red, 0, 0)],
		own.get_texture(): func(red): own.write(filled(red)),
		made: func(red): made.set_shader_parameter("first", Vector2i(red, 0)),
	}
	for texture in setters:
		mesh.heights.atlas = texture
		for red in [1, 0, 1]:
			setters[texture].call(red)
			near((await arrays_of(mesh))[Mesh.ARRAY_VERTEX][0].y, red, 1e-5, texture.get_class())
	# A block of DXT1 that is all red.
	var block := PackedByteArray([0, 248, 0, 248, 0, 0, 0, 0])
	var packed := Image.create_from_data(4, 4, false, Image.FORMAT_DXT1, block)
	mesh.heights.atlas = ImageTexture.create_from_image(packed)
	equal((await arrays_of(mesh))[Mesh.ARRAY_VERTEX][0].y, 1.0)


func test_a_scene_keeps_either_kind_of_heights():
	var mesh := ComputeMesh.new()
	var buffer = child(own(mesh), ComputeBuffer.new(), "Heights")
	buffer.owner = mesh
	for heights in [buffer, GradientTexture2D.new(), buffer]:
		mesh.heights = heights
		var scene := PackedScene.new()
		scene.pack(mesh)
		var copy = own(scene.instantiate())
		equal(copy.heights, copy.get_child(0) if heights is Node else heights)
	expect_error("heights must be a ComputeBuffer, a ComputeTexture or a Texture2D")
	mesh.heights = Curve.new()
	equal(mesh.heights, buffer)


func test_textures_structs_and_colours(backend):
	var mesh = make_ground(backend, SIZE, {margin = 1, skirt = 1.0})
	var expected = (await arrays_of(mesh))[Mesh.ARRAY_VERTEX]
	var texture = make_texture()
	var bytes := jagged(SIZE).to_byte_array()
	texture.write(Image.create_from_data(SIZE.x, SIZE.y, false, Image.FORMAT_RF, bytes))
	mesh.heights = texture
	for size in [SIZE, Vector2i.ZERO]:
		mesh.grid_size = size
		equal((await arrays_of(mesh))[Mesh.ARRAY_VERTEX], expected)
	mesh.grid_size = SIZE
	mesh.heights = make_buffer(
		Array(jagged(SIZE)).map(func(y): return {color = Color(y / 8, 0, 1), height = y})
	)
	mesh.colors = mesh.heights
	var arrays = await arrays_of(mesh)
	equal(arrays[Mesh.ARRAY_VERTEX], expected)
	var colors := []
	for index in expected.size():
		colors.append(Color((expected[index].y + int(index >= 35)) / 8, 0, 1))
	near(arrays[Mesh.ARRAY_COLOR], colors, 0.005)


func test_chunks_meet_exactly_even_100_km_out(backend):
	var pipeline := make_pipeline(backend)
	var texture = make_texture(Vector3i(19, 19, 1), 0, pipeline)
	var kernel = child(pipeline, ComputeKernel.new(), "Rough")
	kernel.shader = ComputeServer.compile(ROUGH)
	kernel.bind("heights", texture)
	var samples := make_buffer(null, pipeline)
	var noise = child(pipeline, ComputeNoise.new(), "Noise", {noise = FastNoiseLite.new()})
	noise.output = samples
	noise.size = Vector2i(19, 19)
	noise.step = 0.3
	var settings := {grid_size = Vector2i(19, 19), step = 0.3, margin = 1}
	var mesh = child(pipeline, ComputeMesh.new(), "Mesh", settings)
	for heights in [texture, samples]:
		mesh.heights = heights
		for home in [Vector2i.ZERO, Vector2i(20834, -20834)]:
			var chunks := []
			for cell in [home, home + Vector2i.RIGHT, home + Vector2i.DOWN]:
				var first = cell * 16 - Vector2i.ONE
				kernel.set_shader_parameter("first", first)
				noise.origin = Vector3(first.x * 0.3, first.y * 0.3, 0)
				pipeline.run()
				chunks.append(await arrays_of(mesh))
			var seam := func(chunk, first, stride):
				var of_vertex := func(at):
					return [
						chunk[Mesh.ARRAY_VERTEX][at].y,
						chunk[Mesh.ARRAY_NORMAL][at],
						chunk[Mesh.ARRAY_TANGENT].slice(at * 4, at * 4 + 4)
					]
				return range(first, first + 17 * stride, stride).map(of_vertex)
			equal(seam.call(chunks[0], 16, 17), seam.call(chunks[1], 0, 17))
			equal(seam.call(chunks[0], 16 * 17, 1), seam.call(chunks[2], 0, 1))
			check(seam.call(chunks[0], 0, 1) != seam.call(chunks[2], 0, 1), "the land is flat")


func test_collision_lies_on_the_mesh(backend):
	# Jolt makes a height field of a square, and a mesh of any other.
	for size in [Vector2i(2, 2), Vector2i(11, 11), Vector2i(8, 8), SIZE]:
		for step in [1.0, 2.5]:
			var settings := {step = step, skirt = 2.0, margin = int(size.x > 2)}
			var mesh = make_ground(backend, size, settings)
			mesh.target.get_parent().position = Vector3(40, -3, 7)
			mesh.target.transform = Transform3D(Basis(Vector3.UP, 0.5), Vector3(5, 1, -2))
			for turn in 2:
				await mesh.run().wait_async()
			check(mesh.collision.shape is HeightMapShape3D)
			await check_collision(mesh, mesh.target.global_transform)
			mesh.target.get_parent().free()


func test_collision_lies_on_the_mesh_100_km_out():
	var mesh = make_ground(0, Vector2i(9, 9), {step = 2.0})
	mesh.target.get_parent().position = Vector3(1e5, 0, -1e5)
	await mesh.run().wait_async()
	equal(mesh.collision.position, Vector3(8, 0, 8))
	await check_collision(mesh, mesh.target.global_transform, 0.04)


func test_a_body_comes_to_rest_on_a_scaled_shape():
	var mesh = make_ground(0, Vector2i(5, 5), {step = 8.0})
	mesh.heights.set_data(PackedFloat32Array(range(25).map(func(at): return 3.0 + at % 5 * 0.8)))
	await mesh.run().wait_async()
	var walker = child(self, CharacterBody3D.new(), "Walker", {position = Vector3(20, 7, 13)})
	child(walker, CollisionShape3D.new(), "Ball", {shape = SphereShape3D.new()})
	for tick in 12:
		await get_tree().physics_frame
		walker.velocity = Vector3.DOWN * 20
		walker.move_and_slide()
	check(walker.is_on_floor())
	near(walker.position.y, 3.0 + walker.position.x * 0.1 + 0.5, 0.05)


func test_with_no_target_the_shape_starts_where_its_node_was():
	var mesh = make_ground(0, SIZE, {target = null, step = 3.0})
	var own := Transform3D(Basis(Vector3.UP, 1.0), Vector3(4, 2, 1))
	mesh.collision.transform = own
	await mesh.run().wait_async()
	mesh.step = 2.0
	await mesh.run().wait_async()
	await check_collision(mesh, own)
	var copy = mesh.collision.duplicate()
	mesh.collision.add_sibling(copy)
	mesh.collision.free()
	mesh.collision = copy
	await mesh.run().wait_async()
	await check_collision(mesh, own)
	own.origin += Vector3(-50, 1, 0)
	copy.position += Vector3(-50, 1, 0)
	await mesh.run().wait_async()
	await check_collision(mesh, own)
	var square = make_square(0)
	square.collision = copy
	await square.run().wait_async()
	check(copy.transform.is_equal_approx(own) and copy.shape is ConcavePolygonShape3D)


func test_a_target_under_the_collision_node_is_refused():
	var mesh = make_ground(0, Vector2i(5, 5), {step = 2.0})
	mesh.target.reparent(mesh.collision)
	expect_error("make them siblings")
	equal([await mesh.run().wait_async(), mesh.collision.transform], [null, Transform3D()])
	await frames(2)


func test_one_pipeline_builds_many_chunks_and_leaves_nothing_of_ours(backend):
	await frames(4)
	var before = [stat("live_rids"), stat("gpu_bytes")]
	var pipeline := make_pipeline(backend)
	var texture = make_texture(Vector3i(19, 19, 1), 0, pipeline)
	var kernel = child(pipeline, ComputeKernel.new(), "Rough")
	kernel.shader = ComputeServer.compile(ROUGH)
	kernel.bind("heights", texture)
	var mesh = child(pipeline, ComputeMesh.new(), "Mesh", {heights = texture, margin = 1})
	var chunks := []
	for index in 40:
		mesh.target = child(self, MeshInstance3D.new(), "Look")
		mesh.collision = child(add(StaticBody3D.new()), CollisionShape3D.new(), "Shape")
		pipeline.set_shader_parameter("first", Vector2i(index * 16, 0))
		chunks.append([pipeline.run(), mesh.target, mesh.collision])
	pipeline.free()
	await until(func(): return chunks.all(func(chunk): return chunk[0].is_done()))
	await until(func(): return stat("live_rids") <= before[0] and stat("gpu_bytes") <= before[1])
	for index in range(1, 40):
		var maps = [index - 1, index].map(func(at): return chunks[at][2].shape.map_data)
		equal(maps[0][16], maps[1][0])
		check(maps[0] != maps[1])
		near(chunks[index][1].mesh.get_aabb().end.y, Array(maps[1]).max())


func test_only_the_heights_are_read_back_and_none_for_the_device(backend):
	var texture = make_texture(Vector3i(19, 19, 1))
	var kernel = make_kernel_from(ROUGH, backend, {heights = texture})
	var mesh = make_ground(backend, Vector2i(19, 19), {heights = texture, skirt = 1.0})
	var is_drawn = ComputeServer.has_device() and backend == ComputeServer.BACKEND_FRAME
	for mode in [ComputeMesh.MODE_READ_BACK, ComputeMesh.MODE_ON_DEVICE]:
		var before = stat("bytes_downloaded")
		mesh.mode = mode
		kernel.dispatch()
		await mesh.run().wait_async()
		equal(stat("bytes_downloaded") - before, 0 if mode and is_drawn else 19 * 19 * 4)
		mesh.collision = null


func test_both_modes_draw_the_same_ground(backend):
	if not draws():
		return
	var viewport = make_viewport(true)
	viewport.get_child(0).position.z = 100
	var shown := ShaderMaterial.new()
	shown.shader = Shader.new()
	shown.shader.code = """shader_type spatial;
		render_mode unshaded;
		#include "res://addons/compute_nodes/include/mesh.gdshaderinc"
		varying vec3 normal;
		void vertex() { COMPUTE_MESH_VERTEX; normal = NORMAL; }
		void fragment() { ALBEDO = vec3(normal.xz * 0.25 + UV * 0.25 + 0.25, COLOR.b); }"""
	var settings := {step = 6.0, margin = 1, skirt = 9.0}
	settings.colors = make_buffer(
		Array(jagged(SIZE)).map(func(y): return Color(0, 0, y / 3 - 1.66))
	)
	var mesh = make_ground(backend, SIZE, settings, viewport)
	mesh.target.material_override = shown
	# Each of the two views shows two walls of the skirt.
	for turn in [0.6, 0.6 + PI]:
		var basis := Basis(Vector3.RIGHT, 0.7) * Basis(Vector3.UP, turn)
		mesh.target.transform = Transform3D(basis, Vector3(32, 32, 0) - basis * Vector3(18, 3, 12))
		var pictures := []
		for mode in [ComputeMesh.MODE_READ_BACK, ComputeMesh.MODE_ON_DEVICE]:
			mesh.mode = mode
			await mesh.run().wait_async()
			await frames(5)
			pictures.append(viewport.get_texture().get_image())
		var is_on_device = ComputeServer.has_device() and backend == ComputeServer.BACKEND_FRAME
		equal(mesh.target.mesh == null, is_on_device)
		var counts := {covered = 0, different = 0}
		for at in range(64 * 64).map(func(index): return Vector2i(index % 64, index / 64)):
			var gap = pictures[0].get_pixelv(at) - pictures[1].get_pixelv(at)
			counts.covered += int(pictures[0].get_pixelv(at) != pictures[0].get_pixel(0, 0))
			counts.different += int(Vector3(gap.r, gap.g, gap.b).length() > 0.03)
		check(counts.covered > 600 and counts.different < 4, str(counts))
		await check_collision(mesh, mesh.target.global_transform)


func test_mistakes_are_named_and_leave_the_old_mesh():
	var mesh = make_ground(0)
	await mesh.run().wait_async()
	var old = [mesh.target.mesh, mesh.collision.shape]
	var integers = make_texture(Vector3i(9, 7, 1))
	integers.format = RenderingDevice.DATA_FORMAT_R32_UINT
	for mistake in [
		["grid_size", Vector2i.ZERO, "grid_size", "not set"],
		["grid_size", Vector2i(9, 8), "72 samples", "has 63 elements"],
		["margin", 3, "2 samples on each axis", "margin of 3"],
		["uvs", mesh.heights, "heights and uvs", "both set"],
		["colors", make_buffer([Color.RED]), "colors", "has 1 elements"],
		["heights", make_buffer(PackedInt32Array(range(63))), "heights", "must hold floats"],
		["heights", make_texture(), "63 samples", "texture of [4, 4, 1]"],
		["heights", make_texture(Vector3i(9, 7, 2), 2), "heights", "must be a 2D texture"],
		["heights", integers, "heights", "no integer one"],
	]:
		var right = mesh.get(mistake[0])
		mesh.set(mistake[0], mistake[1])
		expect_error(mistake[2], mistake[3])
		refused(mesh.run())
		mesh.set(mistake[0], right)
	for mistake in [
		["step", 0.0],
		["step", NAN],
		["skirt", -1.0],
		["margin", -1],
		["grid_size", Vector2i(-1, 4)],
		["heights", self]
	]:
		var right = mesh.get(mistake[0])
		expect_error(mistake[0])
		mesh.set(mistake[0], mistake[1])
		equal(mesh.get(mistake[0]), right)
	expect_error("past the limit")
	mesh.grid_size = Vector2i(100000, 100000)
	mesh.heights.write([NAN], 20)
	expect_error("the height at [2, 2]", "not finite")
	await mesh.run().wait_async()
	equal([mesh.target.mesh, mesh.collision.shape], old)
