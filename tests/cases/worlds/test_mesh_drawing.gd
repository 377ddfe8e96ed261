extends WorldCase

const SIZE := Vector3i(17, 17, 17)
const TINTED := """shader_type spatial;
render_mode unshaded;
#include "res://addons/compute_nodes/include/mesh.gdshaderinc"
uniform vec3 tint;
void vertex() { COMPUTE_MESH_VERTEX; }
void fragment() { ALBEDO = tint * COLOR.rgb * step(0.5, UV.x); }
"""


func configurations() -> Array:
	return ["forward", "threaded", "compatibility"]


func unlit(color):
	var material := StandardMaterial3D.new()
	material.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	material.albedo_color = color
	return material


func square_in(viewport, backend, material):
	var mesh = make_square(backend, child(viewport, MeshInstance3D.new(), "Target"))
	mesh.mode = ComputeMesh.MODE_ON_DEVICE
	mesh.target.material_override = material
	return mesh


func test_both_modes_draw_the_same_ball_and_shadow(backend):
	var viewport = make_viewport(true)
	viewport.get_child(0).position.z = 40
	child(
		viewport,
		DirectionalLight3D.new(),
		"Sun",
		{shadow_enabled = true, rotation = Vector3(0, -0.7, 0)}
	)
	child(
		viewport,
		MeshInstance3D.new(),
		"Wall",
		{mesh = QuadMesh.new(), scale = Vector3.ONE * 200, position = Vector3(0, 0, -12)}
	)
	var chunk = make_chunk(backend, ball(SIZE, 6.0), SIZE, {step = 2.0})
	var mesh = chunk.get_node("Mesh")
	mesh.target = child(viewport, MeshInstance3D.new(), "Target", {position = Vector3(2, 16, -4)})
	var shadow := Vector2i(42, 32)
	var empty := {}
	var expected := {}
	for picture in [empty, expected]:
		await frames(4)
		for at in [Vector2i(18, 32), Vector2i(11, 30), Vector2i(22, 38), shadow]:
			picture[at] = pixel(viewport, at)
		await chunk.run().wait_async()
	check(expected[shadow].r < empty[shadow].r - 0.3, "there is no shadow")
	for mode in [
		ComputeMesh.MODE_ON_DEVICE, ComputeMesh.MODE_READ_BACK, ComputeMesh.MODE_ON_DEVICE
	]:
		mesh.mode = mode
		chunk.get_node("Density").set_data(ball(SIZE, -1.0))
		await chunk.run().wait_async()
		await shows(viewport, empty)
		chunk.get_node("Density").set_data(ball(SIZE, 6.0))
		await chunk.run().wait_async()
		await shows(viewport, expected)


func test_meshes_share_a_shader_material_and_follow_its_parameters(backend):
	var material := ShaderMaterial.new()
	material.shader = Shader.new()
	material.shader.code = TINTED
	var viewports = [make_viewport(true), make_viewport(true)]
	var colors = [Color.YELLOW, Color.MAGENTA]
	for index in 2:
		var mesh = square_in(viewports[index], backend, material)
		mesh.colors = make_buffer([colors[index], colors[index], colors[index], colors[index]])
		mesh.uvs = make_buffer([Vector2(0, 0), Vector2(0, 1), Vector2(1, 1), Vector2(1, 0)])
		mesh.run()
	for tint in [Color.WHITE, Color.CYAN]:
		material.set_shader_parameter("tint", Vector3(tint.r, tint.g, tint.b))
		for index in 2:
			await shows(
				viewports[index],
				{
					Vector2i(45, 32): colors[index] * tint,
					Vector2i(20, 32): Color.BLACK,
					Vector2i(60, 32): Color.BLACK
				}
			)


func test_it_follows_a_count_a_material_and_its_target(backend):
	var viewport = make_viewport(true)
	var mesh = square_in(viewport, backend, unlit(Color.RED))
	mesh.indices.counter = make_buffer(PackedInt32Array([3]))
	mesh.run()
	await shows(viewport, {Vector2i(16, 16): Color.RED, Vector2i(48, 48): Color.BLACK})
	mesh.indices.counter.set_data(PackedInt32Array([6]))
	mesh.target.material_override = unlit(Color.GREEN)
	mesh.run()
	await shows(viewport, {Vector2i(16, 16): Color.GREEN, Vector2i(48, 48): Color.GREEN})
	mesh.target.material_override.albedo_color = Color.BLUE
	mesh.target.position.x = 20
	await shows(viewport, {Vector2i(16, 16): Color.BLACK, Vector2i(48, 48): Color.BLUE})
	mesh.target.free()
	await shows(viewport, {Vector2i(48, 48): Color.BLACK})


func test_it_outlasts_the_same_material_and_lets_go_of_a_former_target():
	var viewport = make_viewport(true)
	var mesh = square_in(viewport, 0, unlit(Color.RED))
	var target = mesh.target
	mesh.run()
	await shows(viewport, {Vector2i(16, 16): Color.RED})
	target.set_material_override(target.material_override)
	await frames(3)
	await shows(viewport, {Vector2i(16, 16): Color.RED})
	mesh.target = null
	await mesh.run().wait_async()
	await frames(2)
	target.mesh = BoxMesh.new()
	target.mesh.size = Vector3(16, 16, 0.1)
	await shows(viewport, {Vector2i(4, 60): Color.RED, Vector2i(16, 16): Color.BLACK})


func test_a_next_pass_and_an_overlay_are_drawn():
	var viewport = make_viewport(true)
	var mesh = square_in(viewport, 0, unlit(Color.RED))
	var added := {}
	for tint in ["0.0, 1.0, 0.0", "0.0, 0.0, 1.0"]:
		var code = TINTED.replace("unshaded", "unshaded, blend_add")
		added[tint] = ShaderMaterial.new()
		added[tint].shader = Shader.new()
		added[tint].shader.code = code.replace(
			"tint * COLOR.rgb * step(0.5, UV.x)", "vec3(%s)" % tint
		)
	mesh.run()
	mesh.target.material_override.next_pass = added.values()[0]
	await shows(viewport, {Vector2i(16, 16): Color.YELLOW})
	mesh.target.material_overlay = added.values()[1]
	await shows(viewport, {Vector2i(16, 16): Color.WHITE})
	mesh.target.material_override.next_pass = null
	await shows(viewport, {Vector2i(16, 16): Color.MAGENTA})


func test_it_says_what_it_leaves_out_of_a_material():
	if not ComputeServer.has_device():
		skip("it is read back, and takes any material")
		return
	var viewport = make_viewport(true)
	var mesh = square_in(viewport, 0, unlit(Color.RED))
	mesh.target.material_override.uv1_scale = Vector3(2, 2, 2)
	expect_warning("Square", "uv1_scale")
	mesh.run()
	await shows(viewport, {Vector2i(16, 16): Color.RED})
	expect_warning("Square", "detail_enabled")
	mesh.target.material_override.detail_enabled = true
	await frames(3)
	expect_warning("Square", "does not include mesh.gdshaderinc")
	mesh.target.material_override = ShaderMaterial.new()
	await frames(3)


func test_remeshing_on_the_device_moves_no_bytes():
	if not ComputeServer.has_device():
		skip("there is no main device")
		return
	var viewport = make_viewport(true)
	var chunk = make_chunk(0, ball(SIZE, 6.0), SIZE)
	chunk.get_node("Mesh").mode = ComputeMesh.MODE_ON_DEVICE
	chunk.get_node("Mesh").target = child(viewport, MeshInstance3D.new(), "Target")
	var cloth = square_in(viewport, 0, null)
	await chunk.run().wait_async()
	await cloth.run().wait_async()
	var before = [stat("bytes_uploaded"), stat("bytes_downloaded")]
	for level in 5:
		chunk.get_node("Surface").level = level * 0.1
		cloth.run()
		await chunk.run().wait_async()
	equal([stat("bytes_uploaded"), stat("bytes_downloaded")], before)
