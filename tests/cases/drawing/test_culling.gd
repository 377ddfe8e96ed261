extends DrawingCase
## APPEND_INSTANCE and camera.glslinc.

const HEAD := """#include "res://addons/compute_nodes/include/camera.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"
"""
const CULL := """vec3 at = places[i];
	mat4 transform = mat4(1.0); transform[3].xyz = at;
	if (!camera_sees(at, 1.0)) { return; }
	if (at.x < camera_position().x) { APPEND_INSTANCE(near, transform, tints[0], vec4(0)); }
	else { APPEND_INSTANCE(far, transform, tints[1], vec4(0)); }"""
const LOOK := """vec3 at = places[i];
	seen[i] = vec4(camera_to_screen(at%s), camera_sees(at%s, 0.0), camera_sees(at%s, 5.0));
	if (i == 0u) { seen[0].xyz = camera_position(); }"""


func crowd(viewport, has_custom_data, is_3d = true):
	var multimesh := MultiMesh.new()
	multimesh.transform_format = int(is_3d) as MultiMesh.TransformFormat
	multimesh.use_colors = true
	multimesh.use_custom_data = has_custom_data
	multimesh.mesh = QuadMesh.new()
	multimesh.mesh.size = Vector2(6, 6)
	multimesh.mesh.material = StandardMaterial3D.new()
	multimesh.mesh.material.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	multimesh.mesh.material.vertex_color_use_as_albedo = true
	var node = MultiMeshInstance3D.new() if is_3d else MultiMeshInstance2D.new()
	return child(viewport, node, "Crowd", {multimesh = multimesh})


func prepare(backend, viewport):
	var pipeline = make_pipeline(backend, viewport)
	var places = [Vector3(8, 32, 0), Vector3(24, 32, 0), Vector3(40, 32, 0), Vector3(90, 32, 0)]
	make_buffer(places, pipeline, "Places")
	make_buffer([Color.RED, Color.BLUE], pipeline, "Tints")
	return pipeline


func test_each_multimesh_shows_what_the_last_dispatch_appended(backend):
	var viewport = make_viewport(true)
	var pipeline = prepare(backend, viewport)
	var head = HEAD + "MULTIMESH(2, near); MULTIMESH(4, far);"
	var kernel = make_inline(pipeline, ["vec3 places", "vec4 tints"], CULL, {}, head)
	var near_crowd = crowd(viewport, true)
	kernel.bind("near", near_crowd)
	kernel.bind("far", crowd(viewport, false))
	await pipeline.run().wait_async()
	equal([near_crowd.multimesh.instance_count, kernel.get_warnings()], [4, PackedStringArray()])
	if not draws():
		return
	var row = func(colors):
		var pixels = {}
		for index in 4:
			pixels[Vector2i(8 + 16 * index, 32)] = colors[index]
		return pixels
	await shows(viewport, row.call([Color.RED, Color.RED, Color.BLUE, Color.BLACK]))
	viewport.get_camera_3d().position.x += 16
	pipeline.run()
	await shows(viewport, row.call([Color.RED, Color.RED, Color.BLACK, Color.BLACK]))
	pipeline.get_node("Places").set_data([])
	pipeline.run()
	await shows(viewport, row.call([Color.BLACK, Color.BLACK, Color.BLACK, Color.BLACK]))


func test_a_2d_multimesh_grows_for_more_instances_than_invocations(backend):
	var viewport = make_viewport()
	var pipeline = prepare(backend, viewport)
	var body = """for (int row = 0; row < 2; row++) {
		mat4 transform = mat4(1.0); transform[3].xy = places[i].xy + vec2(0, 16 * row);
		APPEND_INSTANCE(dots, transform, vec4(0, 1, 0, 1), vec4(0)); }"""
	var dots = crowd(viewport, false, false)
	make_inline(pipeline, ["vec3 places"], body, {}, HEAD + "MULTIMESH(2, dots);").bind(
		"dots", dots
	)
	expect_warning("MultiMesh", "appended instances did not fit")
	pipeline.run_mode = ComputePipeline.RUN_PROCESS
	await until(func(): return dots.multimesh.instance_count >= 8)
	if DisplayServer.get_name() != "headless":
		var green = Color.GREEN
		await shows(
			viewport, {Vector2i(8, 32): green, Vector2i(40, 48): green, Vector2i(8, 48): green}
		)
	pipeline.run_mode = ComputePipeline.RUN_MANUAL


func look(backend, viewport, places, components = ""):
	var pipeline = make_pipeline(backend, viewport)
	make_buffer([Vector3.ZERO] + places, pipeline, "Places")
	var seen = make_buffer(places.size() + 1, pipeline, "Seen")
	var body = LOOK % [components, components, components]
	make_inline(pipeline, ["vec3 places", "vec4 seen"], body, {only_when_changed = true}, HEAD)
	return func():
		pipeline.run()
		return seen.get_data()


func test_another_thread_is_refused_the_camera():
	var code = "#version 450\n%s layout(binding = 0) buffer B { float seen[]; };" % HEAD
	var file = ComputeServer.compile(code + "void main() { seen[0] = camera_position().x; }")
	var thread := Thread.new()
	expect_error("uses the camera", "main thread")
	thread.start(ComputeServer.run.bind(file, {seen = 1}, 1))
	await until(func(): return not thread.is_alive())
	equal(thread.wait_to_finish().error, ERR_UNAVAILABLE)


func test_the_3d_camera_agrees_with_the_engine(backend):
	var viewport = make_viewport(true)
	viewport.size = Vector2i(96, 48)
	var camera = viewport.get_camera_3d()
	var places = range(200).map(
		func(i): return Vector3(i % 7, i % 11, i % 13) * 9.1 - Vector3.ONE * 40
	)
	var run = look(backend, viewport, places)
	for turn in 3:
		camera.projection = turn % 2
		camera.rotation = Vector3(turn * 0.3, 0.4 + turn, 0.1)
		camera.position = Vector3(turn, 2, 3)
		camera.h_offset = turn
		camera.near = 0.9
		var seen = run.call()
		var origin = camera.get_camera_transform().origin
		near(Vector3(seen[0].x, seen[0].y, seen[0].z), origin, 1e-4)
		for index in places.size():
			var at = places[index]
			var outside = camera.get_frustum().map(func(plane): return plane.distance_to(at)).max()
			var found = seen[index + 1]
			equal([found.z > 0, found.w > 0], [outside <= 0, outside <= 5])
			equal(found.x == -1.0, camera.is_position_behind(at))
			if outside <= 0:
				near(
					Vector2(found.x, found.y), camera.unproject_position(at) / Vector2(96, 48), 1e-3
				)


func test_the_2d_camera_agrees_with_the_engine_and_with_none_all_is_seen(backend):
	var viewport = make_viewport()
	var places = [Vector3(100, 50, 9), Vector3(100, 70, 0), Vector3(100, 72, 0)]
	var runs = [look(backend, viewport, places), look(backend, viewport, places, ".xy")]
	for run in runs:
		near(run.call().slice(1), places.map(func(_at): return Vector4(0.5, 0.5, 1, 1)))
	var camera = child(viewport, Camera2D.new(), "Camera", {zoom = Vector2(2, 2)})
	camera.position = Vector2(100, 50)
	var expected = [
		Vector4(100, 50, 0, 0),
		Vector4(0.5, 0.5, 1, 1),
		Vector4(0.5, 1.125, 0, 1),
		Vector4(0.5, 1.1875, 0, 0),
	]
	for run in runs:
		near(run.call(), expected, 1e-4)
