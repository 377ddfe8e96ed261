extends DrawingCase

# All on the middle row, which is the same in 2D and 3D.
const PLACES = [Vector2(8, 32), Vector2(32, 32), Vector2(56, 32)]


func make_multimesh(is_3d, count = 3, colors = true, custom = false):
	var multimesh := MultiMesh.new()
	multimesh.transform_format = int(is_3d) as MultiMesh.TransformFormat
	multimesh.use_colors = colors
	multimesh.use_custom_data = custom
	multimesh.instance_count = count
	multimesh.mesh = QuadMesh.new()
	multimesh.mesh.size = Vector2(8, 8)
	return multimesh


## The node's own origin is far off screen, where the engine would cull it.
func show_multimesh(multimesh, viewport, value = "COLOR"):
	var is_3d = multimesh.transform_format == MultiMesh.TRANSFORM_3D
	var code := "shader_type canvas_item;"
	if is_3d:
		code = "shader_type spatial; render_mode unshaded; void fragment() { ALBEDO = COLOR.rgb; }"
	var program := Shader.new()
	program.code = code + "void vertex() { COLOR = %s; }" % value
	var material := ShaderMaterial.new()
	material.shader = program
	var node = MultiMeshInstance3D.new() if is_3d else MultiMeshInstance2D.new()
	node.position.x = -1000
	node.set("material_override" if is_3d else "material", material)
	node.multimesh = multimesh
	viewport.add_child(node)
	return node


func make_places():
	return make_buffer(PLACES.map(func(place): return place + Vector2(1000, 0)))


func first(count, color = Color.RED):
	var expected = {Vector2i(20, 32): Color.BLACK}
	for i in PLACES.size():
		expected[Vector2i(PLACES[i])] = color if i < count else Color.BLACK
	return expected


func test_every_layout_is_drawn(backend):
	if not draws():
		return
	for is_3d in [false, true]:
		for layout in [[false, false], [true, false], [false, true], [true, true]]:
			var viewport = make_viewport(is_3d)
			var multimesh = make_multimesh(is_3d, 3, layout[0], layout[1])
			var value = "vec4(%s, 1, %s, 1)"
			value %= ["COLOR.r" if layout[0] else "0", "INSTANCE_CUSTOM.b" if layout[1] else "0"]
			var ports = {
				places = make_places(), instances = show_multimesh(multimesh, viewport, value)
			}
			make_kernel("drawing/place", backend, ports).dispatch()
			await shows(viewport, first(3, Color(layout[0], 1, layout[1])))
			viewport.free()


func test_it_follows_the_instance_count_and_the_live_count(backend):
	if not draws():
		return
	for is_3d in [false, true]:
		var viewport = make_viewport(is_3d)
		var multimesh = make_multimesh(is_3d, 1)
		show_multimesh(multimesh, viewport)
		var places = make_places()
		var kernel = make_kernel("drawing/place", backend, {places = places, instances = multimesh})
		kernel.dispatch(1)
		await shows(viewport, first(1))
		multimesh.instance_count = 3
		kernel.dispatch()
		await shows(viewport, first(3))
		places.counter = make_buffer([0])
		for alive in [2, 0, 3]:
			places.counter.write([alive])
			kernel.dispatch()
			await shows(viewport, first(alive))


func test_it_is_drawn_with_taa_and_after_a_write_from_the_cpu(backend):
	if RenderingServer.get_current_rendering_method() != "forward_plus" or not draws():
		skip("TAA needs Forward+")
		return
	var viewport = make_viewport(true)
	viewport.use_taa = true
	var multimesh = make_multimesh(true)
	show_multimesh(multimesh, viewport)
	var kernel = make_kernel("drawing/place", backend, {places = make_places()})
	kernel.bind("instances", multimesh)
	for round in 2:
		await frames(2)
		var zeros = PackedFloat32Array()
		zeros.resize(3 * 16)
		multimesh.buffer = zeros
		await shows(viewport, first(0))
		kernel.dispatch()
		await shows(viewport, first(3))


func test_a_struct_of_the_right_stride_needs_no_include(backend):
	if not draws():
		return
	var viewport = make_viewport()
	var node = show_multimesh(make_multimesh(false, 1, false), viewport, "vec4(1)")
	node.position.x = 0
	var inputs = {instances = node.multimesh}
	ComputeServer.run(shader("drawing/place_by_hand"), inputs, null, backend)
	await shows(viewport, {Vector2i(32, 32): Color.WHITE, Vector2i(8, 8): Color.BLACK})


func test_another_stride_is_refused():
	expect_error("instances", "32-byte Instance", "64 bytes")
	check(make_kernel("drawing/place_by_hand").bind("instances", make_multimesh(true)) != OK)


func test_it_grows_to_the_kernels_size_and_hides_what_is_left_over(backend):
	for is_counted in [false, true]:
		var viewport = make_viewport()
		var multimesh = make_multimesh(false, int(is_counted))
		var places = make_places()
		places.counted = is_counted
		var ports = {places = places, instances = show_multimesh(multimesh, viewport)}
		var kernel = make_kernel("drawing/place", backend, ports)
		kernel.dispatch().wait()
		equal(multimesh.instance_count, 3)
		if DisplayServer.get_name() != "headless":
			await shows(viewport, first(3))
			places.set_data(places.get_data().slice(0, 2))
			kernel.dispatch()
			await shows(viewport, first(2))


func test_each_instance_and_duplicate_of_a_scene_draws_into_its_own():
	for is_bound_to_node in [true, false]:
		var top = own(Node.new())
		var look = show_multimesh(make_multimesh(false), top)
		look.name = "Look"
		make_kernel(
			"drawing/place", 0, {instances = look if is_bound_to_node else look.multimesh}, top
		)
		top.get_children().map(func(node): node.owner = top)
		var scene := PackedScene.new()
		scene.pack(top)
		var copies = [add(scene.instantiate()), add(scene.instantiate())]
		copies.append(add(copies[0].duplicate()))
		var own_ones = {}
		for copy in copies:
			var bound = copy.get_node("Place").get("binding/instances")
			check(copy.get_node("Look") == bound or copy.get_node("Look").multimesh == bound)
			own_ones[copy.get_node("Look").multimesh] = copy.get_node("Look").multimesh.use_colors
		equal(own_ones.values(), [true, true, true])
		if is_bound_to_node:
			var sharing = scene.instantiate()
			sharing.get_node("Look").multimesh = own_ones.keys()[1]
			equal(add(sharing).get_node("Look").multimesh, own_ones.keys()[1], "shared on purpose")


func test_a_scene_file_gives_a_new_multimesh_to_a_script_that_binds_and_to_a_restart():
	var top = own(Node.new())
	show_multimesh(make_multimesh(false), top).name = "Look"
	top.get_child(0).owner = top
	var scene := PackedScene.new()
	var path = "user://look_%d.tscn" % OS.get_process_id()
	scene.pack(top)
	ResourceSaver.save(scene, path)
	scene = load(path)
	DirAccess.remove_absolute(path)
	var own_ones = {}
	for life in 3:
		var copy = add(scene.instantiate())
		make_kernel("drawing/place", 0, {instances = copy.get_node("Look")}, copy)
		own_ones[copy.get_node("Look").multimesh] = true
		if life == 0:
			copy.free()
	equal(own_ones.size(), 3)


func test_instances_near_the_camera_show_under_a_visibility_range():
	if not draws():
		return
	for is_bound_to_node in [true, false]:
		var viewport = make_viewport(true)
		var node = show_multimesh(make_multimesh(true), viewport)
		node.visibility_range_end = 100.0
		var ports = {
			places = make_places(), instances = node if is_bound_to_node else node.multimesh
		}
		make_kernel("drawing/place", 0, ports).dispatch()
		await shows(viewport, first(3))


func test_an_indirect_multimesh_keeps_its_command_buffer():
	if not ComputeServer.has_device() or not RenderingServer.is_on_render_thread():
		skip("it needs the main device on this thread")
		return
	var multimesh = MultiMesh.new()
	multimesh.transform_format = MultiMesh.TRANSFORM_3D
	multimesh.instance_count = 8
	var rid = multimesh.get_rid()
	for count in [0, 8]:
		RenderingServer.multimesh_allocate_data(
			rid, count, RenderingServer.MULTIMESH_TRANSFORM_3D, false, false, count > 0
		)
	multimesh.mesh = BoxMesh.new()
	var commands = RenderingServer.multimesh_get_command_buffer_rd_rid(rid)
	var kernel = add(ComputeKernel.new())
	kernel.shader = (
		ComputeServer
		. compile(
			"""#version 450
#include "res://addons/compute_nodes/include/multimesh.glslinc"
layout(local_size_x = 8) in;
void main() { set_instance_3d(gl_GlobalInvocationID.x, vec3(7)); }"""
		)
	)
	kernel.bind("instances", multimesh)
	await kernel.dispatch().wait_async()
	await frames(2)
	equal(RenderingServer.multimesh_get_command_buffer_rd_rid(rid), commands)
	var device = RenderingServer.get_rendering_device()
	var rows = device.buffer_get_data(RenderingServer.multimesh_get_buffer_rd_rid(rid))
	equal(rows.decode_float(12), 7.0)
	# The engine never frees it.
	device.free_rid(commands)
