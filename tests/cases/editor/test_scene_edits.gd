@tool
extends EditorCase
## Renaming, deleting and saving a branch cost no link, and save no preview.

const SCENE := SCRATCH + "/flock.tscn"


func reopen():
	var path = editor.get_edited_scene_root().scene_file_path
	editor.save_scene()
	editor.close_scene()
	await frames(3)
	editor.open_scene_from_path(path)
	await settle()


func save_branch(node, file):
	await select(node)
	var is_chooser := func(child): return child.is_class("EditorFileDialog")
	scene_dock().get_children().filter(is_chooser)[0].file_selected.emit(SCRATCH.path_join(file))
	await settle()


func test_a_rename_keeps_what_was_found_by_name():
	await open_flock()
	var simulation = flock_node("Simulation")
	await rename_node(flock_node("Boids"), "Birds")
	equal(simulation.get("binding/boids_previous"), flock_node("Birds"))
	equal(simulation.get("binding_age/boids_previous"), 1)
	await check_flock_flies()
	history().undo()
	equal(
		[simulation.get("binding/boids"), simulation.get("binding_age/boids_previous")], [null, 0]
	)
	await check_flock_flies()
	history().redo()
	await reopen()
	await check_flock_flies()
	await rename_node(flock_node("Birds"), "Gulls")
	await check_flock_flies()


func test_a_rename_leaves_an_inner_pipeline_its_own_node():
	var outer := make_pipeline()
	remove_child(outer)
	var text := "#version 450\nlayout(binding = 0) buffer D { int data[]; };\n"
	var code = await import("count.comp", text + "void main() { data[0]++; }")
	var inner := ComputePipeline.new()
	inner.name = "Inner"
	outer.add_child(inner)
	for pipeline in [outer, inner]:
		make_buffer(1, pipeline, "Data")
		pipeline.add_child(ComputeKernel.new(), true)
		pipeline.get_child(-1).shader = code
	outer = await open(outer)
	await rename_node(outer.get_node("Data"), "Total")
	outer.run()
	equal(
		[outer.get_node("Total").get_data()[0], outer.get_node("Inner/Data").get_data()[0]], [1, 1]
	)


func test_both_repairs_of_a_rename_elsewhere_work():
	await open_flock()
	flock_node("Simulation").run_in_editor = false
	flock_node("Boids").name = "Birds"
	var kernel = flock_node("Fly")
	await inspect(kernel)
	await click(await control("CreateMissingNodes"))
	check(not flock_node("Boids"))
	equal(kernel.get("binding/boids"), flock_node("Birds"))
	equal(kernel.get_warnings(), PackedStringArray())
	history().undo()
	await inspect(kernel)
	for property in ["binding/boids_previous", "binding/boids"]:
		editor_of(property).emit_changed(property, flock_node("Birds"))
		await frames(3)
	equal([kernel.get("binding_age/boids_previous"), kernel.get("binding_age/boids")], [1, 0])
	equal(kernel.get_warnings(), PackedStringArray())


func test_a_link_to_a_deleted_node_is_reported_and_repaired():
	await open_flock()
	var deleted = flock_node("Boids")
	var simulation = flock_node("Simulation")
	simulation.run_in_editor = false
	simulation.remove_child(deleted)
	var grid = flock_node("Grid")
	await until(func(): return "Boids, which is no longer in the scene" in str(grid.get_warnings()))
	await inspect(flock_node("Fly"))
	equal((await control("Note_binding_grid")).text, "Filled by the ComputeGrid")
	await click(await control("CreateMissingNodes"))
	check(grid.agents == flock_node("Boids") and grid.agents != deleted)
	equal(grid.get_warnings(), PackedStringArray())
	history().undo()
	equal(grid.agents, deleted)
	deleted.free()


func test_a_saved_branch_keeps_its_links():
	await open_flock()
	await check_flock_flies()
	await save_branch(flock_node("Simulation"), "simulation.tscn")
	equal(flock_node("Simulation").scene_file_path, SCRATCH + "/simulation.tscn")
	await check_flock_flies()
	history().undo()
	equal(flock_node("Simulation").scene_file_path, "")
	await check_flock_flies()
	history().redo()
	await reopen()
	await check_flock_flies()
	await save_branch(flock_node("Darts"), "darts.tscn")
	await check_flock_flies()
	await reopen()
	await check_flock_flies()
	for file in ["flock", "simulation", "darts"]:
		check("buffer = " not in read("%s/%s.tscn" % [SCRATCH, file]), file)


func test_a_saved_branch_keeps_its_view_on_a_sprite():
	var root := Sprite2D.new()
	root.name = "Sprite"
	root.add_child(ComputeTexture.new(), true)
	root.texture = root.get_child(0).get_texture()
	root = await open(root)
	await save_branch(root.get_child(0), "texture.tscn")
	equal(root.get_child(0).view, root.texture)
	history().undo()
	equal(root.get_child(0).view, root.texture)
	history().redo()
	await reopen()
	root = editor.get_edited_scene_root()
	check(root.texture != null and root.get_child(0).view == root.texture)


func test_a_preview_is_not_saved_once_its_kernel_is_gone():
	await open_flock()
	await check_flock_flies()
	flock_node("Simulation").free()
	await reopen()
	var buffer = flock_node("Darts").multimesh.buffer
	equal(buffer.count(0.0), buffer.size())


func test_raising_only_the_count_draws_a_larger_flock():
	await open_flock()
	flock_node("Boids").count = 1500
	await until(func(): return flock_node("Darts").multimesh.instance_count == 1500)
	await check_flock_flies()


func test_the_inspector_starts_with_the_shader_and_tells_of_overrides():
	await open_flock()
	flock_node("Fly").set_shader_parameter("speed", 50.0)
	editor.edit_node(flock_node("Fly"))
	await frames(5)
	var editors = find(editor.get_inspector(), "EditorProperty")
	editors = editors.filter(func(each): return each.is_visible_in_tree())
	var listed = editors.map(func(each): return String(each.get_edited_property()))
	equal(listed.slice(0, 2), ["shader", "shader_parameter/world"])
	check(listed.find("binding/boids") > listed.find("shader_parameter/delta"), str(listed))
	check("backend" not in listed and "check_bounds" not in listed, str(listed))
	await inspect(flock_node("Simulation"))
	var note = await control("Note_shader_parameter_speed")
	await until(func(): return note.text == "Overridden in Fly")
