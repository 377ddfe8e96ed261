@tool
extends EditorCase

const STEP := """#version 450
layout(local_size_x = 8) in;
struct Cell { vec2 place; int age; };
layout(binding = 0) buffer Cells { uint total; Cell cells[]; };
layout(binding = 1) readonly buffer CellsPrevious { uint old_total; Cell cells_previous[]; };
layout(push_constant) uniform Push { vec4 tint_color; float delta; float speed; uint steps; };
void main() {
	uint i = gl_GlobalInvocationID.x;
	cells[i] = Cell(vec2(i, speed), cells_previous[i].age + 1);
	total = 7;
}"""
const ARMY := """#version 450
#include "res://addons/compute_nodes/include/camera.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"
#include "res://addons/compute_nodes/include/index.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"
layout(local_size_x = 64) in;
struct Unit { vec3 position; int id; };
layout(binding = 0) buffer Units { Unit units[]; };
GRID(1, foes);
INDEX(3, roster);
MULTIMESH(5, near);
void main() {
	Unit unit = units[gl_GlobalInvocationID.x];
	GRID_FOR_NEIGHBORS_IN(foes, camera_position(), 1.0, n) {
		APPEND_INSTANCE(near, mat4(INDEX_OF(roster, unit.id)), vec4(1), vec4(0));
	}
}"""
const PAINT := """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) uniform image2D paint;
void main() { imageStore(paint, ivec2(gl_GlobalInvocationID.xy), vec4(1, 0, 1, 1)); }"""


## A scene of one pipeline, with a kernel named after the file.
func open_kernel(file, text):
	var root := ComputePipeline.new()
	root.name = "Sim"
	var kernel := ComputeKernel.new()
	kernel.name = file.get_basename().to_pascal_case()
	kernel.shader = await import(file, text)
	root.add_child(kernel)
	kernel = (await open(root)).get_child(0)
	await inspect(kernel)
	return kernel


func editor_of(property):
	for each in editor.get_inspector().find_children("*", "EditorProperty", true, false):
		if each.get_edited_property() == property:
			return each
	return null


func shows(control_name, text):
	var label = await control(control_name)
	if not await until(func(): return is_instance_valid(label) and label.text == text):
		equal((await control(control_name)).text, text)


func is_saved(node, property):
	var is_it := func(info): return info.name == property and info.usage & PROPERTY_USAGE_STORAGE
	return node.get_property_list().any(is_it)


func test_one_button_creates_the_missing_nodes():
	var kernel = await open_kernel("step.comp", STEP)
	await shows("Note_binding_cells", "Found no node named Cells")
	(await control("CreateMissingNodes")).pressed.emit()
	var cells = kernel.get_node("../Cells")
	equal([cells.history, cells.owner, kernel.owner.get_child_count()], [1, kernel.owner, 2])
	await shows("Note_binding_cells_previous", "Found Cells, at age 1")
	await shows("Note_shader_parameter_delta", "Filled in on each run")
	cells.count = 10
	await shows("DispatchSummary", "10 elements / 8 a group = 2 groups, 6 idle invocations")
	history().undo()
	await shows("Note_binding_cells", "Found no node named Cells")


func test_an_armys_stages_and_multimeshes_are_created_and_shown():
	var kernel = await open_kernel("army.comp", ARMY)
	await shows("Note_binding_near", "Needs a MultiMeshInstance2D or 3D")
	(await control("CreateMissingNodes")).pressed.emit()
	await shows("Note_binding_roster", "Filled by the ComputeIndex")
	await shows("Note_binding_foes", "Filled by the ComputeGrid")
	equal(
		[kernel.get_warnings(), kernel.get_node("../Roster").id_field], [PackedStringArray(), "id"]
	)
	for hidden in ["binding/grid", "binding/instances", "shader_parameter/current_cameras"]:
		check(editor_of(hidden) == null, hidden)
	var badges := ComputeBuffer.new()
	badges.follows = kernel.get_node("../Units")
	kernel.add_sibling(badges)
	await inspect(badges)
	check(editor_of("count").is_read_only() and not editor_of("follows").is_read_only())


func test_each_type_has_its_editor_and_undo_unsets():
	var kernel = await open_kernel("step.comp", STEP)
	var editors := {tint_color = "Color", speed = "Float", steps = "Integer"}
	for parameter in editors:
		var found = editor_of("shader_parameter/" + parameter)
		equal(found.get_class(), "EditorProperty" + editors[parameter])
	equal(editor_of("binding/cells").get_class(), "EditorPropertyNodePath")
	for property in ["binding/cells", "shader_parameter/speed"]:
		var sections = editor.get_inspector().find_children(
			"*", "EditorInspectorSection", true, false
		)
		var around = sections.filter(
			func(section): return section.is_ancestor_of(editor_of(property))
		)
		equal(around.size(), 1, property + " is in no other group")
	check(editor_of("shader_version") == null, "the shader has no versions")
	editor_of("shader_parameter/delta").emit_changed("shader_parameter/delta", 0.5)
	check(is_saved(kernel, "shader_parameter/delta"))
	check(kernel.property_can_revert("shader_parameter/delta"))
	history().undo()
	check(not is_saved(kernel, "shader_parameter/delta"), "the pipeline fills it in again")
	editor_of("size").emit_changed("size", Vector3i(5, 1, 1))
	equal(kernel.size_mode, ComputeKernel.SIZE_INVOCATIONS)
	history().undo()
	equal(kernel.size_mode, ComputeKernel.SIZE_AUTO)


func test_a_shaders_versions_are_offered():
	var text := "@compute @workgroup_size(64) fn %s() {}\n"
	var kernel = await open_kernel("two.wgsl", text % "first" + text % "second")
	var list = editor_of("shader_version").find_children("*", "OptionButton", true, false)[0]
	var names := range(list.item_count).map(list.get_item_text)
	check("first" in names and "second" in names, str(names))
	editor_of("shader_version").emit_changed("shader_version", &"second")
	equal(kernel.get_interface().local_size, Vector3i(64, 1, 1))


func test_values_outlast_saving_renaming_and_a_broken_shader():
	var kernel = await open_kernel("step.comp", STEP)
	var data := make_buffer(4, kernel.owner)
	data.owner = kernel.owner
	kernel.set("binding/cells", data)
	kernel.set("shader_parameter/speed", 3.0)
	data.name = "Renamed"
	editor.save_scene()
	editor.close_scene()
	expect_error("step.comp:10:", "oops")
	await import("step.comp", STEP.replace("total = 7", "oops"))
	editor.open_scene_from_path(SCRATCH + "/scene.tscn")
	await frames(2)
	editor.save_scene()
	editor.close_scene()
	await import("step.comp", STEP)
	var scene = ResourceLoader.load(SCRATCH + "/scene.tscn", "", ResourceLoader.CACHE_MODE_IGNORE)
	var instance = add(scene.instantiate())
	for copy in [instance, add(instance.duplicate())]:
		equal(copy.get_node("Step").get("binding/cells"), copy.get_node("Renamed"))
		equal(copy.get_node("Step").get("shader_parameter/speed"), 3.0)


func test_an_instance_reverts_to_its_scenes_value():
	var kernel = await open_kernel("step.comp", STEP)
	kernel.owner.set("shader_parameter/speed", 3.0)
	editor.save_scene()
	var root := Node.new()
	root.name = "Level"
	root = await open(root, "level.tscn")
	var scene = ResourceLoader.load(SCRATCH + "/scene.tscn", "", ResourceLoader.CACHE_MODE_REPLACE)
	var instance = scene.instantiate(PackedScene.GEN_EDIT_STATE_INSTANCE)
	root.add_child(instance)
	instance.owner = root
	instance.set("shader_parameter/speed", 5.0)
	equal(instance.property_get_revert("shader_parameter/speed"), 3.0)


func test_the_table_pages_through_named_fields():
	var kernel = await open_kernel("step.comp", STEP)
	(await control("CreateMissingNodes")).pressed.emit()
	kernel.get_node("../Cells").count = 10
	kernel.set_shader_parameter("speed", 0.25)
	await inspect(kernel.get_node("../Cells"))
	await shows("Summary", "10 elements of Cell, 168 B")
	kernel.run()
	await shows("Header", "total = 7")
	var table: Tree = await control("Table")
	equal(range(3).map(table.get_column_title), ["#", "place", "age"])
	(await control("Page")).value = 2
	await until(func(): return table.get_root().get_child_count() == 2)
	equal(range(3).map(table.get_root().get_child(1).get_text), ["9", "9, 0.25", "1"])


func test_a_texture_is_created_and_shown():
	var kernel = await open_kernel("paint.comp", PAINT)
	(await control("CreateMissingNodes")).pressed.emit()
	var texture = kernel.get("binding/paint")
	equal(texture.name, &"PaintData", "the kernel has the port's name")
	texture.size = Vector3i(20, 8, 1)
	await shows(
		"DispatchSummary", "20 × 8 texels / 8 × 8 a group = 3 × 1 groups, 32 idle invocations"
	)
	await inspect(texture)
	kernel.run()
	var picture = await control("Picture")
	await until(
		func():
			return picture.texture and picture.texture.get_image().get_pixel(19, 7) == Color.MAGENTA
	)
	var path = SCRATCH + "/baked.png"
	(await control("BakeDialog")).file_selected.emit(path)
	await until(func(): return ResourceLoader.exists(path))
	equal(load(path).get_image().get_pixel(19, 7), Color.MAGENTA)


func test_the_templates_work():
	var root := ComputePipeline.new()
	root.name = "Sim"
	make_buffer(3, root, "Values")
	root = await open(root)
	for extension in ["comp", "glsl", "wgsl"]:
		var kernel := ComputeKernel.new()
		root.add_child(kernel)
		kernel.owner = root
		await inspect(kernel)
		(await control("NewShader")).pressed.emit()
		dialog("NewComputeShader").hide()
		dialog("NewComputeShader").file_selected.emit(SCRATCH + "/new." + extension)
		await until(func(): return kernel.shader != null)
		kernel.set_shader_parameter("offset", 10.0)
		root.get_node("Values").clear()
		kernel.dispatch()
		near(root.get_node("Values").get_data(), [10, 11, 12], 1e-5, extension)
		await code_of("new." + extension)
	await close_shaders()
