extends CanvasLayer
## Gives every demo its menu, sliders and stage timings.
##
## A demo is a folder with a scene of the same name. The scene's root may have the metadata
## [code]title[/code], and a pipeline the metadata [code]sliders[/code]: a Dictionary from a
## parameter, or "NodePath:property", to Vector2(lowest, highest). A root with a
## [code]get_timings()[/code] method of its own counts as a pipeline.
## The user arguments [code]--seconds=N --screenshot=FILE[/code] end the demo by themselves, and
## [code]--plain[/code] hides this panel.

var _panel := PanelContainer.new()
var _timings: Label
var _pipelines: Array[Node] = []
var _bytes_moved := 0


func _ready() -> void:
	process_mode = PROCESS_MODE_ALWAYS
	_panel.position = Vector2(12, 12)
	var backing := StyleBoxFlat.new()
	backing.bg_color = Color(0.08, 0.09, 0.12, 0.92)
	backing.set_content_margin_all(8)
	_panel.add_theme_stylebox_override("panel", backing)
	add_child(_panel)
	get_tree().root.child_entered_tree.connect(_on_scene_entered)
	_build.call_deferred()
	var options := {}
	for argument: String in OS.get_cmdline_user_args():
		options[argument.get_slice("=", 0)] = argument.get_slice("=", 1)
	_panel.visible = not options.has("--plain")
	if options.has("--seconds"):
		_end_after(float(options["--seconds"]), options.get("--screenshot", ""))


func _process(_delta: float) -> void:
	if _timings != null:
		_timings.text = _describe()


## Whether the GPU is emulated, or absent, so that a demo should do less.
func is_software_device() -> bool:
	var type := RenderingServer.get_video_adapter_type()
	return type == RenderingDevice.DEVICE_TYPE_CPU or not ComputeServer.has_device()


func _on_scene_entered(_scene: Node) -> void:
	_build.call_deferred()


func _build() -> void:
	var scene := get_tree().current_scene
	if scene == null:
		return
	for old: Node in _panel.get_children():
		_panel.remove_child(old)
		old.queue_free()
	var rows := VBoxContainer.new()
	rows.custom_minimum_size.x = 240
	_panel.add_child(rows)
	rows.add_child(_menu(scene.scene_file_path))
	if scene.has_meta("title"):
		_add_label(rows, scene.get_meta("title"))
	_pipelines = scene.find_children("*", "ComputePipeline")
	for pipeline: ComputePipeline in _pipelines:
		pipeline.profile = true
	if scene.has_method("get_timings"):
		_pipelines.append(scene)
	for pipeline: Node in _pipelines:
		var sliders: Dictionary = pipeline.get_meta("sliders", {})
		for key: String in sliders:
			_add_slider(rows, pipeline, key, sliders[key])
	_timings = _add_label(rows, "")
	_panel.reset_size()


func _menu(current: String) -> OptionButton:
	var menu := OptionButton.new()
	menu.focus_mode = Control.FOCUS_NONE
	var scenes: Array[String] = []
	for folder: String in DirAccess.get_directories_at("res://"):
		var path := "res://%s/%s.tscn" % [folder, folder]
		if ResourceLoader.exists(path):
			scenes.append(path)
			menu.add_item(folder.capitalize())
	menu.select(scenes.find(current))
	menu.item_selected.connect(
		func(index: int) -> void: get_tree().change_scene_to_file(scenes[index])
	)
	return menu


func _add_label(rows: Node, text: String) -> Label:
	var label := Label.new()
	label.text = text
	label.add_theme_font_size_override("font_size", 14)
	rows.add_child(label)
	return label


func _add_slider(rows: Node, pipeline: Node, key: String, limits: Vector2) -> void:
	var node := pipeline.get_node(key.get_slice(":", 0)) if ":" in key else pipeline
	var property := key.substr(key.find(":") + 1) if ":" in key else "shader_parameter/" + key
	var label := _add_label(rows, "")
	var value: Variant = node.get_indexed(property)
	var slider := HSlider.new()
	slider.min_value = limits.x
	slider.max_value = limits.y
	slider.step = 1.0 if value is int else (limits.y - limits.x) / 200.0
	slider.value = value
	var title := property.substr(property.find("/") + 1).validate_node_name().capitalize()
	label.text = "%s: %s" % [title, String.num(value, 3)]
	slider.value_changed.connect(
		func(new: float) -> void:
			node.set_indexed(property, type_convert(new, typeof(value)))
			label.text = "%s: %s" % [title, String.num(new, 3)]
	)
	rows.add_child(slider)


func _describe() -> String:
	var lines := PackedStringArray(["%d frames a second" % Engine.get_frames_per_second()])
	var stats := ComputeServer.get_stats()
	var moved: int = stats.bytes_uploaded + stats.bytes_downloaded
	lines.append("%d bytes moved this frame" % (moved - _bytes_moved))
	_bytes_moved = moved
	for pipeline: Variant in _pipelines:
		var timings: Dictionary = pipeline.get_timings() if is_instance_valid(pipeline) else {}
		for stage: String in timings:
			lines.append("%s: %.2f ms" % [stage, timings[stage]])
	return "\n".join(lines)


func _end_after(seconds: float, screenshot: String) -> void:
	# Counted from the first frames, which compile the shaders.
	for frame: int in 3:
		await get_tree().process_frame
	var end := Time.get_ticks_msec() + seconds * 1000.0
	while Time.get_ticks_msec() < end:
		await get_tree().process_frame
	print(_describe())
	if not screenshot.is_empty():
		await RenderingServer.frame_post_draw
		get_viewport().get_texture().get_image().save_png(screenshot)
	# The engine reports a sound that is playing at exit as a leak.
	get_tree().unload_current_scene()
	await get_tree().create_timer(0.3).timeout
	get_tree().quit()
