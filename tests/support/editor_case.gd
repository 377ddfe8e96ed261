@tool
class_name EditorCase
extends ComputeCase
## For tests in [code]tests/cases/editor[/code], which run inside the real editor. Their files go
## to [constant SCRATCH], which each test starts empty.

const SCRATCH := "res://scratch"

var editor = Engine.get_singleton("EditorInterface") if Engine.is_editor_hint() else null


func configurations() -> Array:
	return ["editor"]


func _process(_delta):
	# The engine opens a dialog for each broken .glsl file, and cannot open it twice.
	var window := get_last_exclusive_window()
	if window is AcceptDialog and window.title == "Load Errors":
		window.hide()


func _exit_tree():
	while editor.get_edited_scene_root():
		editor.close_scene()
	remove_folder(SCRATCH)


static func remove_folder(folder):
	var access := DirAccess.open(folder)
	if access:
		access.include_hidden = true
		for child in access.get_directories():
			remove_folder(folder.path_join(child))
		for file in access.get_files():
			access.remove(file)
		DirAccess.remove_absolute(folder)


## Saves a file as another program would, and gives its path.
func write(file, text):
	var path := SCRATCH.path_join(file)
	DirAccess.make_dir_recursive_absolute(path.get_base_dir())
	FileAccess.open(path, FileAccess.WRITE).store_string(text)
	return path


## Has the editor find and import the files that were written.
func scan():
	var files = editor.get_resource_filesystem()
	await until(func(): return not files.is_scanning())
	var scans := [0]
	var count := func(_exist): scans[0] += 1
	files.sources_changed.connect(count)
	files.scan()
	await until(func(): return scans[0] > 0 and not files.is_scanning())
	files.sources_changed.disconnect(count)
	await frames(2)


func import(file, text):
	# The editor compares file times in whole seconds, and would miss a second save within one.
	if FileAccess.file_exists(SCRATCH.path_join(file)):
		var saved := FileAccess.get_modified_time(SCRATCH.path_join(file))
		await until(func(): return Time.get_unix_time_from_system() > saved + 1.05)
	var path = write(file, text)
	await scan()
	return ResourceLoader.load(path, "", ResourceLoader.CACHE_MODE_REPLACE)


## Opens a new scene with this root in a tab, and gives the root that the editor holds.
func open(root: Node, file = "scene.tscn"):
	for node in root.find_children("*", "", true, false):
		if not node.owner:
			node.owner = root
	var scene := PackedScene.new()
	scene.pack(root)
	root.free()
	DirAccess.make_dir_recursive_absolute(SCRATCH)
	ResourceSaver.save(scene, SCRATCH.path_join(file))
	await scan()
	editor.open_scene_from_path(SCRATCH.path_join(file))
	await frames(2)
	return editor.get_edited_scene_root()


func inspect(node):
	editor.edit_node(node)
	await frames(3)
	editor.get_inspector().scroll_vertical = 0
	for section in editor.get_inspector().find_children("*", "EditorInspectorSection", true, false):
		section.unfold()


## The inspector's control of this name, once it is there.
func control(control_name):
	var look := func(): return editor.get_inspector().find_child(control_name, true, false)
	await until(func(): return look.call() != null)
	return look.call()


## One of the add-on's bottom panels, or a control in it.
func panel(panel_name, control_name = ""):
	var root = editor.get_base_control().find_child(panel_name, true, false)
	return root.find_child(control_name, true, false) if control_name else root


## The text editor that the shader panel shows, once that is for this file.
func code_of(file):
	var tabs: TabBar = panel("ComputeShaders", "Tabs")
	var is_shown := func():
		var has_tab := tabs.is_visible_in_tree() and tabs.tab_count > 0
		return has_tab and tabs.get_tab_title(tabs.current_tab).begins_with(file)
	await until(is_shown)
	await frames(2)
	return panel("ComputeShaders", "Pages").get_child(tabs.current_tab)


func close_shaders():
	var tabs: TabBar = panel("ComputeShaders", "Tabs")
	while tabs.tab_count > 0:
		tabs.tab_close_pressed.emit(0)
		await frames(2)
		if is_asked():
			await answer("Discard")


## Moves the mouse to a place in a control, or else to its middle, and clicks.
func click(target: Control, place = null, with_control_key = false):
	var motion := InputEventMouseMotion.new()
	motion.position = target.get_global_transform() * (place if place else target.size / 2)
	motion.global_position = motion.position
	motion.ctrl_pressed = with_control_key
	get_viewport().warp_mouse(motion.position)
	await frames(3)
	get_viewport().push_input(motion)
	await frames(2)
	for is_pressed in [true, false]:
		var event := InputEventMouseButton.new()
		event.position = motion.position
		event.global_position = motion.position
		event.ctrl_pressed = with_control_key
		event.button_index = MOUSE_BUTTON_LEFT
		event.pressed = is_pressed
		get_viewport().push_input(event)
	await frames(2)


func press(keycode, unicode = 0):
	for is_pressed in [true, false]:
		var event := InputEventKey.new()
		event.keycode = keycode & KEY_CODE_MASK
		event.ctrl_pressed = keycode & KEY_MASK_CTRL != 0
		event.shift_pressed = keycode & KEY_MASK_SHIFT != 0
		event.alt_pressed = keycode & KEY_MASK_ALT != 0
		event.unicode = unicode
		event.pressed = is_pressed
		get_viewport().push_input(event)
	await frames(2)


func type(text):
	for letter in text:
		await press(KEY_NONE, letter.unicode_at(0))


## One of the add-on's dialogs, or null if it has never been shown.
func dialog(dialog_name) -> Window:
	return editor.get_base_control().get_node_or_null(str(dialog_name))


func is_asked():
	return dialog("ComputeShaderQuestion") != null and dialog("ComputeShaderQuestion").visible


## Waits for the shader panel's question, and presses its button with this text.
func answer(choice):
	if await until(is_asked):
		for button in find(dialog("ComputeShaderQuestion"), "Button"):
			if button.text == choice:
				button.pressed.emit()
	await frames(3)


func find(parent, type):
	return parent.find_children("*", type, true, false)


func shown(parent, type):
	return find(parent, type).filter(func(each): return each.is_visible_in_tree())[0]


## Chooses an item in any menu under a node.
func choose(parent, title):
	for menu: PopupMenu in find(parent, "PopupMenu"):
		for index in menu.item_count:
			if menu.get_item_text(index) == title:
				menu.hide()
				menu.index_pressed.emit(index)
				menu.id_pressed.emit(menu.get_item_id(index))
				return await frames(3)
	check(false, "no menu has " + title)


func scene_dock():
	return find(editor.get_base_control(), "SceneTreeDock")[0]


func select(node):
	editor.get_selection().clear()
	editor.get_selection().add_node(node)
	await frames(3)


func rename_selected(dock, new_name):
	var tree: Tree = shown(dock, "Tree")
	tree.grab_focus()
	await press(KEY_F2)
	var field: LineEdit = shown(tree, "LineEdit")
	field.text = new_name
	field.text_submitted.emit(new_name)
	await frames(3)


func rename_node(node, new_name):
	await select(node)
	await rename_selected(scene_dock(), new_name)
	equal(String(node.name), new_name)


func rename_file(path, new_name):
	await select_file(path)
	await rename_selected(editor.get_file_system_dock(), new_name)
	await settle()


func move_file(path, folder):
	await select_file(path)
	var dock = editor.get_file_system_dock()
	shown(dock, "Tree").item_mouse_selected.emit(Vector2.ZERO, MOUSE_BUTTON_RIGHT)
	await choose(dock, "Move/Duplicate To...")
	var chooser = find(dock, "EditorDirDialog")[0]
	chooser.hide()
	chooser.move_pressed.emit(folder)
	await settle()


func select_file(path):
	await settle()
	editor.get_file_system_dock().navigate_to_path(path)
	await frames(2)


## Waits until the editor has imported all that has changed.
func settle():
	var files = editor.get_resource_filesystem()
	var progress = find(get_tree().root, "ProgressDialog")[0]
	var calm_frames := [0]
	var is_calm := func():
		calm_frames[0] = 0 if files.is_scanning() or progress.visible else calm_frames[0] + 1
		return calm_frames[0] > 4
	await until(is_calm)


func read(path):
	return FileAccess.get_file_as_string(path)


## Opens the flock starter, with its struct in an include, and gives the scene's root.
func open_flock():
	await close_shaders()
	var templates := ProjectSettings.globalize_path("res://").path_join("../shaders/templates")
	var text: String = read(templates + "/flock.comp")
	var struct := "struct Boid {%s};" % text.get_slice("struct Boid {", 1).get_slice("};", 0)
	write("boid.glslinc", struct + "\n")
	write("shaders/notes.txt", "")
	write("flock.comp", text.replace(struct, '#include "boid.glslinc"'))
	await scan()
	var path = write("flock.tscn", read(templates + "/flock.tscn"))
	await scan()
	editor.open_scene_from_path(path)
	await frames(3)
	editor.save_scene()
	await settle()
	return editor.get_edited_scene_root()


func flock_node(node_name):
	return editor.get_edited_scene_root().find_child(node_name)


func moves(multimesh):
	await until(func(): return multimesh.buffer.size() > 0 and multimesh.buffer[3] != 0)
	var before = multimesh.buffer
	await until(func(): return multimesh.buffer != before)


func check_flock_flies():
	var kernel = flock_node("Fly")
	await until(func(): return kernel.get_warnings().is_empty())
	equal(kernel.get_warnings(), PackedStringArray())
	await moves(flock_node("Darts").multimesh)


## Opens a file in the shader panel, and types a line at its end.
func type_line(path, line) -> CodeEdit:
	editor.edit_resource(load(path))
	var code: CodeEdit = await code_of(path.get_file())
	code.set_caret_line(code.get_line_count() - 1)
	code.insert_text_at_caret(line + "\n")
	await frames(2)
	return code


func editor_of(property):
	var editors = find(editor.get_inspector(), "EditorProperty")
	return editors.filter(func(each): return each.get_edited_property() == property).pop_back()


func history():
	var manager = editor.get_editor_undo_redo()
	var id = manager.get_object_history_id(editor.get_edited_scene_root())
	return manager.get_history_undo_redo(id)


func seconds(duration):
	await get_tree().create_timer(duration).timeout
