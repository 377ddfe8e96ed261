@tool
extends EditorCase
## Follows docs/walkthrough.md, and tries the other starters.

const STARTERS := ["flock", "noise_texture", "terrain", "effect"]


func _exit_tree():
	super()
	for starter in STARTERS:
		remove_folder("res://" + starter)


func new_simulation(starter):
	await close_shaders()
	panel("NewSimulation").index_pressed.emit(STARTERS.find(starter))
	await code_of(starter + ".comp")
	var root = editor.get_edited_scene_root()
	for stage in (
		root.find_children("*", "ComputePipeline") + root.find_children("*", "ComputeKernel")
	):
		equal(stage.get_warnings(), PackedStringArray())
	return root


func test_a_flock_is_made_tuned_changed_and_debugged():
	var root = await new_simulation("flock")
	var boids = root.get_node("Simulation/Boids")
	await moves(root.get_node("Darts").multimesh)
	await inspect(root.get_node("Simulation/Fly"))
	await until(
		func(): return "Pixels a second." in editor_of("shader_parameter/speed").tooltip_text
	)
	equal(editor_of("binding/grid_cells"), null, "an include's own port")
	editor_of("shader_parameter/speed").emit_changed("shader_parameter/speed", 50.0)
	await until(func(): return is_equal_approx(boids.get_data()[9].velocity.length(), 50))

	var page := ProjectSettings.globalize_path("res://").path_join("../docs/walkthrough.md")
	var rule := FileAccess.get_file_as_string(page).get_slice("```glsl\n", 1).get_slice("```", 0)
	var code: CodeEdit = await code_of("flock.comp")
	var lines := record_prints()
	code.text = code.text.replace("\treturn pull", rule + "\treturn pull").replace(
		"// if (i", "if (i"
	)
	await click(panel("ComputeShaders", "Save"))
	await until(func(): return lines.size() > 0)
	check(lines[0].begins_with("Simulation/Fly (flock.comp): invocation (0, 0, 0): at "), lines[0])

	editor.save_scene()
	check(
		FileAccess.get_file_as_bytes(root.scene_file_path).size() < 2000, "no instances are saved"
	)
	await moves(root.get_node("Darts").multimesh)
	root.get_node("Simulation").run_in_editor = false
	await until(func(): return stat("jobs_in_flight") == 0)
	await close_shaders()


func test_a_flock_from_single_nodes():
	await close_shaders()
	var root := ComputePipeline.new()
	root.name = "Simulation"
	root.add_child(ComputeKernel.new(), true)
	root = await open(root)
	var kernel = root.get_child(0)
	await inspect(kernel)
	await click(await control("NewShader"))
	var chooser = dialog("NewComputeShader")
	equal(chooser.get_option_values(0)[1], "Flock")
	var starters = find(chooser, "OptionButton").filter(func(each): return each.text == "Plain")[0]
	starters.select(1)
	starters.item_selected.emit(1)
	chooser.hide()
	chooser.file_selected.emit(SCRATCH + "/fly.comp")
	await code_of("fly.comp")
	await inspect(kernel)
	await click(await control("CreateMissingNodes"))
	var names := root.get_children().map(func(child): return child.name)
	equal(names, [&"Boids", &"Instances", &"Grid", &"ComputeKernel"])
	equal(kernel.get_warnings() + root.get_warnings(), PackedStringArray())
	var multimesh: MultiMesh = root.get_node("Instances").multimesh
	check(multimesh.use_colors)
	editor.save_scene()
	check("buffer = " not in FileAccess.get_file_as_string(root.scene_file_path))
	await inspect(root)
	await click(await control("Run"))
	await moves(multimesh)
	equal(multimesh.instance_count, 1024, "it grows to the flock")

	await inspect(root.get_node("Grid"))
	var list = editor_of("position_field").find_children("*", "OptionButton", true, false)[0]
	check("velocity" in range(list.item_count).map(list.get_item_text))
	await inspect(kernel)
	editor_of("binding/boids_previous").emit_changed(
		"binding/boids_previous", root.get_node("Boids")
	)
	equal(kernel.get("binding_age/boids_previous"), 1)
	history().undo()
	equal(kernel.get("binding_age/boids_previous"), 0)
	await close_shaders()


func test_instances_that_were_placed_by_hand_are_saved():
	var root := MultiMeshInstance2D.new()
	root.name = "Root"
	root.multimesh = MultiMesh.new()
	root.multimesh.instance_count = 2
	root.multimesh.mesh = QuadMesh.new()
	root.multimesh.set_instance_transform_2d(1, Transform2D(0, Vector2(123, 0)))
	var kernel := ComputeKernel.new()
	var text := "#version 450\nlayout(binding = 0) buffer R { vec4 rows[]; };\n"
	kernel.shader = await import("rows.comp", text + "void main() { rows[0].x = 1.0; }")
	root.add_child(kernel, true)
	kernel.set("binding/rows", root)
	root = await open(root)
	editor.save_scene()
	check("123" in FileAccess.get_file_as_string(root.scene_file_path).get_slice("buffer = ", 1))


func test_the_other_starters():
	var root = await new_simulation("noise_texture")
	var sprite: Sprite2D = root.get_node("Sprite")
	await until(sprite.texture.is_ready)
	var image := sprite.texture.get_image()
	var reds := range(512).map(func(x): return image.get_pixel(x, x).r)
	check(reds.max() - reds.min() > 0.3, str(reds))
	root = await new_simulation("terrain")
	var ground: MeshInstance3D = root.get_node("Ground")
	await until(func(): return ground.get_aabb().size.x > 6)
	editor.save_scene()
	check(FileAccess.get_file_as_bytes(root.scene_file_path).size() < 4000, "no mesh is saved")
	# These tests run the editor with the Mobile renderer.
	expect_error("effect.comp", "use Forward+")
	root = await new_simulation("effect")
	var effect = root.get_node("World").compositor.compositor_effects[0]
	equal(effect.get_shader_parameter("strength"), 2.0)
	await close_shaders()


func test_hints_in_a_glsl_file_reach_the_inspector():
	var kernel = add(ComputeKernel.new())
	var block := "layout(push_constant) uniform P {\n/// @range(0, 1)\nfloat x; };"
	kernel.shader = await import("a.glsl", "#[compute]\n#version 450\n%s void main() {}" % block)
	var is_x := func(property): return property.name == "shader_parameter/x"
	equal(kernel.get_property_list().filter(is_x)[0].hint, PROPERTY_HINT_RANGE)


func test_the_script_editor_completes_an_enum():
	var path = write("typed.gd", "extends Node\nfunc f(p: ComputePipeline):\n\tp.run_mode = 0\n")
	editor.edit_script(load(path), 3, 15)
	var code: CodeEdit = editor.get_script_editor().get_current_editor().get_base_editor()
	code.set_caret_line(2)
	code.set_caret_column(14)
	code.request_code_completion(true)
	var offered := code.get_code_completion_options().map(func(option): return option.display_text)
	check("ComputePipeline.RUN_FIXED" in offered, str(offered.slice(0, 9)))
