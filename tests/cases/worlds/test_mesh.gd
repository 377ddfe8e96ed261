extends WorldCase

const SIZE := Vector3i(9, 9, 9)


func make_target():
	return child(self, MeshInstance3D.new(), "Target")


func test_the_mesh_is_what_the_engine_makes_of_the_same_arrays(backend):
	if not draws():
		return
	var expected = ArrayMesh.new()
	var arrays = SphereMesh.new().get_mesh_arrays()
	arrays[Mesh.ARRAY_COLOR] = PackedColorArray(
		Array(arrays[Mesh.ARRAY_TEX_UV]).map(func(uv): return Color(uv.x, uv.y, 1, 0.2))
	)
	expected.add_surface_from_arrays(Mesh.PRIMITIVE_TRIANGLES, arrays)
	var mesh = make_square(backend, make_target())
	var inputs := {
		vertices = Mesh.ARRAY_VERTEX,
		normals = Mesh.ARRAY_NORMAL,
		colors = Mesh.ARRAY_COLOR,
		uvs = Mesh.ARRAY_TEX_UV,
		indices = Mesh.ARRAY_INDEX
	}
	for input in inputs:
		mesh.set(input, make_buffer(arrays[inputs[input]]))
	await mesh.run().wait_async()
	for made in [mesh.target.mesh, await mesh.read().wait_async()]:
		var own = made.surface_get_arrays(0)
		for slot in inputs.values():
			near(own[slot], expected.surface_get_arrays(0)[slot], 0.005)
		# Away from the poles.
		near(
			own[Mesh.ARRAY_TANGENT].slice(2000, -2000),
			arrays[Mesh.ARRAY_TANGENT].slice(2000, -2000),
			0.06
		)
		check(made.get_aabb().is_equal_approx(expected.get_aabb()))


func test_it_is_in_place_when_the_job_ends_however_that_is_awaited(backend):
	var mesh = make_square(backend, make_target())
	var ways := [
		func(job): job.wait(), func(job): await job.completed, func(job): await until(job.is_done)
	]
	for way in ways:
		mesh.target.mesh = null
		await way.call(mesh.run())
		equal(mesh.target.mesh.surface_get_array_index_len(0), 6)


func test_normals_come_from_the_triangles_and_vertices_need_no_indices(backend):
	var mesh = make_square(backend)
	mesh.indices = null
	mesh.vertices.counter = make_buffer(PackedInt32Array([3]))
	var arrays = (await mesh.read().wait_async()).surface_get_arrays(0)
	near(arrays[Mesh.ARRAY_NORMAL], [Vector3.BACK, Vector3.BACK, Vector3.BACK], 1e-3)
	equal(arrays[Mesh.ARRAY_INDEX], PackedInt32Array([0, 1, 2]))


func test_a_large_mesh_has_long_indices():
	var mesh = make_square(ComputeServer.BACKEND_CPU)
	for count in [65536, 65537]:
		mesh.vertices.count = count
		mesh.indices.set_data(PackedInt32Array([0, 1, count - 1]))
		equal(
			(await mesh.read().wait_async()).surface_get_arrays(0)[Mesh.ARRAY_INDEX],
			PackedInt32Array([0, 1, count - 1])
		)


func test_a_kernels_structs_are_vertices(backend):
	var kernel = child(self, ComputeKernel.new(), "Ribbon", {backend = backend})
	kernel.shader = (
		ComputeServer
		. compile(
			"""#version 450
		layout(local_size_x = 1) in;
		struct Point { float age; vec2 uv; vec3 position; };
		layout(binding = 0) buffer Points { vec4 header; Point points[]; };
		void main() {
			uint i = gl_GlobalInvocationID.x;
			points[i] = Point(9.0, vec2(i, 7), vec3(i, i * i, 5));
		}"""
		)
	)
	var points = make_buffer(3)
	kernel.bind("points", points)
	kernel.dispatch()
	var mesh = child(self, ComputeMesh.new(), "Mesh", {vertices = points, uvs = points})
	var arrays = (await mesh.read().wait_async()).surface_get_arrays(0)
	near(arrays[Mesh.ARRAY_VERTEX], [Vector3(0, 0, 5), Vector3(1, 1, 5), Vector3(2, 4, 5)])
	near(arrays[Mesh.ARRAY_TEX_UV], [Vector2(0, 7), Vector2(1, 7), Vector2(2, 7)])


func test_bad_triangles_are_named_and_leave_the_old_mesh(backend):
	var cases := [
		[[0, 1, 4], "index 4 is out of range", "4 vertices"],
		[[0, -1, 2], "index -1 is out of range", "4 vertices"],
		[[0, 1, 2, 3], "4 indices", "no whole number of triangles"],
		[null, "4 vertices and no indices", "no whole number of triangles"],
	]
	for mode in [ComputeMesh.MODE_READ_BACK, ComputeMesh.MODE_ON_DEVICE]:
		var mesh = make_square(backend, make_target())
		mesh.mode = mode
		await mesh.run().wait_async()
		await frames(2)
		var old = mesh.target.mesh
		for case in cases:
			mesh.indices = make_buffer(PackedInt32Array(case[0])) if case[0] else null
			for turn in 2:
				expect_error("Square", case[1], case[2])
				var job = mesh.run()
				await job.wait_async()
				equal([job.error, mesh.target.mesh], [ERR_INVALID_DATA, old])


func test_other_mistakes_are_named():
	var mesh = make_square(0)
	mesh.vertices.write([Vector3(NAN, 0, 0)], 2)
	expect_error("vertex 2", "not finite")
	equal(await mesh.read().wait_async(), null)
	for mistake in [
		["colors", [Color.RED], "an element for each of the 4"],
		["uvs", [1.0, 2.0, 3.0, 4.0], "must hold vec2"]
	]:
		mesh.set(mistake[0], make_buffer(mistake[1]))
		expect_error(mistake[0], mistake[2])
		refused(mesh.run())
		mesh.set(mistake[0], null)
	mesh.vertices = null
	expect_error("no ComputeIsosurface comes before it")
	refused(mesh.run())
	expect_error("mode")
	mesh.mode = 2


func test_collision_alone_follows_the_field(backend):
	var chunk = make_chunk(backend, null, SIZE, {origin = Vector3.ONE * -4})
	var body = add(StaticBody3D.new())
	chunk.get_node("Mesh").collision = child(body, CollisionShape3D.new(), "Shape")
	for radius in [3.0, -1.0, 2.0]:
		chunk.get_node("Density").set_data(ball(SIZE, radius))
		await chunk.run().wait_async()
		for tick in 2:
			await get_tree().physics_frame
		var ray = PhysicsRayQueryParameters3D.create(Vector3(0.1, 9, 0.1), Vector3(0.1, 0, 0.1))
		near(
			(
				body
				. get_world_3d()
				. direct_space_state
				. intersect_ray(ray)
				. get("position", Vector3.DOWN)
				. y
			),
			radius,
			0.1
		)


func test_the_surfaces_material_outlasts_an_empty_mesh():
	var chunk = make_chunk(0, ball(SIZE, 3.0), SIZE)
	var target = make_target()
	var material := StandardMaterial3D.new()
	target.mesh = BoxMesh.new()
	target.set_surface_override_material(0, material)
	chunk.get_node("Mesh").target = target
	for radius in [3.0, -1.0, 2.0]:
		chunk.get_node("Density").set_data(ball(SIZE, radius))
		await chunk.run().wait_async()
		equal(target.mesh.get_surface_count(), int(radius > 0))
	equal(target.get_active_material(0), material)


func test_a_surfaces_material_can_be_removed_and_stays_with_its_target():
	var targets = [make_target(), make_target()]
	var mesh = make_square(0, targets[0])
	await mesh.run().wait_async()
	for material in [StandardMaterial3D.new(), null, StandardMaterial3D.new()]:
		targets[0].set_surface_override_material(0, material)
		await mesh.run().wait_async()
		check(targets[0].get_active_material(0) == material)
	mesh.target = targets[1]
	await mesh.run().wait_async()
	check(targets[1].get_active_material(0) == null)


func test_a_shape_keeps_its_settings():
	var mesh = make_square(0)
	var settings := {margin = 0.5, backface_collision = true}
	if not uses_jolt():
		settings.custom_solver_bias = 0.25
	mesh.collision = child(add(StaticBody3D.new()), CollisionShape3D.new(), "Shape")
	await mesh.run().wait_async()
	for key in settings:
		mesh.collision.shape.set(key, settings[key])
	await mesh.run().wait_async()
	for key in settings:
		equal(mesh.collision.shape.get(key), settings[key], key)


func test_the_newest_run_stays_and_a_cancelled_one_changes_nothing(backend):
	var mesh = make_square(backend, make_target())
	var jobs := []
	for triangles in range(1, 30):
		mesh.indices.count = triangles * 3
		jobs.append(mesh.run())
	mesh.indices.count = 3
	mesh.run().cancel()
	await until(func(): return jobs.all(func(job): return job.is_done()))
	await frames(3)
	equal(mesh.target.mesh.surface_get_array_index_len(0), 29 * 3)


func test_nodes_may_be_freed_while_it_runs(backend):
	for victim in ["target", "vertices", "self"]:
		var mesh = make_square(backend, make_target())
		var job = mesh.run()
		var target = mesh.target
		(mesh if victim == "self" else mesh.get(victim)).free()
		await job.wait_async()
		equal(job.error, ERR_SKIP if victim == "target" else OK)
		check(victim == "target" or target.mesh.get_faces().size() == 6)


func test_one_stage_serves_many_targets_in_any_order(backend):
	var mesh = make_square(backend)
	var runs = []
	for index in 20:
		mesh.target = make_target()
		mesh.collision = add(CollisionShape3D.new())
		runs.append([mesh.run(), mesh.target, mesh.collision])
		runs[-1][0].priority = index
	runs.reverse()
	for run in runs:
		check(run[0].wait() and run[1].mesh and run[2].shape.get_faces().size() == 6)


func test_a_sliver_gives_a_shape_that_jolt_takes():
	var mesh = make_square(0)
	mesh.vertices.set_data([Vector3.ZERO, Vector3.UP * 1e-4, Vector3.ONE * 1e-4, Vector3.ZERO])
	mesh.collision = child(add(StaticBody3D.new()), CollisionShape3D.new(), "Shape")
	await mesh.run().wait_async()
	await get_tree().physics_frame
	await get_tree().physics_frame
	equal(mesh.collision.shape.get_faces().size(), 0)


func test_a_thread_can_wait_for_a_chunk_outside_the_tree():
	var chunk = make_chunk(ComputeServer.BACKEND_CPU, ball(SIZE, 3.0), SIZE)
	var collision = child(chunk, CollisionShape3D.new(), "Shape")
	chunk.get_node("Mesh").collision = collision
	remove_child(own(chunk))
	var thread := Thread.new()
	thread.start(func(): return chunk.run().wait())
	equal(thread.wait_to_finish(), true)
	check(collision.shape.get_faces().size() > 100)


func test_what_it_makes_is_not_saved_with_the_scene_but_a_read_mesh_is():
	var chunk = make_chunk(0, ball(SIZE, 3.0), SIZE)
	var mesh = chunk.get_node("Mesh")
	mesh.target = child(chunk, MeshInstance3D.new(), "Target")
	mesh.collision = child(chunk, CollisionShape3D.new(), "Shape")
	await chunk.run().wait_async()
	child(chunk, MeshInstance3D.new(), "Baked").mesh = await mesh.read().wait_async()
	for node in chunk.get_children():
		node.owner = chunk
	var scene := PackedScene.new()
	scene.pack(chunk)
	for path in ["user://chunk.tscn", "user://chunk.scn"]:
		ResourceSaver.save(scene, path)
		var loaded = own(ResourceLoader.load(path, "", 0).instantiate())
		check(loaded.get_node("Target").mesh == null and loaded.get_node("Shape").shape == null)
		equal(loaded.get_node("Mesh").target, loaded.get_node("Target"))
		equal(
			loaded.get_node("Baked").mesh.surface_get_array_len(0),
			mesh.target.mesh.surface_get_array_len(0)
		)
		DirAccess.remove_absolute(path)
