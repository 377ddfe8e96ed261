extends TestCase
## Imports and exports a project of its own, with no window and no device.

const PRESET := """[preset.0]
name="Game"
platform="Linux"
runnable=false
export_filter="all_resources"
include_filter=""
exclude_filter=""
[preset.0.options]
binary_format/embed_pck=false
"""
const GAME := """extends SceneTree
func _initialize():
	for file in ["a.comp", "b.wgsl"]:
		var kernel := ComputeKernel.new()
		kernel.shader = load("res://" + file)
		print(file, " has ", kernel.get_interface().local_size.x)
		kernel.free()
	var source = '#version 450\\n#include "addons/compute_nodes/include/multimesh.glslinc"\\n'
	print("error: <", ComputeServer.compile(source + "void main() {}").base_error, ">")
	quit()
"""
const COMP := '#version 450\n#include "a.glslinc"\nlayout(local_size_x = N) in;\nvoid main() {}'

var folder := OS.get_temp_dir().path_join("compute nodes %d" % OS.get_process_id())


func configurations() -> Array:
	return ["headless"]


func runs_in_export():
	return false


func timeout_seconds() -> float:
	return 180.0


func _exit_tree():
	EditorCase.remove_folder(folder)


func write(file, text):
	DirAccess.make_dir_recursive_absolute(folder.path_join(file).get_base_dir())
	FileAccess.open(folder.path_join(file), FileAccess.WRITE).store_string(text)


func copy(from):
	DirAccess.make_dir_recursive_absolute(folder.path_join(from))
	for file in DirAccess.get_files_at("res://" + from):
		DirAccess.copy_absolute(
			"res://" + from.path_join(file), folder.path_join(from + "/" + file)
		)


func godot(arguments):
	var output := []
	arguments = ["--headless", "--path", folder] + arguments
	equal(OS.execute(OS.get_executable_path(), arguments, output, true), 0, output[0])
	check("ERROR" not in output[0], output[0])
	return output[0]


func make_project():
	for part in ["", "/bin", "/include"]:
		copy("addons/compute_nodes" + part)
	write("project.godot", "config_version=5")
	write(".godot/extension_list.cfg", "res://addons/compute_nodes/compute_nodes.gdextension\n")


func test_an_export_of_selected_scenes_has_the_add_on():
	if OS.get_name() != "Linux":
		skip("its preset is for Linux")
		return
	make_project()
	write("main.tscn", '[gd_scene format=3]\n[node name="Main" type="ComputeBuffer"]\n')
	var chosen := '"scenes"\nexport_files=PackedStringArray("res://main.tscn")'
	# The editor serves as the template, so that none needs to be installed.
	var template := 'custom_template/debug="%s"\n' % OS.get_executable_path()
	write("export_presets.cfg", PRESET.replace('"all_resources"', chosen) + template)
	write("build/.gdignore", "")
	var script := "extends SceneTree\nfunc _initialize():\n\tvar main = load('res://main.tscn')"
	script += ".instantiate()\n\tprint('class ', main.get_class())\n\tmain.free()\n\tquit()\n"
	write("build/game.gd", script)
	# As on a new build server, the editor has no cache of its help.
	var cache := OS.get_environment("XDG_CACHE_HOME")
	OS.set_environment("XDG_CACHE_HOME", folder.path_join(".cache"))
	godot(["--export-debug", "Game", "build/game.x86_64"])
	OS.set_environment("XDG_CACHE_HOME", cache if cache else OS.get_environment("HOME") + "/.cache")
	var build := folder.path_join("build")
	var arguments := ["--headless", "--path", build, "--main-pack", build + "/game.pck"]
	var output := []
	OS.execute(build + "/game.x86_64", arguments + ["--script", build + "/game.gd"], output, true)
	check("class ComputeBuffer" in output[0] and "ERROR" not in output[0], output[0])


func test_sources_reach_an_export_with_their_newest_includes():
	make_project()
	write("export_presets.cfg", PRESET)
	write("game.gd", GAME)
	write("a.comp", COMP)
	write("a.glslinc", '#include "b.glslinc"')
	write("b.glslinc", "#define N 16")
	write("b.wgsl", "@compute @workgroup_size(48) fn any_name() {}")
	godot(["--import"])
	write("b.glslinc", "#define N 32")
	godot(["--export-pack", "Game", "game.pck"])
	for file in ["a.comp", "b.wgsl"]:
		DirAccess.remove_absolute(folder.path_join(file))
	EditorCase.remove_folder(folder.path_join("addons/compute_nodes/include"))
	var output = godot(["--main-pack", folder.path_join("game.pck"), "--script", "game.gd"])
	for line in ["a.comp has 32", "b.wgsl has 48", "error: <>"]:
		check(line in output, output)
