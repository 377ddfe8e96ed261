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
	for section in editor.get_inspector().find_children("*", "EditorInspectorSection", true, false):
		section.unfold()


## The inspector's control of this name, once it is there.
func control(control_name):
	var find := func(): return editor.get_inspector().find_child(control_name, true, false)
	await until(func(): return find.call() != null)
	return find.call()


func history():
	var manager = editor.get_editor_undo_redo()
	var id = manager.get_object_history_id(editor.get_edited_scene_root())
	return manager.get_history_undo_redo(id)


func seconds(duration):
	await get_tree().create_timer(duration).timeout
