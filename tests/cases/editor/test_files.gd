@tool
extends EditorCase
## Dialogs, renames, moves and other programs cost no text and no link.

const SHADER := SCRATCH + "/flock.comp"


func edit_outside(path, line):
	write(path.trim_prefix(SCRATCH), read(path) + line + "\n")


func reimport_with(line):
	var imports = record(editor.get_resource_filesystem().resources_reimported)
	edit_outside(SHADER, line)
	await until(func(): return imports.size() > 0)
	await settle()


func check_scene_has(shader):
	await check_flock_flies()
	equal(flock_node("Fly").shader.resource_path, shader)
	editor.save_scene()
	check('path="%s"' % shader in read(SCRATCH + "/flock.tscn"))
	await settle()


func test_a_shader_is_imported_under_each_dialog_and_after_it():
	await open_flock()
	var progress = find(get_tree().root, "ProgressDialog")[0]
	var code = await type_line(SCRATCH + "/boid.glslinc", "// typed")
	var openers := {
		NewComputeShader = panel("ComputeShaders", "New").pressed.emit,
		ComputeShaderQuestion = panel("ComputeShaders", "Tabs").tab_close_pressed.emit.bind(0),
		ComputeShaderLine = choose.bind(panel("ComputeShaders"), "Go to Line..."),
	}
	for window in openers:
		await openers[window].call()
		await frames(3)
		await reimport_with("// under " + window)
		check(dialog(window).is_ancestor_of(progress), "the engine has moved its dialog into ours")
		dialog(window).get_cancel_button().pressed.emit()
		await frames(3)
		await reimport_with("// after " + window)
	check("// typed" in code.text)
	await close_shaders()


func test_a_shader_is_renamed_with_unsaved_text():
	await open_flock()
	await type_line(SHADER, "// typed")
	editor.set_main_screen_editor("2D")
	await select(flock_node("Fly"))
	await rename_file(SHADER, "birds.comp")
	check("// typed" in (await code_of("birds.comp")).text)
	await check_scene_has(SCRATCH + "/birds.comp")
	check("// typed" in read(SCRATCH + "/birds.comp") and not FileAccess.file_exists(SHADER))
	await close_shaders()


func test_a_shader_loads_while_it_waits_for_its_import():
	await open_flock()
	await type_line(SHADER, "// typed")
	var imports = record(editor.get_resource_filesystem().resources_reimporting)
	panel("ComputeShaders", "Save").pressed.emit()
	var loads := func():
		check(ResourceLoader.load(SHADER, "", ResourceLoader.CACHE_MODE_IGNORE) != null)
		return imports.size() > 0
	await until(loads)
	await settle()
	await close_shaders()


func test_an_outside_edit_is_replaced_only_when_the_user_says_so():
	await open_flock()
	var code = await type_line(SHADER, "// mine")
	edit_outside(SHADER, "// theirs")
	await answer("Cancel")
	expect_warning("flock.comp was not saved", "flock.comp.unsaved")
	editor.save_scene()
	await answer("Cancel")
	check("// theirs" in read(SHADER) and "// mine" in code.text)
	check("// mine" in read(SHADER + ".unsaved"), "the editor may be quitting")
	expect_warning("flock.comp was not saved")
	panel("ComputeShaders", "Save").pressed.emit()
	await answer("Keep Mine")
	check("// mine" in read(SHADER) and not FileAccess.file_exists(SHADER + ".unsaved"))

	await type_line(SHADER, "// mine again")
	edit_outside(SHADER, "// just before the save")
	expect_warning("flock.comp was not saved")
	editor.save_scene()
	await answer("Reload")
	check("// just before the save" in code.text and code.text == read(SHADER))
	await settle()
	await close_shaders()


func test_a_conflict_is_not_answered_by_typing_and_its_copy_follows_a_move():
	await open_flock()
	write("drafts/notes.txt", "")
	await scan()
	await move_file(SHADER, SCRATCH + "/drafts")
	await type_line(SCRATCH + "/drafts/flock.comp", "// mine")
	edit_outside(SCRATCH + "/drafts/flock.comp", "// theirs")
	await until(is_asked)
	await press(KEY_ENTER)
	check(not is_asked())
	expect_warning("flock.comp was not saved")
	editor.save_scene()
	await answer("Cancel")
	check("// theirs" in read(SCRATCH + "/drafts/flock.comp"))

	# The dock saves before it moves.
	expect_warning("flock.comp was not saved")
	await rename_file(SCRATCH + "/drafts/", "kept")
	await answer("Cancel")
	check("// mine" in read(SCRATCH + "/kept/flock.comp.unsaved"))
	expect_warning("kept/flock.comp.unsaved")
	editor.save_scene()
	await answer("Keep Mine")
	check("// mine" in read(SCRATCH + "/kept/flock.comp"))
	check(not FileAccess.file_exists(SCRATCH + "/kept/flock.comp.unsaved"))
	await settle()
	await close_shaders()


func test_an_include_is_made_in_the_editor():
	await open_flock()
	await select_file(SHADER)
	panel("ComputeShaders", "New").pressed.emit()
	await frames(3)
	var field: LineEdit = dialog("NewComputeShader").get_line_edit()
	field.text = "rules.glslinc"
	field.text_submitted.emit(field.text)
	check("struct" in (await code_of("rules.glslinc")).text)
	check(FileAccess.file_exists(SCRATCH + "/rules.glslinc"))
	await close_shaders()


func test_includes_follow_renames_and_moves():
	await open_flock()
	var saved_elsewhere := func(text): return "\ufeff" + text.replace("\n", "\r\n")
	var other := '#version 450\n#include "%s"\nvoid main() { Boid unused; }\n'
	write("other.comp", saved_elsewhere.call(other % (SCRATCH + "/boid.glslinc")))
	write("wrapper.glslinc", '#include "boid.glslinc"\n')
	await scan()
	var code = await type_line(SCRATCH + "/wrapper.glslinc", "// typed")
	await rename_file(SCRATCH + "/boid.glslinc", "bird.glslinc")
	check('#include "bird.glslinc"' in read(SHADER))
	var expected = saved_elsewhere.call(other % (SCRATCH + "/bird.glslinc")).to_utf8_buffer()
	equal(FileAccess.get_file_as_bytes(SCRATCH + "/other.comp"), expected)
	equal(code.text, '#include "bird.glslinc"\n// typed\n')
	check(not is_asked())

	await move_file(SHADER, SCRATCH + "/shaders")
	check('#include "../bird.glslinc"' in read(SCRATCH + "/shaders/flock.comp"))
	await check_scene_has(SCRATCH + "/shaders/flock.comp")
	await move_file(SCRATCH + "/bird.glslinc", SCRATCH + "/shaders")
	await rename_file(SCRATCH + "/shaders/", "code")
	check('#include "bird.glslinc"' in read(SCRATCH + "/code/flock.comp"))
	check('#include "code/bird.glslinc"' in read(SCRATCH + "/wrapper.glslinc"))
	await check_scene_has(SCRATCH + "/code/flock.comp")
	equal(load(SCRATCH + "/other.comp").base_error, "")
	await close_shaders()
