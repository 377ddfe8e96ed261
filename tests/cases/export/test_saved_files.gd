extends CoreCase
## An export converts every file, and a dedicated server's replaces the visuals with placeholders.

const VISUALS := "res://shaders/export/visuals.tscn"


func test_imported_sources_run(backend):
	for case in [["triple.comp", [3, 6]], ["increment.wgsl", [2, 3]]]:
		var file = load("res://shaders/export/" + case[0])
		var job := ComputeServer.run(file, {data = floats([1, 2])}, null, backend)
		near((await job.wait_async()).data, case[1])


func test_the_addons_includes_can_be_compiled():
	for file in ["grid", "multimesh", "noise", "random"]:
		var include := '#include "res://addons/compute_nodes/include/%s.glslinc"' % file
		equal(ComputeServer.compile("#version 450\n%s\nvoid main() {}" % include).base_error, "")


func test_a_scene_that_draws_computes_all_the_same(backend):
	var scene = add(load(VISUALS).instantiate())
	var pipeline = scene.get_node("Pipeline")
	pipeline.backend = backend
	equal(pipeline.get_node("Canvas").view, scene.get_node("Sprite").texture)
	check(pipeline.get_node("Layers").view is ComputeView2DArray)
	check(pipeline.get_node("Volume").view is ComputeView3D)
	var job = pipeline.run()
	near(await contents(pipeline.get_node("Points")), [Vector4(1, 0, 1, 1)])
	await job.wait_async()
	equal(job.error, OK)


func test_a_shader_texture_is_not_stripped():
	var sky = own(load(VISUALS).instantiate()).get_node("Sky").texture
	await until(sky.is_ready)
	var expected = sky.get_shader_parameter("clouds").get_noise_2d(9, 7) * 0.5 + 0.5
	near(sky.get_image().get_pixel(9, 7).r, expected, 0.005)


func test_a_stripped_texture_is_refused(backend):
	var texture := PlaceholderTexture2D.new()
	texture.size = Vector2(4, 4)
	var kernel := ComputeKernel.new()
	kernel.shader_version = "flat"
	kernel.shader = shader("drawing/sample")
	kernel.backend = backend
	add(kernel)
	kernel.bind("source", texture)
	kernel.bind("points", make_buffer(1))
	expect_error("source", "PlaceholderTexture2D", "dedicated server", "Keep")
	refused(kernel.dispatch(1))
