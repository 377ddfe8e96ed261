@tool
extends EditorCase

const FILL := """#version 450
#include "value.glslinc"
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
void main() {
	data[gl_GlobalInvocationID.x] = value_of(1.0);
}
"""
const VALUE := "// One line.\nfloat value_of(float x) { return x; }\n"


func open_fill():
	await close_shaders()
	write("value.glslinc", VALUE)
	var kernel := ComputeKernel.new()
	kernel.name = "Fill"
	kernel.shader = await import("fill.comp", FILL)
	kernel.set("binding/data", make_buffer(1, kernel))
	kernel = await open(kernel)
	await inspect(kernel)
	await click(await control("EditShader"))
	return [kernel, await code_of("fill.comp")]


func result_of(kernel):
	kernel.dispatch()
	return kernel.get_node("Data").get_data()[0]


func errors():
	var list: ItemList = panel("ComputeShaders", "Errors")
	return range(list.item_count).map(list.get_item_text)


func replace_in(code: CodeEdit, old, new):
	var at := code.search(old, TextEdit.SEARCH_MATCH_CASE, 0, 0)
	code.select(at.y, at.x, at.y, at.x + old.length())
	code.insert_text_at_caret(new)
	code.grab_focus()
	await frames(2)


func test_each_kind_of_file_is_in_the_dock_and_opens():
	await close_shaders()
	var files := {
		"a.comp": "#version 450\nvoid main() {}",
		"b.glsl": "#[compute]\n#version 450\nvoid main() {}",
		"c.wgsl": "@compute @workgroup_size(1) fn main() {}",
		"d.glslinc": VALUE,
	}
	for file in files:
		write(file, files[file])
	await scan()
	var dock = editor.get_file_system_dock()
	var is_shown := func(each): return each.is_visible_in_tree()
	var tree: Tree = dock.find_children("*", "Tree", true, false).filter(is_shown)[0]
	for file in files:
		dock.navigate_to_path(SCRATCH.path_join(file))
		await frames(2)
		equal(tree.get_selected().get_text(0), file)
		tree.item_activated.emit()
		var code: CodeEdit = await code_of(file)
		equal(code.text, files[file])
	equal(panel("ComputeShaders", "Tabs").tab_count, 4)
	var settings = editor.get_editor_settings()
	var colors = panel("ComputeShaders", "Pages").get_child(3).syntax_highlighter
	var shade = settings.get_setting("text_editor/theme/highlighting/base_type_color")
	equal(colors.get_line_syntax_highlighting(1)[0].color, shade)
	dock.navigate_to_path("res://")
	await close_shaders()


func test_a_mistake_is_marked_as_one_types_and_saving_reloads():
	var opened = await open_fill()
	var code: CodeEdit = opened[1]
	await replace_in(code, "1.0", "oops")
	await until(func(): return errors() != [])
	equal(errors(), [SCRATCH + "/fill.comp:6: 'oops' : undeclared identifier"])
	check(code.get_line_background_color(5).a > 0 and code.get_line_background_color(4).a == 0)
	equal(result_of(opened[0]), 1.0, "nothing is saved yet")
	await replace_in(code, "oops", "7.0")
	await until(func(): return errors() == [])
	await press(KEY_S | KEY_MASK_CTRL)
	await until(func(): return result_of(opened[0]) == 7.0)
	await close_shaders()


func test_completion_and_going_into_an_include():
	var code: CodeEdit = (await open_fill())[1]
	await replace_in(code, "value_of(1.0)", "")
	await seconds(0.8)
	var completed := {
		"smooths": "smoothstep(", "value_o": "value_of(", "gl_NumW": "gl_NumWorkGroups"
	}
	for start in completed:
		await type(start)
		await press(KEY_ENTER)
		check(completed[start] in code.get_line(5), code.get_line(5))
	code.set_v_scroll(0)
	await click(code, Vector2(code.get_rect_at_line_column(1, 13).get_center()), true)
	var included: CodeEdit = await code_of("value.glslinc")
	await replace_in(included, "return x", "return y")
	await until(func(): return "/value.glslinc:2: 'y'" in "".join(errors()))
	await close_shaders()


func test_the_keys_and_menus_of_the_shader_editor():
	var code: CodeEdit = (await open_fill())[1]
	var lines := Array(FILL.split("\n"))
	code.grab_focus()
	await press(KEY_L | KEY_MASK_CTRL, "l".unicode_at(0))
	check(dialog("ComputeShaderLine").visible)
	await type("3")
	await press(KEY_ENTER)
	await until(func(): return panel("ComputeShaders", "Caret").text == "3 : 1")
	await press(KEY_B | KEY_MASK_CTRL | KEY_MASK_ALT)
	code.set_caret_line(5)
	await choose(panel("ComputeShaders"), "Next Bookmark")
	equal(code.get_caret_line(), 2)
	await press(KEY_D | KEY_MASK_CTRL | KEY_MASK_SHIFT, "D".unicode_at(0))
	equal(code.text, "\n".join(lines.slice(0, 3) + lines.slice(2)))
	await press(KEY_K | KEY_MASK_CTRL | KEY_MASK_SHIFT, "K".unicode_at(0))
	equal(code.text, FILL)
	code.set_caret_line(1)
	await press(KEY_UP | KEY_MASK_ALT)
	equal([code.get_line(1), code.get_line(0)], lines.slice(0, 2))
	await choose(panel("ComputeShaders"), "Undo")
	equal(code.text, FILL)
	await close_shaders()


func test_find_and_replace():
	var code: CodeEdit = (await open_fill())[1]
	code.grab_focus()
	await press(KEY_F | KEY_MASK_CTRL)
	await type("data")
	equal(panel("ComputeShaders", "Matches").text, "3 results")
	await click(panel("ComputeShaders", "MatchCase"))
	equal([code.get_selected_text(), code.get_caret_line()], ["data", 3])
	await press(KEY_F3)
	equal(code.get_caret_line(), 5)
	panel("ComputeShaders", "ReplaceText").text = "data2"
	await click(panel("ComputeShaders", "ReplaceAll"))
	equal(code.text, FILL.replace("data", "data2"))
	code.undo()
	equal(code.text, FILL)
	await press(KEY_R | KEY_MASK_CTRL)
	check(panel("ComputeShaders", "ReplaceText").has_focus())
	await press(KEY_ESCAPE)
	check(code.has_focus() and not panel("ComputeShaders", "ReplaceText").is_visible_in_tree())
	await close_shaders()


func test_unsaved_text_is_not_lost_and_outside_edits_are_followed():
	var code: CodeEdit = (await open_fill())[1]
	write("fill.comp", FILL.replace("\n", "\r\n").replace("1.0", "2.0"))
	await until(func(): return "2.0" in code.text)
	await replace_in(code, "2.0", "3.0")
	write("fill.comp", FILL.replace("\n", "\r\n").replace("1.0", "44.0"))
	await answer("Keep Mine")
	check("3.0" in code.text, "Keep Mine")
	panel("ComputeShaders", "Tabs").tab_close_pressed.emit(0)
	await answer("Save")
	await until(func(): return panel("ComputeShaders", "Tabs").tab_count == 0)
	var saved := FileAccess.get_file_as_string(SCRATCH + "/fill.comp")
	equal(saved, FILL.replace("\n", "\r\n").replace("1.0", "3.0"))
	await scan()

	var file := FileAccess.open(SCRATCH + "/old.glslinc", FileAccess.WRITE)
	file.store_buffer(PackedByteArray([0x2f, 0x2f, 0x8b, 0x40, 0x0a]))
	file.close()
	editor.edit_resource(load(SCRATCH + "/old.glslinc"))
	check(not (await code_of("old.glslinc")).editable, "saving would damage it")
	await close_shaders()


func test_lines_are_commented_and_a_deleted_file_stays_deleted():
	var code: CodeEdit = (await open_fill())[1]
	var before := code.text
	code.set_caret_line(0)
	for start in ["// #", "#"]:
		await choose(panel("ComputeShaders"), "Toggle Comment")
		await until(func(): return code.text.begins_with(start))
	equal(code.text, before)
	var source := FileAccess.get_file_as_string(SCRATCH + "/fill.comp")
	DirAccess.remove_absolute(SCRATCH + "/fill.comp")
	await until(func(): return panel("ComputeShaders", "Tabs").get_tab_title(0).ends_with("(*)"))
	panel("ComputeShaders", "Save").pressed.emit()
	await frames(3)
	check(not FileAccess.file_exists(SCRATCH + "/fill.comp"))
	write("fill.comp", source)
	await until(func(): return panel("ComputeShaders", "Tabs").get_tab_title(0) == "fill.comp")
	await scan()
	await close_shaders()


func test_an_error_is_logged_once_and_its_link_leads_to_the_line():
	var kernel = (await open_fill())[0]
	await close_shaders()
	expect_error("value.glslinc:2: 'y'")
	write("value.glslinc", VALUE.replace("return x", "return y"))
	await until(func(): return kernel.shader.base_error != "")
	own(ComputeKernel.new()).shader = kernel.shader
	var log = editor.get_base_control().find_children("*", "EditorLog", true, false)[0]
	var label: RichTextLabel = log.find_children("*", "RichTextLabel", true, false)[0]
	await until(func(): return SCRATCH + "/value.glslinc:2 - " in label.get_parsed_text())
	label.meta_clicked.emit(SCRATCH + "/value.glslinc:2")
	equal((await code_of("value.glslinc")).get_caret_line(), 1)
	await close_shaders()


func test_a_kernel_keeps_a_file_that_the_script_editor_has_opened():
	var kernel = (await open_fill())[0]
	await close_shaders()
	var text := Resource.new()
	text.take_over_path(SCRATCH + "/fill.comp")
	editor.save_scene()
	var saved := FileAccess.get_file_as_string(SCRATCH + "/scene.tscn")
	check("fill.comp" in saved and "bytecode" not in saved, saved)
	equal(text.resource_path, SCRATCH + "/fill.comp")
	write("fill.comp", FILL.replace("1.0", "22.0"))
	await until(func(): return result_of(kernel) == 22.0)
