@tool
extends EditorCase
## Seeded random actions beside a running preview. `cargo xtask stress` takes many more.

const SCENE := SCRATCH + "/flock.tscn"
const OTHER_SCENE := SCRATCH + "/other.tscn"

var options := {seed = 1, actions = 30}
var random := RandomNumberGenerator.new()
var paths := {shader = SCRATCH + "/flock.comp", include = SCRATCH + "/boid.glslinc"}
## For each file, the lines that must be in it at the end, and whether each came from outside.
var lines := {shader = {}, include = {}}
var serial := 0
var done := []


func _init():
	for argument in OS.get_cmdline_user_args():
		var key = argument.get_slice("=", 0).trim_prefix("--")
		if key in options:
			options[key] = argument.get_slice("=", 1).to_int()
	random.seed = options.seed


func timeout_seconds():
	return 120.0 + options.actions * 6


func test_no_text_and_no_link_is_lost():
	allow_refusals("was not saved, as another program")
	var other := Node.new()
	other.name = "Other"
	await open(other, OTHER_SCENE.get_file())
	editor.set_main_screen_editor("2D")
	await open_flock()
	var actions := [
		type_in_panel,
		type_in_panel,
		edit_outside,
		edit_under_a_dialog,
		rename_a_file,
		move_a_file,
		rename_the_buffer,
		rename_the_buffer,
		undo_or_redo,
		switch_scenes,
		save_shaders,
		save_scene,
		close_a_tab,
	]
	for step in options.actions:
		var action: Callable = pick(actions)
		done.append(action.get_method())
		await action.call()
		await frames(random.randi_range(1, 6))
		await answer_questions(["Keep Mine", "Reload", "Cancel"])
		if step % 15 == 14 or step == options.actions - 1:
			await check_everything()


func pick(choices):
	return choices[random.randi_range(0, choices.size() - 1)]


func new_name():
	serial += 1
	return "n%d_" % serial


func new_line(file, is_from_outside):
	var line = "// " + new_name()
	lines[file][line] = is_from_outside
	return line


## A choice gives up the lines that only the other side has.
func answer_questions(choices):
	while is_asked():
		var file = paths.keys().filter(func(key): return paths[key] in question_text())[0]
		var choice = pick(choices) if "Another program" in question_text() else "Save"
		var on_disk = read(paths[file])
		var in_panel = text_in_panel(paths[file])
		for line in lines[file].keys():
			if choice == "Keep Mine" and lines[file][line] and line not in in_panel:
				lines[file].erase(line)
			elif choice == "Reload" and not lines[file][line] and line not in on_disk:
				lines[file].erase(line)
		await answer(choice)


func question_text():
	return dialog("ComputeShaderQuestion").dialog_text


func text_in_panel(path):
	var tabs: TabBar = panel("ComputeShaders", "Tabs")
	var index = range(tabs.tab_count).map(tabs.get_tab_tooltip).find(path)
	return panel("ComputeShaders", "Pages").get_child(index).text


## Lets the panel see what other programs have done, so that no question opens in mid-action.
func let_panel_look():
	await seconds(1.2)
	await settle()
	await answer_questions(["Keep Mine", "Reload"])


func check_everything():
	await save_shaders()
	await let_panel_look()
	await save_scene()
	await let_panel_look()
	var story := "seed %d, after %s" % [options.seed, done.slice(-15)]
	for file in paths:
		var text = read(paths[file])
		equal(lines[file].keys().filter(func(line): return line not in text), [], story)
	equal(flock_node("Fly").shader.resource_path, paths.shader, story)
	var scene = read(SCENE)
	check(paths.shader in scene and "binding/instances" in scene, story)
	check("buffer = " not in scene and "bytecode" not in scene, story)
	await check_flock_flies()


func type_in_panel():
	var file = pick(paths.keys())
	await settle()
	await type_line(paths[file], new_line(file, false))
	# A question waits for a pause in the typing, and must not open in mid-action.
	await seconds(1.1)


func edit_outside():
	var file = pick(paths.keys())
	write(paths[file].trim_prefix(SCRATCH), read(paths[file]) + new_line(file, true) + "\n")
	if random.randf() < 0.5:
		await pick([save_shaders, save_scene]).call()
	await seconds(1.2)
	await settle()


func edit_under_a_dialog():
	await settle()
	panel("ComputeShaders", "New").pressed.emit()
	await frames(3)
	var file = pick(paths.keys())
	write(paths[file].trim_prefix(SCRATCH), read(paths[file]) + new_line(file, true) + "\n")
	await seconds(1.2)
	await settle()
	dialog("NewComputeShader").get_cancel_button().pressed.emit()
	await frames(3)


func rename_a_file():
	var file = pick(paths.keys())
	var renamed = new_name() + "." + paths[file].get_extension()
	await rename_file(paths[file], renamed)
	paths[file] = paths[file].get_base_dir().path_join(renamed)


func move_a_file():
	var file = pick(paths.keys())
	var folder = SCRATCH if "shaders" in paths[file] else SCRATCH + "/shaders"
	await move_file(paths[file], folder)
	paths[file] = folder.path_join(paths[file].get_file())


func rename_the_buffer():
	var buffer = flock_node("Simulation").get_child(0)
	await settle()
	await rename_node(buffer, pick(["Boids", "boids", new_name().to_pascal_case()]))


func undo_or_redo():
	shown(scene_dock(), "Tree").grab_focus()
	for step in random.randi_range(1, 3):
		await press(KEY_Z | KEY_MASK_CTRL | (KEY_MASK_SHIFT if random.randf() < 0.4 else 0))


func switch_scenes():
	await settle()
	for scene in [OTHER_SCENE, SCENE]:
		editor.open_scene_from_path(scene)
		await frames(random.randi_range(3, 8))


func save_shaders():
	panel("ComputeShaders", "Save").pressed.emit()
	await frames(3)


func save_scene():
	await settle()
	editor.save_scene()
	await frames(3)


func close_a_tab():
	var tabs: TabBar = panel("ComputeShaders", "Tabs")
	if tabs.tab_count > 0:
		tabs.tab_close_pressed.emit(random.randi_range(0, tabs.tab_count - 1))
		await frames(3)
