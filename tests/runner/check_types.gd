extends SceneTree
## Compiles the scripts named on the command line, for [code]cargo xtask lint[/code].


func _initialize() -> void:
	for folder: String in ["res://", "res://addons/compute_nodes/"]:
		if _accepts_untyped_code(folder):
			push_error("project.godot must make untyped declarations an error in " + folder)
	for path: String in OS.get_cmdline_user_args():
		load(path)
	quit()


func _accepts_untyped_code(folder: String) -> bool:
	var script := GDScript.new()
	script.resource_path = folder + "untyped_probe.gd"
	script.source_code = "var untyped = 1\n"
	Engine.print_error_messages = false
	var error := script.reload()
	Engine.print_error_messages = true
	return error == OK
